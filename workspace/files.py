"""Files as the model knows them, so that it never overwrites what it has not seen."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..core.digests import digest_of
from ..core.errors import ToolError
from ..core.messages import Seen, SeenFiles
from .change import Change, bytes_at
from .diff import unified_diff
from .places import Places
from .textfile import TextFile

_LONGEST_DIFF_SHOWN = 4000
Stamp = tuple[int, int, int] | None


class StaleFile(ToolError):
    def __init__(self, message: str, now_seen: SeenFiles) -> None:
        super().__init__(message, "stale")
        self.now_seen = now_seen


@dataclass(frozen=True)
class Files:
    places: Places
    seen: Callable[[], SeenFiles]
    assumed: dict[Path, bytes | None] = field(default_factory=dict)

    def assume(self, change: Change) -> None:
        """Compute later changes as if this one had been made."""
        self.assumed[change.path] = change.after

    def current(self, path: Path, *, must_have_read: bool = False) -> bytes | None:
        """The bytes that a change starts from. Refuses if the model's picture of them is old."""
        if path in self.assumed:
            return self.assumed[path]
        data = bytes_at(path)
        seen = self.seen().get(self.places.in_workspace(path))
        name = self.places.shown(path)
        if data is None:
            if seen:
                advice = "If you mean to create it again, send the call again."
                raise StaleFile(
                    f"{name} has been deleted since you saw it. {advice}",
                    self.note_changed(path, None, is_whole=True),
                )
            return None
        if seen and seen["digest"] != digest_of(data):
            raise self._stale(path, seen, data)
        unread = seen["unread"] if seen else 1
        if must_have_read and data and unread:
            part = "it" if unread == 1 else f"it from line {unread} on"
            advice = "Read it before you replace it, or use edit."
            raise ToolError(f"{name} exists, and you have not read {part}. {advice}", "stale")
        return data

    def as_text(self, path: Path, data: bytes) -> TextFile:
        """Refuses unless the text would give back the very same bytes."""
        file = TextFile.of(data)
        if file is None or file.encode(file.text) != data:
            raise ToolError(f"{self.places.shown(path)} is not plain text. Change it with bash.")
        return file

    def note_read(self, path: Path, data: bytes, first: int, following: int | None) -> SeenFiles:
        """The `seen` of a page from line `first` up to line `following`, or to the end."""
        seen = self.seen().get(self.places.in_workspace(path))
        unread = seen["unread"] if seen and seen["digest"] == digest_of(data) else 1
        if unread is not None and first <= unread:
            unread = None if following is None else max(following, unread)
        return self._seen(path, data, unread)

    def note_changed(self, path: Path, data: bytes | None, *, is_whole: bool) -> SeenFiles:
        """The `seen` of a change. An edit shows nothing of the lines that it leaves alone."""
        if data is None:
            return {self.places.in_workspace(path): None}
        seen = self.seen().get(self.places.in_workspace(path))
        knows_all = is_whole or (seen is not None and seen["unread"] is None)
        return self._seen(path, data, None if knows_all else 1)

    def stamps(self, also: Iterable[str] = ()) -> dict[str, Stamp]:
        names = [*(name for name, seen in self.seen().items() if seen), *also]
        return {name: _stamp(self.places.root / name) for name in names}

    def changed_since(self, stamps: dict[str, Stamp]) -> SeenFiles:
        """The `seen` of a command's result.

        What the model's own command rewrote, as a formatter does, is not someone's unseen work.
        It counts as never read, so it may be edited but not written over.
        """
        return {
            name: None for name, was in stamps.items() if _stamp(self.places.root / name) != was
        }

    def remember(self, seen: SeenFiles) -> None:
        """Keep these files as they are, to say later what has changed in them."""
        for path in (self.places.root / name for name, known in seen.items() if known):
            with suppress(OSError):
                self.places.session.keep_version(path)

    def _seen(self, path: Path, data: bytes, unread: int | None) -> SeenFiles:
        return {self.places.in_workspace(path): Seen(digest=digest_of(data), unread=unread)}

    def _stale(self, path: Path, seen: Seen, data: bytes) -> StaleFile:
        name = self.places.shown(path)
        earlier = self.places.session.version(path, seen["digest"])
        refusal = f"Nothing was changed: {name} is not as you last saw it."
        diff = "" if earlier is None else unified_diff(name, earlier, data)
        if not diff or len(diff) > _LONGEST_DIFF_SHOWN or self.places.is_secret(path):
            return StaleFile(f"{refusal} Read it again.", {})
        advice = "Keep that work, and send your change again."
        # After the diff the model knows the whole file, if it did before.
        now_seen = self._seen(path, data, None if seen["unread"] is None else 1)
        return StaleFile(f"{refusal} Since then:\n{diff}{advice}", now_seen)


def _stamp(path: Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
