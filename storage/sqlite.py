"""The default database: one file under `PITON_HOME`."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

from .database import SERIALIZER, Database, OnThreadSaver, OnThreadStore
from .locks import FileLocks

_BUSY_SECONDS = 60


class _Saver(OnThreadSaver, SqliteSaver):
    pass


class _Store(OnThreadStore, SqliteStore):
    pass


class SqliteDatabase(Database):
    errors = (sqlite3.Error,)

    def __init__(self, home: Path) -> None:
        self._path = home / "piton.db"
        super().__init__(str(self._path))
        self.locks = FileLocks(home / "locks")
        self._connections: list[sqlite3.Connection] = []

    def connect(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        self.checkpointer = self._saver = _Saver(self._connection("IMMEDIATE"), serde=SERIALIZER)
        self.store = self._store = _Store(self._connection(None))
        self._saver.database = self._store.database = self

    def disconnect(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def create_tables(self) -> None:
        self._saver.setup()
        if self.stored_format() is None:
            self._forget_killed_setup()
        self._store.setup()
        # Only the store waits for the disk. Both share one write-ahead log, so the record that a
        # call has started also makes every checkpoint before it safe.
        self._saver.conn.execute("PRAGMA synchronous=NORMAL")
        self._store.conn.execute("PRAGMA synchronous=FULL")

    def stored_format(self) -> int | None:
        return self._store.conn.execute("PRAGMA user_version").fetchone()[0] or None

    def store_format(self, version: int) -> None:
        self._store.conn.execute(f"PRAGMA user_version={version:d}")

    def back_up(self, version: int) -> None:
        copy = self._path.with_name(f"piton.format-{version}.db")
        if not copy.exists():
            draft = copy.with_suffix(".new")
            draft.touch(mode=0o600)
            with closing(sqlite3.connect(draft)) as target:
                self._store.conn.backup(target)
            draft.rename(copy)

    def reclaim_space(self) -> None:
        self._store.conn.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def advice(self) -> str:
        return (
            "Check that the disk has room and that you can write there. If the file is damaged, "
            "restore it or move it aside."
        )

    def _forget_killed_setup(self) -> None:
        """A killed set-up may have added a column without noting so, and the next would fail."""
        with suppress(sqlite3.OperationalError):  # there is no such table
            if not self._store.conn.execute("SELECT 1 FROM store").fetchone():
                self._store.conn.executescript("DROP TABLE store_migrations; DROP TABLE store")

    def _connection(self, isolation: Any) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=isolation, check_same_thread=False
        )
        self._connections.append(connection)
        return connection
