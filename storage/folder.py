"""The files that a session keeps on this machine, under `PITON_HOME/sessions/ID`."""

import shutil
from pathlib import Path

from ..core.digests import digest_of
from ..core.disk import open_private

_LARGEST_KEPT_VERSION = 1_000_000


class SessionFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trace = path / "trace.jsonl"
        self.jobs = path / "jobs"  # each command's output and exit status
        self.artifacts = path / "artifacts"  # results too long to send whole
        self.scratch = path / "scratch"  # the model's own, like the next
        self.outputs = path / "outputs"
        self.workspace_note = path / "workspace"  # its path, for those who cannot see the record
        self._versions = path / "versions"

    def create(self, workspace: str) -> None:
        inside = (self.jobs, self.artifacts, self.scratch, self.outputs, self._versions)
        for folder in (self.path.parent.parent, self.path.parent, self.path, *inside):
            folder.mkdir(mode=0o700, exist_ok=True)
        with open_private(self.workspace_note, "w") as note:
            note.write(workspace.encode())

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def save_artifact(self, name: str, text: str) -> Path:
        path = self.artifacts / f"{name}.txt"
        with open_private(path, "w") as file:
            file.write(text.encode())
        return path

    def keep_version(self, path: Path) -> None:
        """A copy of the file as it is now, in place of any earlier one."""
        if path.stat().st_size <= _LARGEST_KEPT_VERSION:
            with open_private(self._versions / digest_of(bytes(path)), "w") as file:
                file.write(path.read_bytes())

    def version(self, path: Path, digest: str) -> bytes | None:
        kept = self._versions / digest_of(bytes(path))
        data = kept.read_bytes() if kept.exists() else None
        return data if data is not None and digest_of(data) == digest else None
