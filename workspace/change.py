"""A file change as a value: computed once, then previewed, judged and applied."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..core.digests import digest_of
from ..core.errors import ToolError
from .diff import tally, unified_diff

LARGEST_FILE = 32_000_000
_LARGE_CHANGE = 400  # lines


def bytes_at(path: Path) -> bytes | None:
    """None if nothing is there. A symlink, which only `delete` meets, reads as its own text."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return b"symlink to %s\n" % os.fsencode(os.readlink(path))
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path.name} is a folder. List it with ls; move or remove it with bash.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path.name} is a device, pipe or socket, not a file.")
    if status.st_size > LARGEST_FILE:
        raise ToolError(f"{path.name} is over {LARGEST_FILE:,} bytes. Change it with bash.")
    return path.read_bytes()


@dataclass(frozen=True)
class Change:
    path: Path
    name: str  # as shown
    before: bytes | None  # None: the file is created
    after: bytes | None  # None: it is deleted
    is_whole: bool = True  # the model wrote all of `after`
    remark: str = ""  # for the model

    @cached_property
    def diff(self) -> str:
        return unified_diff(self.name, self.before, self.after)

    def warning(self) -> str:
        """Why the change deserves a second look, if it does."""
        added, removed = tally(self.diff)
        if self.after is None:
            return ""
        if removed >= 20 and removed - added > (self.before or b"").count(b"\n") // 2:
            return f"removes most of it ({removed:,} lines)"
        if added + removed > _LARGE_CHANGE:
            return f"is very large (+{added:,} -{removed:,} lines)"
        return ""

    def apply(self) -> None:
        if bytes_at(self.path) != self.before:
            raise ToolError(f"{self.name} changed just now. Read it again.", "stale")
        if self.after is None:
            self.path.unlink()
        elif self.before is None or _is_writable(self.path):
            write_whole(self.path, self.after)
        else:
            raise ToolError(f"{self.name} is read-only. Ask the user before you change its mode.")


def _is_writable(path: Path) -> bool:
    """Its mode is asked as well, since root may write to a read-only file."""
    return bool(path.stat().st_mode & 0o222) and os.access(path, os.W_OK)


def draft_of(path: Path, mark: str | None = None) -> Path:
    return path.with_name(f".piton-{digest_of(bytes(path))[:8]}-{mark or secrets.token_hex(3)}.tmp")


def remove_drafts(paths: Iterable[Path]) -> None:
    """Those that a kill has left beside these files."""
    drafts = {draft_of(path, "*") for path in paths}
    for folder in {draft.parent for draft in drafts}:
        for left in folder.glob(".piton-*.tmp"):
            if left.with_name(f"{left.name.rpartition('-')[0]}-*.tmp") in drafts:
                left.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, mode: int | None = None) -> None:
    """The new content is whole and on disk before the old is touched."""
    old = path.stat() if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    draft_mode = 0o600 if old or mode else 0o666  # private until it is given its real mode
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, draft_mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        finished = draft
        if old and not _can_stand_in(draft, path, old):
            _overwrite(path, data, old.st_size)
            finished = path
        if mode is not None:
            finished.chmod(mode)
        finished.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _can_stand_in(draft: Path, path: Path, old: os.stat_result) -> bool:
    """Give the draft the file's owner, mode and attributes, unless renaming would lose any."""
    if old.st_nlink > 1:
        return False
    with suppress(PermissionError):
        os.chown(draft, old.st_uid, old.st_gid)
        shutil.copystat(path, draft)
        os.utime(draft)
        return True
    return False


def _overwrite(path: Path, data: bytes, old_size: int) -> None:
    """In place, for hard links and other people's files. If this is killed, the draft remains."""
    with path.open("r+b", buffering=0) as file:
        try:  # grow first, so that a full disk is met before any old byte is lost
            _write_all(file.fileno(), data[old_size:], old_size)
        except OSError:
            file.truncate(old_size)
            raise
        _write_all(file.fileno(), data[:old_size], 0)
        file.truncate(len(data))
        os.fsync(file.fileno())


def _write_all(descriptor: int, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, data[written:], offset + written)
