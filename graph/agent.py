"""The way into Piton from Python: it opens sessions."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from ..core.errors import StorageError, UsageError
from ..core.home import environment, piton_home
from ..core.layers import Layer, combine, environment_layers, file_layer
from ..nodes.services import Services
from ..storage.sessions import SessionIndex, SessionRecord
from ..storage.sqlite import Database
from ..tools.tool import Tool
from ..tools.toolbox import Toolbox
from ..workspace.places import starting_directory, workspace_root
from .feed import Feed
from .session import Session
from .wiring import build_graph


class Agent:
    """Use it with `async with`. Any setting can be given by name, and then wins over all others."""

    def __init__(
        self,
        *,
        cwd: str | os.PathLike[str] | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        **settings: Any,
    ) -> None:
        self._directory, self._directory_was_given = starting_directory(cwd), cwd is not None
        self._toolbox = Toolbox(tools)
        self._given = Layer("option", {k: v for k, v in settings.items() if v is not None})
        self._home = piton_home()
        self._environment = environment(self._home)
        self._sessions: list[Session] = []

    async def __aenter__(self) -> Self:
        self._database = Database(self._home)
        self._index = SessionIndex(self._database.store, self._home)
        self._graph = build_graph(self._database.checkpointer)
        return self

    async def __aexit__(self, *exception: object) -> None:
        try:
            for session in self._sessions:
                await session.close()
        finally:
            self._database.close()

    async def new_session(self) -> Session:
        root = workspace_root(self._directory)
        return await self._open(await self._index.new(root, self._directory), is_new=True)

    async def resume(self, reference: str | None = None) -> Session:
        """The session with this id, id prefix or name; with none, this workspace's latest."""
        if reference is None:
            record = await self._index.latest(workspace_root(self._directory))
        else:
            record = await self._index.find(reference)
        return await self._open(record, is_new=False)

    async def sessions(self, *, everywhere: bool = False) -> list[SessionRecord]:
        """Newest first."""
        return await self._index.list(None if everywhere else workspace_root(self._directory))

    async def _open(self, record: SessionRecord, *, is_new: bool) -> Session:
        folder = self._index.folder(record.id)
        try:
            folder.create()
        except OSError as error:
            raise StorageError(f"Cannot create {folder.path}: {error.strerror}.") from None
        if not await folder.lock.acquire_soon():
            raise UsageError(
                f"Session {record.id} is in use by another Piton. Close that one first."
            )
        try:
            if not is_new:  # read again, now that nobody else can change it
                record = await self._index.find(record.id)
                self._locate(record)
                if record.status == "running":
                    record.status = "interrupted"
            feed = Feed(folder.trace)
            services = await Services.open(
                settings=combine(self._layers(record)),
                environment=self._environment,
                home=self._home,
                store=self._database.store,
                record=record,
                folder=folder,
                toolbox=self._toolbox,
                emit=feed.emit,
            )
        except BaseException:
            folder.close(discard=is_new)
            raise
        self._sessions.append(Session(self._graph, services, feed, is_new=is_new))
        return self._sessions[-1]

    def _locate(self, record: SessionRecord) -> None:
        if self._directory_was_given and record.directory != str(self._directory):
            record.directory, record.surroundings = str(self._directory), ""
            record.workspace = str(workspace_root(self._directory))
        elif not Path(record.directory).is_dir():
            raise UsageError(
                f"{record.directory} is gone. Give the session's new place with --cwd."
            )

    def _layers(self, record: SessionRecord) -> list[Layer]:
        kept = dict(record.settings)
        if self._given.values.get("model", kept.get("model")) != kept.get("model"):
            kept.pop("context_window", None)  # it was the other model's
        return [
            file_layer(self._home / "config.toml"),
            *environment_layers(self._environment),
            Layer(f"session {record.id}", kept),
            self._given,
        ]
