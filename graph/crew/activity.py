"""Knowing when every agent of a session waits, so that waiting longer is pointless."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

Condition = Callable[[], Awaitable[bool]]
_POLL_SECONDS = 0.05  # an answer may come from another process


class Activity:
    def __init__(self) -> None:
        self._busy = 0
        self._changes = 0
        self._conditions: list[Condition] = []

    def add(self, agents: int) -> None:
        self._busy += agents
        self._changes += 1

    @contextmanager
    def idle(self) -> Iterator[None]:
        self.add(-1)
        try:
            yield
        finally:
            self.add(1)

    async def wait_until(self, condition: Condition) -> bool:
        """False once nobody is at work, and nobody who waits has reason to wake."""
        self._conditions.append(condition)
        try:
            with self.idle():
                while not await condition():
                    if await self._is_still():
                        return False
                    await asyncio.sleep(_POLL_SECONDS)
            return True
        finally:
            self._conditions.remove(condition)

    async def _is_still(self) -> bool:
        before = self._changes
        if self._busy > 0 or any([await condition() for condition in [*self._conditions]]):
            return False
        return self._changes == before  # nobody woke while the conditions were being asked
