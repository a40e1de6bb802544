"""What SQLite and PostgreSQL have in common: LangGraph's checkpointer and store, and named locks.

LangGraph's blocking classes are used, on one thread. Its async ones can be cancelled between two
statements, which leaves a transaction open. Here a whole transaction is one piece of work for the
thread, and always finishes.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Protocol, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import BaseStore, Op, Result

from ..core.cancelling import before_cancelling, to_the_end
from ..core.errors import StorageError

FORMAT = 1
# Each takes a database from the format that is its key to the next, and is safe to run twice.
MIGRATIONS: dict[int, Callable[["Database"], None]] = {}

# The default serializer imports and calls whatever a checkpoint names.
SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)
_LONGEST_WAIT = 60
_T = TypeVar("_T")


class Locks(Protocol):
    def try_lock(self, name: str) -> bool: ...
    def unlock(self, name: str) -> None: ...
    def is_locked(self, name: str) -> bool: ...


class Database(ABC):
    checkpointer: BaseCheckpointSaver
    store: BaseStore
    locks: Locks
    errors: tuple[type[Exception], ...]  # those of its driver

    def __init__(self, name: str) -> None:
        self.name = name  # for messages; never a password
        self._thread = ThreadPoolExecutor(1, "piton-database")

    async def open(self) -> None:
        try:
            await self.run(self.connect)
            async with self.holding("setup"):  # LangGraph's set-up is not safe to run twice at once
                await self.run(self._bring_up_to_date)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._thread.shutdown()
        self.disconnect()

    async def run(self, work: Callable[..., _T], *args: Any, **kwargs: Any) -> _T:
        try:
            return await asyncio.wrap_future(self._thread.submit(partial(work, *args, **kwargs)))
        except (OSError, *self.errors) as error:
            # A failed statement is followed by a failed COMMIT, which says less.
            first = error.__context__ if isinstance(error.__context__, self.errors) else error
            detail = " ".join(str(first).split()).rstrip(".")
            raise StorageError(f"Cannot use {self.name}: {detail}. {self.advice()}") from None

    async def lock(self, name: str, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not await self._try_lock(name):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.01)
        return True

    async def unlock(self, name: str) -> None:
        with suppress(StorageError):  # a lost connection has released it
            await to_the_end(self.run(self.locks.unlock, name))

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        """For short work that reads and then writes: the store has no compare-and-set."""
        if not await self.lock(name, _LONGEST_WAIT):
            raise StorageError(f"Another Piton has held the lock {name!r} for too long. End it.")
        try:
            yield
        finally:
            await self.unlock(name)

    async def _try_lock(self, name: str) -> bool:
        attempt = asyncio.ensure_future(self.run(self.locks.try_lock, name))
        try:
            return await asyncio.shield(attempt)
        except asyncio.CancelledError:
            # The thread goes on, and the caller would never know that it had to unlock.
            with suppress(StorageError):
                if await to_the_end(attempt):
                    await self.unlock(name)
            raise

    def _bring_up_to_date(self) -> None:
        found = self.stored_format()
        if found is not None and found > FORMAT:
            raise StorageError(newer_format(self.name, found))
        self.create_tables()
        for version in range(found or FORMAT, FORMAT):
            self.back_up(version)
            MIGRATIONS[version](self)
            self.store_format(version + 1)
        if found is None:
            self.store_format(FORMAT)

    @abstractmethod
    def connect(self) -> None: ...
    @abstractmethod
    def disconnect(self) -> None: ...
    @abstractmethod
    def create_tables(self) -> None: ...
    @abstractmethod
    def stored_format(self) -> int | None: ...
    @abstractmethod
    def store_format(self, version: int) -> None: ...
    @abstractmethod
    def back_up(self, version: int) -> None: ...
    @abstractmethod
    def reclaim_space(self) -> None: ...
    @abstractmethod
    def advice(self) -> str: ...


def newer_format(name: object, found: int) -> str:
    return f"{name} is in format {found}, and this Piton reads up to {FORMAT}. Upgrade Piton."


def thread_of(session_id: str, checkpoint: str | None = None) -> RunnableConfig:
    """How LangGraph names a session's checkpoints, or one of them."""
    at = {"checkpoint_id": checkpoint} if checkpoint else {}
    return {"configurable": {"thread_id": session_id, "checkpoint_ns": "", **at}}


class OnThreadSaver(BaseCheckpointSaver):
    """A mixin that runs one of LangGraph's blocking checkpointers on the database's thread."""

    database: Database

    def get_next_version(self, current: Any, channel: None) -> Any:
        # The libraries' 50-character versions would be half of every checkpoint. They keep
        # branches apart, and a thread of Piton's has none: only its log branches.
        return (current or 0) + 1

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> CheckpointTuple | None:
        return await self.database.run(self.get_tuple, *args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in await self.database.run(lambda: list(self.list(*args, **kwargs))):
            yield checkpoint

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        # A cancelled run would drop it from the thread's queue, and its node would run again.
        return await before_cancelling(self.database.run(self.put, *args, **kwargs))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], *args: Any, **kwargs: Any
    ) -> None:
        # A node's output is stored apart so that nodes beside it can fail without losing it. Here
        # each runs alone and its checkpoint follows at once, so only interrupts and errors need it.
        if any(channel in WRITES_IDX_MAP for channel, _ in writes):
            await self.database.run(self.put_writes, config, writes, *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.database.run(self.delete_thread, thread_id)


class OnThreadStore(BaseStore):
    """A mixin that runs one of LangGraph's blocking stores on the database's thread."""

    database: Database

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self.database.run(self.batch, ops)
