"""Named locks on this machine. The kernel releases them when their holder dies, however it dies."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, int] = {}

    def try_lock(self, name: str) -> bool:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self._folder / name, os.O_RDWR | os.O_CREAT, 0o600)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed this very file after we opened it.
            if os.path.samestat(os.fstat(descriptor), os.stat(self._folder / name)):
                self._held[name] = descriptor
                return True
        os.close(descriptor)
        return False

    def unlock(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)
        os.close(self._held.pop(name))

    def is_locked(self, name: str) -> bool:
        if not (self._folder / name).exists():
            return False
        if is_free := self.try_lock(name):
            self.unlock(name)
        return not is_free
