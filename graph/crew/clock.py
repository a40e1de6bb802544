"""A sub-agent's time limit, which does not run while it waits for others."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Clock:
    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._limit: asyncio.Timeout | None = None
        self._waits = 0  # they nest: a worker takes the write lock in its waiting parent's name

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the time is used up."""
        async with asyncio.timeout(self._left) as self._limit:
            try:
                yield
            finally:
                self._stop()
                self._limit = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stop()
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            if not self._waits and self._limit and not self._limit.expired():
                self._limit.reschedule(asyncio.get_running_loop().time() + self._left)

    def _stop(self) -> None:
        if self._limit and not self._limit.expired() and (end := self._limit.when()):
            self._left = end - asyncio.get_running_loop().time()
            self._limit.reschedule(None)
