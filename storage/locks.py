"""Locks that the kernel releases when their holder dies, however it dies."""

import asyncio
import fcntl
import os
from pathlib import Path
from typing import Self


class Lock:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, *, wait: bool) -> bool:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._descriptor = descriptor
        return True

    async def acquire_soon(self) -> bool:
        """Not fooled by `is_taken`, which holds the lock for an instant."""
        for _ in range(5):
            if self.acquire(wait=False):
                return True
            await asyncio.sleep(0.02)
        return False

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def is_taken(self) -> bool:
        if not self._path.exists():
            return False
        probe = Lock(self._path)
        free = probe.acquire(wait=False)
        probe.release()
        return not free

    def __enter__(self) -> Self:
        self.acquire(wait=True)
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
