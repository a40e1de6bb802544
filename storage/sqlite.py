"""LangGraph's SQLite checkpointer and store, on one file and one thread.

The library's own async classes cross to a thread for every statement, and a cancel between two
of them leaves the database locked. Here a whole transaction crosses at once, and always finishes.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import Op, Result
from langgraph.store.sqlite import SqliteStore

from ..core.errors import StorageError
from .locks import Lock

FORMAT = 1
_BUSY_SECONDS = 30
_T = TypeVar("_T")


class Database:
    def __init__(self, home: Path) -> None:
        self.path = home / "piton.db"
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with Lock(home / "setup.lock"):  # the library's set-up is not safe to run twice at once
                self.path.touch(mode=0o600)
                self._check_format()
                # Only the store waits for the disk. Both share one write-ahead log, so the record
                # that a call has started also makes every checkpoint before it safe.
                self.checkpointer = _Checkpointer(self, self._connect("NORMAL", "IMMEDIATE"))
                self.store = _Store(self, self._connect("FULL", None))
                self.checkpointer.setup()
                self.store.setup()
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from None
        self._thread = ThreadPoolExecutor(1, "piton-database")

    async def run(self, work: Callable[..., _T], *args: Any, **kwargs: Any) -> _T:
        try:
            return await asyncio.wrap_future(self._thread.submit(partial(work, *args, **kwargs)))
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def close(self) -> None:
        self._thread.shutdown()
        self.checkpointer.conn.close()
        self.store.conn.close()

    def _connect(self, synchronous: str, isolation: Any) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, _BUSY_SECONDS, isolation_level=isolation, check_same_thread=False
        )
        connection.execute(f"PRAGMA synchronous={synchronous}")
        return connection

    def _check_format(self) -> None:
        with closing(sqlite3.connect(self.path, _BUSY_SECONDS)) as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StorageError(
                    f"{self.path} is in format {found}, and this Piton reads up to {FORMAT}. "
                    "Upgrade Piton."
                )
            if found == 0:
                connection.execute(f"PRAGMA user_version={FORMAT}")

    def _failure(self, error: Exception) -> StorageError:
        return StorageError(
            f"Cannot use {self.path}: {error}. Check that it is writable and that the disk has "
            "room; if it is damaged, move it aside or set PITON_HOME to another folder."
        )


class _Checkpointer(SqliteSaver):
    def __init__(self, database: Database, connection: sqlite3.Connection) -> None:
        # The default serializer imports and calls whatever a checkpoint names.
        super().__init__(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        self._run = database.run

    def get_next_version(self, current: Any, channel: None) -> Any:
        # Plain counters: the library's 50-character versions would be half of every checkpoint.
        return BaseCheckpointSaver.get_next_version(self, current, channel)

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> CheckpointTuple | None:
        return await self._run(self.get_tuple, *args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in await self._run(lambda: list(self.list(*args, **kwargs))):
            yield checkpoint

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        return await self._run(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await self._run(self.put_writes, *args, **kwargs)


class _Store(SqliteStore):
    def __init__(self, database: Database, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._run = database.run

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._run(self.batch, ops)
