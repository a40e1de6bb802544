"""Where a long session puts what it seldom needs, so that its memory does not grow with it.

The database has the same things, but reading from it must be awaited, and may cross a network.
"""

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

_T = TypeVar("_T")


class Spool:
    """A file with no name, which only this process can open, and which ends with it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder  # the system's temporary one is often in memory
        self._end = 0

    def put(self, value: _T) -> Callable[[], _T]:
        """Gives what reads it back. If the disk is full, it stays in memory."""
        data, start = pickle.dumps(value), self._end
        with suppress(OSError):
            if os.pwrite(self.descriptor, data, start) == len(data):
                self._end += len(data)
                return _Reader(self, start, len(data))
        return lambda: value

    @cached_property
    def descriptor(self) -> int:
        file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file.fileno()


@dataclass(frozen=True, slots=True)
class _Reader:
    spool: Spool
    start: int
    size: int

    def __call__(self) -> Any:
        return pickle.loads(os.pread(self.spool.descriptor, self.size, self.start))
