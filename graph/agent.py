"""The way into Piton from Python: it opens sessions."""

import fnmatch
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any, Self, cast

from ..core.briefs import root_of
from ..core.configuration import Configuration
from ..core.errors import UsageError
from ..core.events import Notice, Question
from ..core.home import piton_home
from ..core.messages import Json
from ..core.rules import Rule
from ..core.text import storable
from ..nodes.services import Services
from ..providers.model import Model
from ..storage.answers import Answer, Answers, no_such_question
from ..storage.journal import Journal
from ..storage.log import changes_in
from ..storage.opening import open_index
from ..storage.sessions import SessionIndex, SessionRecord
from ..storage.telemetry import SpanSender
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
from .session import Session
from .spans import Spans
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
        self._model = settings.pop("model") if isinstance(settings.get("model"), Model) else None
        self._given = {name: value for name, value in settings.items() if value is not None}
        if folders := self._given.get("add_dirs"):
            self._given["add_dirs"] = [str(existing_folder(f, "--add-dir")) for f in folders]
        self._home = piton_home()
        self._opened: dict[str, tuple[Services, Feed]] = {}
        self._senders: dict[str, SpanSender] = {}
        self._closing = AsyncExitStack()
        self._index: SessionIndex | None = None

    async def __aenter__(self) -> Self:
        url = self._given.get("database_url")
        self._index = await self._closing.enter_async_context(open_index(url))
        self._graph = build_graph(self._index.database.checkpointer)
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

    def configuration_of(self, session: Session) -> Configuration:
        """Where the settings of a session that this agent opened come from."""
        return self._opened[root_of(session.id)][0].configuration

    async def sessions(self, *, everywhere: bool = False) -> list[SessionRecord]:
        """Newest first."""
        return await self.index.all(None if everywhere else workspace_root(self._directory))

    async def new_session(self) -> Session:
        """Not stored until something is said in it."""
        return await self._new_session(await self.index.unused_id())

    async def _new_session(self, session_id: str) -> Session:
        root = workspace_root(self._directory)
        record = SessionRecord(session_id, str(root), str(self._directory))
        async with AsyncExitStack() as held:
            await held.enter_async_context(self.index.locked(record.id))
            record.site = site_at(root, self._home)
            return await self._open(Journal(self.index, record), held, is_arriving=False)

    async def resume(self, reference: str | None = None, *, keep_files: bool = False) -> Session:
        """The session with this id, id prefix or name; with none, this workspace's latest.

        In another checkout its file changes are applied, unless `keep_files`.
        """
        found = await (self._latest() if reference is None else self.index.find(reference))
        if found.root:  # it runs with its session's rights, and under that session's lock
            root = await self.resume(found.root, keep_files=keep_files)
            self._closing.push_async_callback(root.close, keep_jobs=True)
            crew = cast(SessionCrew, self._opened[root.id][0].crew)
            session, _ = await crew.open_by_id(found.id)
            self._closing.push_async_callback(session.close)
            return session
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
        if (record.workspace, record.site.installation) != (
            found.workspace,
            found.site.installation,
        ):
            await journal.save()
        return session

    async def open_served(self, session_id: str) -> tuple[Services, Feed]:
        """New or not, for a LangGraph server, which runs the graph itself."""
        is_stored = await self.index.get(session_id)
        session = await (self.resume if is_stored else self._new_session)(session_id)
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

    async def _latest(self) -> SessionRecord:
        root = workspace_root(self._directory)
        records = await self.index.all(root) or [
            r for r in await self.index.all() if has_moved_to(r, root)
        ]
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
            kept=record.settings,
            given=self._given,
        )
        feed = Feed(journal.folder.trace)
        services = Services(
            configuration, journal, self._toolbox.own, feed.emit, self._on_progress, self._model
        )
        held.push_async_callback(services.close)
        self._opened[record.id] = services, feed
        services.crew = SessionCrew(services, self._open_sub_agent)
        await services.settle()
        services.mcp.start()
        self._report_spans(services, feed)
        notices = self._what_was_skipped(configuration)
        if is_arriving:
            carried = await journal.carried.all()
            notices += arrive(
                root, record.site.base_commit, carried, changes_in(journal.log.since(0))
            )
        for notice in notices:
            feed.emit(Notice(notice))
        session = Session(self._graph, services, feed, held.pop_all())
        self._closing.push_async_callback(session.close)
        if journal.has_begun and await session.debugger.finish_interrupted_work():
            feed.emit(Notice("Finished a rewind or a bisect that had been interrupted."))
        return session

    async def _open_sub_agent(self, journal: Journal, parent: Services) -> tuple[Session, Services]:
        feed, tools, progress = Feed(journal.folder.trace), self._toolbox.own, self._on_progress
        services = Services(
            parent.configuration, journal, tools, feed.emit, progress, self._model, parent
        )
        services.crew = parent.crew
        async with AsyncExitStack() as held:
            held.push_async_callback(services.close)
            await services.settle()
            self._report_spans(services, feed)
            session = Session(self._graph, services, feed, held.pop_all())
        if journal.has_begun:
            await session.debugger.finish_interrupted_work()
        return session, services

    def _report_spans(self, services: Services, feed: Feed) -> None:
        settings, session = services.settings.telemetry, services.root.record.id
        if settings.enabled and not services.parent:
            log = services.journal.folder.path / "telemetry.log"
            try:
                sender = SpanSender(settings, services.configuration.environment, log)
            except UsageError as error:
                return feed.emit(Notice(str(error)))
            self._senders[session] = sender
            services.closing.callback(lambda: self._senders.pop(session).close())
        if session in self._senders:
            feed.watchers.append((spans := Spans(self._senders[session], services)).see)
            services.closing.callback(lambda: spans.end_turn(services.record.status))
        return None

    def _what_was_skipped(self, configuration: Configuration) -> list[str]:
        disabled = configuration.settings.disabled_tools
        unknown = {name for name in disabled if not name.startswith("mcp__")} - {*self._toolbox.all}
        notices = [f"disabled_tools names {name!r}, and there is no such tool." for name in unknown]
        permissions, known = (
            configuration.settings.permissions,
            [*self._toolbox.all, "outside_jail"],
        )
        for rule in map(Rule.parse, [*permissions.allow, *permissions.deny]):
            if not (
                rule.tool.startswith("mcp__") or fnmatch.filter(map(str.lower, known), rule.tool)
            ):
                notices.append(f"The rule {rule} has no effect: there is no such tool.")
        return notices + configuration.notices()
