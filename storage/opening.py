"""Opening the database that the user's own settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ..core.errors import MissingExtra, UsageError
from ..core.home import piton_home
from ..core.layers import own_settings
from .database import Database
from .sessions import SessionIndex


@asynccontextmanager
async def open_index(database_url: str | None = None) -> AsyncIterator[SessionIndex]:
    """A project has no say in it: a session is looked up before its project is known."""
    home = piton_home()
    given = {"database_url": database_url} if database_url else {}
    database = _database_at(home, own_settings(home, given).database_url)
    await database.open()
    try:
        yield SessionIndex(database, home)
    finally:
        database.close()


def _database_at(home: Path, url: str | None) -> Database:
    """Only the driver that is used is imported."""
    if url is None:
        from .sqlite import SqliteDatabase

        return SqliteDatabase(home)
    if not url.startswith(("postgres://", "postgresql://")):
        raise UsageError("database_url must begin with postgresql://. Unset it to use SQLite.")
    try:
        from .postgres import PostgresDatabase
    except ImportError:
        raise MissingExtra("PostgreSQL", "postgres") from None
    return PostgresDatabase(url)
