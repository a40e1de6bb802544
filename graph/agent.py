"""The way into Piton from Python: it opens sessions."""

import os
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from ..core.configuration import Configuration
from ..core.errors import UsageError
from ..core.events import Emit, Notice
from ..core.home import environment, piton_home
from ..core.project import Project
from ..nodes.services import Services
from ..storage.journal import Journal
from ..storage.sessions import SessionIndex, SessionRecord
from ..storage.sqlite import Database
from ..tools.tool import Tool
from ..tools.toolbox import Toolbox
from ..workspace.places import existing_folder, workspace_root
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
        trust_project: bool = False,
        on_progress: Callable[[str], None] = lambda line: None,
        **settings: Any,
    ) -> None:
        self._directory, self._directory_was_given = existing_folder(cwd), cwd is not None
        self._toolbox = Toolbox(tools)
        self._trust_project, self._on_progress = trust_project, on_progress
        self._given = {name: value for name, value in settings.items() if value is not None}
        if folders := self._given.get("add_dirs"):
            self._given["add_dirs"] = [str(existing_folder(f, "--add-dir")) for f in folders]
        self._home = piton_home()
        self._environment = environment(self._home)
        self._closing = AsyncExitStack()
        self._open_index: SessionIndex | None = None

    async def __aenter__(self) -> Self:
        database = Database(self._home)
        self._closing.callback(database.close)
        self._open_index = SessionIndex(database.store, self._home)
        self._graph = build_graph(database.checkpointer)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._open_index = None
        await self._closing.aclose()

    async def new_session(self) -> Session:
        return await self._open(
            await self._index.new(workspace_root(self._directory), self._directory)
        )

    async def resume(self, reference: str | None = None) -> Session:
        """The session with this id, id prefix or name; with none, this workspace's latest."""
        if reference is None:
            return await self._open(await self._index.latest(workspace_root(self._directory)))
        return await self._open(await self._index.find(reference))

    async def sessions(self, *, everywhere: bool = False) -> list[SessionRecord]:
        """Newest first."""
        return await self._index.list(None if everywhere else workspace_root(self._directory))

    @property
    def _index(self) -> SessionIndex:
        if self._open_index is None:
            raise UsageError("Use the agent inside `async with Agent() as agent`.")
        return self._open_index

    async def _open(self, record: SessionRecord) -> Session:
        async with AsyncExitStack() as undoing:
            folder = await self._index.take(record.id)
            undoing.callback(folder.close, discard=not record.name)
            if record.name:  # read again, now that nobody else can change it
                record = self._located(await self._index.find(record.id))
            configuration = Configuration(
                home=self._home,
                environment=self._environment,
                project=Project(self._home, Path(record.workspace)),
                trust_project=self._trust_project,
                kept=record.settings,
                given=self._given,
            )
            feed = Feed(folder.trace)
            journal = await Journal.load(self._index, record, folder)
            services = Services(configuration, journal, self._toolbox, feed.emit, self._on_progress)
            undoing.push_async_callback(services.close)
            await services.settle()
            undoing.pop_all()
        self._note_what_was_skipped(configuration, feed.emit)
        session = Session(self._graph, services, feed)
        self._closing.push_async_callback(session.close)
        return session

    def _located(self, record: SessionRecord) -> SessionRecord:
        if record.status == "running":
            record.status = "interrupted"
        if self._directory_was_given and record.directory != str(self._directory):
            record.directory, record.surroundings = str(self._directory), ""
            record.workspace = str(workspace_root(self._directory))
        elif not Path(record.directory).is_dir():
            raise UsageError(
                f"{record.directory} is gone. Give the session's new place with --cwd."
            )
        return record

    def _note_what_was_skipped(self, configuration: Configuration, emit: Emit) -> None:
        if skipped := ", ".join(configuration.skipped):
            path = configuration.project.settings_path
            emit(Notice(f"Skipped {skipped} in {path} until you run `piton trust`."))
        for name in {*configuration.settings.disabled_tools} - {*self._toolbox.all}:
            emit(Notice(f"disabled_tools names {name!r}, and there is no such tool."))
