"""The way into Piton from Python: it opens sessions."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any, Self, cast

from ..core.briefs import root_of
from ..core.configuration import Configuration
from ..core.data import Json
from ..core.errors import UsageError
from ..core.events import Notice, Question
from ..core.home import piton_home
from ..core.text import storable
from ..nodes.pausing import without_removed_nodes
from ..nodes.services import Services
from ..providers.model import Model
from ..storage.answers import Answer, Answers, no_such_question
from ..storage.journal import Journal
from ..storage.log import changes_in
from ..storage.opening import open_index
from ..storage.sessions import SessionIndex, SessionRecord
from ..tools.tool import Tool
from ..tools.toolbox import Toolbox
from ..workspace.arrival import arrive
from ..workspace.places import existing_folder, workspace_root
from ..workspace.site import has_moved_to, locate, site_at
from ..workspace.snapshots import Tracker
from .answering import yes_to
from .crew.crew import SessionCrew
from .debugger.timeline import Timeline
from .feed import Feed
from .misnamed import settings_without_effect
from .session import Session
from .spans import Telemetry
from .wiring import build_graph


class Agent:
    """Use it with `async with`. Any setting can be given by name, and then counts as a flag."""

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
        # `model` is a setting if it is a name, and may also be an object to use as it is.
        self._model = settings.pop("model") if isinstance(settings.get("model"), Model) else None
        self._given = {name: value for name, value in settings.items() if value is not None}
        if folders := self._given.get("add_dirs"):
            self._given["add_dirs"] = [str(existing_folder(f, "--add-dir")) for f in folders]
        self._home = piton_home()
        self._opened: dict[str, tuple[Services, Feed]] = {}
        self._sessions: dict[str, Session] = {}  # those that are open
        self._telemetry = Telemetry()
        self._closing = AsyncExitStack()
        self._index: SessionIndex | None = None

    async def __aenter__(self) -> Self:
        url = self._given.get("database_url")
        self._index = await self._closing.enter_async_context(open_index(url))
        self._graph = build_graph(self._index.database.checkpointer)
        self._closing.push_async_callback(self._close_sessions)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._closing.aclose()
        self._index = None

    @property
    def index(self) -> SessionIndex:
        """Every stored session. Reading it never waits for one that is running."""
        if self._index is None:
            raise UsageError("Use the agent inside `async with Agent() as agent`.")
        return self._index

    async def sessions(self, *, everywhere: bool = False) -> list[SessionRecord]:
        """Newest first."""
        return await self.index.all(None if everywhere else workspace_root(self._directory))

    async def new_session(self) -> Session:
        """Not stored until something is said in it."""
        return await self._new_session(await self.index.unused_id())

    async def resume(self, reference: str | None = None, *, keep_files: bool = False) -> Session:
        """The session with this id, id prefix or name; with none, this workspace's latest.

        In another checkout its file changes are applied, unless `keep_files`.
        """
        found = await (self._latest() if reference is None else self.index.find(reference))
        if found.root:
            return await self._resume_sub_agent(found.id, found.root, keep_files=keep_files)
        async with AsyncExitStack() as held:
            record = await held.enter_async_context(self.index.writing(found.id))
            is_elsewhere = locate(
                record, self._directory, self._home, was_given=self._directory_was_given
            )
            if record.workspace != found.workspace:
                with closing(Tracker(Path(record.workspace), self._home)) as tracker:
                    tracker.take_over_from(Path(found.workspace))
            journal = Journal(self.index, record)
            await journal.log.load()
            session = await self._open(journal, held, is_arriving=is_elsewhere and not keep_files)
        is_new_installation = record.site.installation != found.site.installation
        if record.workspace != found.workspace or is_new_installation:
            await journal.save()
        return session

    async def open_served(self, session_id: str) -> tuple[Services, Feed]:
        """New or not, for a LangGraph server, which runs the graph itself."""
        if await self.index.get(session_id):
            session = await self.resume(session_id)
        else:
            session = await self._new_session(session_id)
        self._closing.push_async_callback(session.close, keep_jobs=True)
        return self._opened[session_id]

    async def timeline(self, reference: str) -> Timeline:
        """For reading a session, whether or not anyone has it open."""
        timeline = await Timeline.open(self.index, reference)
        self._closing.callback(timeline.close)
        return timeline

    async def pending(self) -> list[Question]:
        """The unanswered questions of all sessions."""
        return await self.index.pending()

    async def answer(
        self, ids: Sequence[str], *, allow: bool, arguments: Json | None = None, reason: str = ""
    ) -> None:
        """Store the answer to questions of one session, whether or not anyone has it open."""
        questions = await self.questions(ids)
        no = Answer(allow=False, reason=storable(reason))
        answers = {q.id: yes_to(q, arguments, self._toolbox) if allow else no for q in questions}
        await Answers(self.index.database, root_of(ids[0])).give(answers)

    async def questions(self, ids: Sequence[str]) -> list[Question]:
        """Raises unless all are waiting, in one session."""
        if len(set(map(root_of, ids))) != 1:
            raise UsageError("Answer the questions of one session at a time.")
        record = await self.index.get(root_of(ids[0]))
        answers = Answers(self.index.database, root_of(ids[0]))
        waiting = {q.id: q for q in await answers.unanswered(record.pending if record else ())}
        for question_id in ids:
            if question_id not in waiting:
                raise no_such_question(question_id)
        return [waiting[question_id] for question_id in ids]

    async def _new_session(self, session_id: str) -> Session:
        root = workspace_root(self._directory)
        record = SessionRecord(session_id, str(root), str(self._directory))
        async with AsyncExitStack() as held:
            await held.enter_async_context(self.index.locked(record.id))
            record.site = site_at(root, self._home)
            return await self._open(Journal(self.index, record), held, is_arriving=False)

    async def _resume_sub_agent(self, agent_id: str, root_id: str, *, keep_files: bool) -> Session:
        """It runs with its session's rights, and under that session's lock."""
        root = await self.resume(root_id, keep_files=keep_files)
        self._closing.push_async_callback(root.close, keep_jobs=True)
        services, _ = self._opened[root.id]
        session, _ = await cast(SessionCrew, services.crew).open_by_id(agent_id)
        self._closing.push_async_callback(session.close)
        return session

    async def _latest(self) -> SessionRecord:
        root = workspace_root(self._directory)
        records = await self.index.all(root)
        if not records:
            records = [record for record in await self.index.all() if has_moved_to(record, root)]
        if not records:
            raise UsageError(
                f"No session to continue in {root}. `piton sessions --all` lists the others."
            )
        return records[0]

    async def _open(self, journal: Journal, held: AsyncExitStack, *, is_arriving: bool) -> Session:
        """What `held` holds passes to the session, which lets go of it when it closes."""
        record, root = journal.record, Path(journal.record.workspace)
        journal.folder.create(record.workspace)
        held.callback(lambda: journal.has_begun or journal.folder.remove())
        configuration = Configuration(
            home=self._home,
            root=root,
            trust_project=self._trust_project,
            kept=without_removed_nodes(record.settings),
            given=self._given,
        )
        feed = Feed(journal.folder.trace)
        services = Services(
            configuration, journal, self._toolbox.own, feed.emit, self._on_progress, self._model
        )
        held.push_async_callback(services.close)
        self._opened[record.id] = services, feed
        held.callback(self._forget, record.id)
        services.crew = SessionCrew(services, self._open_sub_agent)
        await services.settle()
        services.mcp.start()
        self._telemetry.watch(services, feed)
        notices = (
            settings_without_effect(configuration.settings, self._toolbox) + configuration.notices()
        )
        if is_arriving:
            carried = await journal.carried.all()
            notices += arrive(
                root, record.site.base_commit, carried, changes_in(journal.log.since(0))
            )
        for notice in notices:
            feed.emit(Notice(notice))
        session = self._sessions[record.id] = Session(self._graph, services, feed, held.pop_all())
        if journal.has_begun and await session.debugger.finish_interrupted_work():
            feed.emit(Notice("Finished a rewind or a bisect that had been interrupted."))
        return session

    def _forget(self, session_id: str) -> None:
        del self._opened[session_id]
        self._sessions.pop(session_id, None)

    async def _close_sessions(self) -> None:
        async with AsyncExitStack() as closers:
            for session in self._sessions.values():
                closers.push_async_callback(session.close)

    async def _open_sub_agent(self, journal: Journal, parent: Services) -> tuple[Session, Services]:
        feed = Feed(journal.folder.trace)
        tools, progress = self._toolbox.own, self._on_progress
        services = Services(
            parent.configuration, journal, tools, feed.emit, progress, self._model, parent
        )
        services.crew = parent.crew
        async with AsyncExitStack() as held:
            held.push_async_callback(services.close)
            await services.settle()
            self._telemetry.watch(services, feed)
            session = Session(self._graph, services, feed, held.pop_all())
        if journal.has_begun:
            await session.debugger.finish_interrupted_work()
        return session, services
