"""A database that machines share.

The locks live on the connection that writes, and it is never made again: a Piton that has lost a
session's lock has also lost the means to record a call, and so runs none.
"""

import hashlib
import logging
from urllib.parse import urlsplit

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import DictRow, dict_row

from ..core.errors import UsageError
from .database import SERIALIZER, Database, OnThreadSaver, OnThreadStore

# So that each end notices within half a minute that the other has vanished.
_CLIENT_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 15, "tcp_user_timeout": 30_000}
_SERVER_PATIENCE = (
    "SET tcp_keepalives_idle=15; SET tcp_keepalives_interval=5; SET tcp_keepalives_count=3"
)

logging.getLogger("psycopg").addHandler(logging.NullHandler())  # its errors are raised as well


class _Saver(OnThreadSaver, PostgresSaver):
    pass


class _Store(OnThreadStore, PostgresStore):
    pass


class _AdvisoryLocks:
    def __init__(self, connection: psycopg.Connection[DictRow]) -> None:
        self._connection = connection
        self._held: set[str] = set()  # the server would grant these to us a second time

    def try_lock(self, name: str) -> bool:
        if name in self._held:
            return False
        row = self._connection.execute(
            "SELECT pg_try_advisory_lock(%s) AS won", [_key(name)]
        ).fetchone()
        if row and row["won"]:
            self._held.add(name)
        return name in self._held

    def unlock(self, name: str) -> None:
        self._held.discard(name)
        self._connection.execute("SELECT pg_advisory_unlock(%s)", [_key(name)])

    def is_locked(self, name: str) -> bool:
        if is_free := self.try_lock(name):
            self.unlock(name)
        return not is_free


class PostgresDatabase(Database):
    errors = (psycopg.Error,)

    def __init__(self, url: str) -> None:
        try:
            self._parameters = _CLIENT_PATIENCE | conninfo_to_dict(url)
            parts = urlsplit(url)
        except (psycopg.Error, ValueError):  # whose message would quote the password
            raise UsageError("database_url is not a valid PostgreSQL address. Check it.") from None
        super().__init__(f"PostgreSQL at {parts.netloc.rpartition('@')[2]}{parts.path}")
        self._connection: psycopg.Connection[DictRow] | None = None

    def connect(self) -> None:
        self._connection = connection = psycopg.Connection[DictRow].connect(
            make_conninfo("", **self._parameters),
            autocommit=True,
            row_factory=dict_row,
        )
        connection.execute(_SERVER_PATIENCE)
        self.locks = _AdvisoryLocks(connection)
        self.checkpointer = self._saver = _Saver(connection, serde=SERIALIZER)
        self.store = self._store = _Store(connection)
        self._saver.database = self._store.database = self

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    def create_tables(self) -> None:
        self._saver.setup()
        self._store.setup()

    def stored_format(self) -> int | None:
        assert self._connection
        self._connection.execute("CREATE TABLE IF NOT EXISTS piton_format (version integer)")
        row = self._connection.execute("SELECT max(version) AS v FROM piton_format").fetchone()
        return row["v"] if row else None

    def store_format(self, version: int) -> None:
        assert self._connection
        self._connection.execute("INSERT INTO piton_format VALUES (%s)", [version])

    def back_up(self, version: int) -> None:
        """A server's backups are its owner's."""

    def reclaim_space(self) -> None:
        """The server's autovacuum does."""

    def advice(self) -> str:
        return "Check the server and database_url, then start Piton again."


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"piton {name}".encode()).digest()[:8], signed=True)
