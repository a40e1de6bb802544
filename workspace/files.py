"""Files as the model knows them, so that it never overwrites what it has not seen."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import ToolError
from ..storage.folder import SessionFolder, digest_of
from .change import Change, bytes_at
from .diff import unified_diff
from .places import Places
from .textfile import TextFile

_LONGEST_DIFF_SHOWN = 4000
Stamp = tuple[int, int, int] | None


class StaleFile(ToolError):
    def __init__(self, message: str, now_seen: dict[str, str | None]) -> None:
        super().__init__(message, "stale")
        self.now_seen = now_seen


@dataclass(frozen=True)
class Files:
    places: Places
    folder: SessionFolder
    seen: Callable[[], Mapping[str, str | None]]  # path -> digest when the model last saw it
    assumed: dict[Path, bytes | None] = field(default_factory=dict)

    def assume(self, change: Change) -> None:
        """Compute later changes as if this one had been made."""
        self.assumed[change.path] = change.after

    def current(self, path: Path, *, must_have_read: bool = False) -> bytes | None:
        """The bytes that a change starts from. Refuses if the model's picture of them is old."""
        if path in self.assumed:
            return self.assumed[path]
        if (data := bytes_at(path)) is None:
            return None
        seen = self.seen().get(str(path))
        if seen is None and must_have_read and data:
            name = self.places.shown(path)
            raise ToolError(
                f"{name} exists, and you have not read it as it is now. Read it first.", "stale"
            )
        if seen is not None and seen != digest_of(data):
            raise self._stale(path, seen, data)
        return data

    def as_text(self, path: Path, data: bytes) -> TextFile:
        """Refuses unless the text would give back the very same bytes."""
        file = TextFile.of(data)
        if file is None or file.encode(file.text) != data:
            raise ToolError(f"{self.places.shown(path)} is not plain text. Change it with bash.")
        return file

    def note_seen(self, path: Path, data: bytes | None) -> dict[str, str | None]:
        """The `seen` of a result that has shown these bytes to the model."""
        return {str(path): None if data is None else self.folder.keep_version(data)}

    def stamps(self) -> dict[str, Stamp]:
        return {path: _stamp(path) for path, digest in self.seen().items() if digest}

    def changed_since(self, stamps: dict[str, Stamp]) -> dict[str, str | None]:
        """The `seen` of a command's result.

        What the model's own command rewrote, as a formatter does, is not someone's unseen work.
        It counts as never read, so it may be edited but not written over.
        """
        return {path: None for path, stamp in stamps.items() if _stamp(path) != stamp}

    def _stale(self, path: Path, seen: str, data: bytes) -> StaleFile:
        name, earlier = self.places.shown(path), self.folder.version(seen)
        refusal = f"Nothing was changed: {name} is not as you last saw it."
        diff = "" if earlier is None else unified_diff(name, earlier, data)
        if not diff or len(diff) > _LONGEST_DIFF_SHOWN or self.places.is_secret(path):
            return StaleFile(f"{refusal} Read it again.", {})
        advice = "Keep that work, and send your change again."
        return StaleFile(f"{refusal} Since then:\n{diff}{advice}", self.note_seen(path, data))


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
