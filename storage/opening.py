"""Opening the database that the user's own settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..core.home import piton_home
from ..core.layers import own_settings
from .database import database_at
from .sessions import SessionIndex


@asynccontextmanager
async def open_index(database_url: str | None = None) -> AsyncIterator[SessionIndex]:
    """A project has no say in it: a session is looked up before its project is known."""
    home = piton_home()
    given = {"database_url": database_url} if database_url else {}
    database = database_at(home, own_settings(home, given).database_url)
    await database.open()
    try:
        yield SessionIndex(database, home)
    finally:
        database.close()
