"""Opening the database that the user's own settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..core.home import environment, piton_home
from ..core.layers import combine, environment_layers, file_layer
from .database import database_at
from .sessions import SessionIndex


@asynccontextmanager
async def open_index(database_url: str | None = None) -> AsyncIterator[SessionIndex]:
    """A project has no say in it: a session is looked up before its project is known."""
    home = piton_home()
    settings = combine([file_layer(home / "config.toml"), *environment_layers(environment(home))])
    database = database_at(home, database_url or settings.database_url)
    await database.open()
    try:
        yield SessionIndex(database, home)
    finally:
        database.close()
