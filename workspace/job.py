"""A command, seen through the files that its supervisor writes. Any process can pick it up."""

import fcntl
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ValidationError

from ..core.disk import open_private, open_unfollowed

_DROPPED = re.compile(rb"\[(\d+) earlier bytes dropped\]\n")


class Ending(BaseModel, defer_build=True):
    exit: int  # negative for a signal
    ended_by: Literal["stop", "time", "size", "disk", "directory"] | None = None
    directory: str | None = None
    left_running: list[str] = []


class Job:
    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.shown = 0  # how much of its output the model has been given
        self.is_in_new_jail = False  # one that does not share a loopback with the jobs before it
        self.log = folder / f"{name}.log"
        self._status = folder / f"{name}.status"
        self._stop = folder / f"{name}.stop"

    def has_started(self) -> bool:
        return self._status.exists()

    def is_alive(self) -> bool:
        with suppress(FileNotFoundError), _opened(self._status) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def ending(self) -> Ending | None:
        """None while the command runs, and for good if it died with its supervisor."""
        with suppress(FileNotFoundError, ValidationError), _opened(self._status) as file:
            return Ending.model_validate_json(file.read(1 << 20))
        return None

    def ended_at(self) -> int | None:
        """In nanoseconds, by the clock of file times."""
        return self._status.stat().st_mtime_ns if self.ending() else None

    def size(self) -> int:
        """Of all the output so far, kept or not."""
        return self.read(1 << 62, 0)[1]

    def read(self, start: int, most: int) -> tuple[bytes, int]:
        """Up to `most` bytes from position `start`, and the position after them."""
        with suppress(FileNotFoundError), _opened(self.log) as file:
            note = _DROPPED.match(file.read(64))
            dropped, header = (int(note[1]), note.end()) if note else (0, 0)
            size = os.fstat(file.fileno()).st_size
            file.seek(min(max(start - dropped, 0) + header, size))
            return file.read(most), file.tell() - header + dropped
        return b"", 0

    def ask_to_stop(self) -> None:
        _create(self._stop)

    def forestall(self) -> None:
        """If no supervisor has begun this job yet, none ever will."""
        _create(self._status)

    def discard(self) -> None:
        for path in (self.log, self._status, self._stop):
            path.unlink(missing_ok=True)


def _opened(path: Path) -> BinaryIO:
    """Commands can write in this folder, so a link or a pipe left here is not followed."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise FileNotFoundError(path)
    return open_unfollowed(path)


def _create(path: Path) -> None:
    with suppress(FileExistsError):
        open_private(path, "x").close()
