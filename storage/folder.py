"""The files that a session keeps on this machine, under `PITON_HOME/sessions/ID`."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import BinaryIO

from .locks import Lock

_LARGEST_KEPT_VERSION = 1_000_000


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def open_private(path: Path, mode: str) -> BinaryIO:
    """Open for writing; a new file is for the user's eyes only."""
    return open(path, mode + "b", opener=lambda name, flags: os.open(name, flags, 0o600))  # pyright: ignore[reportReturnType]


class SessionFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trace = path / "trace.jsonl"
        self.jobs = path / "jobs"  # each command's output and exit status
        self.artifacts = path / "artifacts"  # results too long to send whole
        self.lock = Lock(path / "lock")
        self._versions = path / "versions"

    def create(self) -> None:
        for folder in (self.path.parent, self.path, self.jobs, self.artifacts, self._versions):
            folder.mkdir(mode=0o700, exist_ok=True)

    def close(self, *, discard: bool) -> None:
        if discard:
            shutil.rmtree(self.path, ignore_errors=True)
        self.lock.release()

    def save_artifact(self, name: str, text: str) -> Path:
        path = self.artifacts / f"{name}.txt"
        with open_private(path, "w") as file:
            file.write(text.encode())
        return path

    def keep_version(self, data: bytes) -> str:
        """Remember a file as the model saw it, to say later what changed. Returns its digest."""
        digest = digest_of(data)
        if len(data) <= _LARGEST_KEPT_VERSION and not (self._versions / digest).exists():
            with open_private(self._versions / digest, "w") as file:
                file.write(data)
        return digest

    def version(self, digest: str) -> bytes | None:
        path = self._versions / digest
        return path.read_bytes() if path.exists() else None
