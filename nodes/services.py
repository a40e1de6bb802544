"""What nodes work with. It reaches them as LangGraph's runtime context, and is never saved."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from langgraph.store.base import PutOp

from ..context.budget import Budget, tokens_in
from ..context.memory import Memories
from ..context.view import Cut, View, recut, tokens_in_view
from ..core.briefs import Brief
from ..core.configuration import Configuration
from ..core.errors import ProviderError
from ..core.events import Emit, Notice, Purpose, Question
from ..core.messages import Preamble, Result, Said, Usage
from ..core.rules import Rule
from ..core.settings import Settings
from ..providers.asking import Asker
from ..providers.endpoints import key_variables
from ..providers.model import Model
from ..storage.board import Board
from ..storage.journal import Journal
from ..storage.log import MessageLog
from ..storage.mail import Mail
from ..storage.sessions import SessionRecord
from ..storage.teams import Teams
from ..tools.mailbox import Mailbox
from ..tools.mcp import McpServers
from ..tools.tool import Tool
from ..tools.toolbox import Toolbox
from ..workspace.jail import Layout, open_jail
from ..workspace.places import Places
from ..workspace.shell import Shell
from ..workspace.snapshots import Tracker
from ..workspace.snapshots.scan import NotCovered
from ..workspace.survey import Survey
from ..workspace.web.engines import KEY_VARIABLES
from .briefing import Briefing
from .models import Models
from .pausing import Pausing, check_node_names
from .rights import may_use, narrowed
from .state import State

_SNAPSHOT_DELAY = 0.3  # seconds, for the request to leave first
_OTHER_KEYS = ("PITON_DATABASE_URL", *KEY_VARIABLES)


@dataclass(eq=False)
class Services:
    """The main agent has one, and so has each sub-agent. Set `crew` and `settle` it before use."""

    configuration: Configuration
    journal: Journal
    own_tools: list[Tool]
    emit: Emit
    progress: Callable[[str], None]  # for what is slow before any run, such as building an image
    given_model: Model | None = None  # in place of the one that the settings name
    parent: "Services | None" = None  # of a sub-agent
    crew: "Crew" = field(init=False)

    def __post_init__(self) -> None:
        parent = self.parent
        workspace, home = Path(self.record.workspace), self.configuration.home
        database = self.journal.index.database
        # This agent, its parent, and so on up to the main agent, which is the root.
        self.lineage: list[Services] = [self, *(parent.lineage if parent else ())]
        self.root = self.lineage[-1]
        self.models = Models(self.given_model, parent and parent.models)
        self.mcp = parent.mcp if parent else McpServers(self.configuration, self.journal, self.emit)
        self.tracker: Tracker = parent.tracker if parent else Tracker(workspace, home)
        self.toolbox = Toolbox(self.own_tools, self.mcp, self.may_use)
        self.shell = Shell(self.journal.folder)
        self.memories = Memories(home, workspace)
        self.board = Board(database, workspace)
        self.teams = Teams(database, workspace)
        self.closing = AsyncExitStack()

        self.pausing = Pausing()
        self.state = State()  # as the node that is running got it
        self.interjections: list[Said] = []  # from the user, for `plan` to take in
        # Set when `execute` leaves sub-agents waiting: their questions, or none if they are paused.
        self.held_by: list[Question] | None = None
        # Under a LangGraph server: stores the answers that its client resumes a run with.
        self.on_resume: Callable[[object], Awaitable[None]] | None = None
        self.last_not_covered: str | None = None  # why snapshots fail, so as to say it only once
        self._view = View.of(self.log, self.state.head, self.state.cut)
        self._snapshot_timer: threading.Timer | None = None

    @property
    def settings(self) -> Settings:
        if not (self.parent and self.record.attempt):
            return self.configuration.settings
        return narrowed(
            self.parent.settings, self.record.attempt.brief, self.parent.models.chosen.name
        )

    @property
    def model(self) -> Model:
        return self.models.current

    @property
    def record(self) -> SessionRecord:
        return self.journal.record

    @property
    def log(self) -> MessageLog:
        return self.journal.log

    @property
    def preamble(self) -> Preamble:
        return self.briefing.preamble

    @property
    def briefs(self) -> list[Brief]:
        """Its own, and those of the sub-agents above it."""
        return [agent.record.attempt.brief for agent in self.lineage if agent.record.attempt]

    @property
    def coordinates(self) -> bool:
        if attempt := self.record.attempt:
            return attempt.brief.role.name == "coordinator"
        return self.settings.workflow == "team"

    @property
    def may_mask(self) -> bool:
        return self.settings.masking and "recall" not in self.settings.disabled_tools

    @property
    def out_of_money(self) -> str | None:
        """What to tell the user, if the session has reached its limit."""
        limit, spent = self.settings.max_cost, self.root.record.spent
        if limit and spent >= limit:
            told = f"The session has cost ${spent:.4g}, and its limit is ${limit:g}."
            return f"{told} Raise it with --max-cost or /max-cost."
        return None

    def may_use(self, tool: str) -> bool:
        return may_use(tool, self.briefs, self.configuration.settings.max_depth)

    async def settle(self) -> None:
        """Bring the model, the places and the jail in line with the settings."""
        settings, configuration = self.settings, self.configuration
        check_node_names(configuration)
        await self.models.settle(settings, configuration.environment)
        self.places = self._places_for(settings)
        self.survey = Survey(self.places)
        self.briefing = Briefing(self)
        layout = Layout(self.places, configuration.project.folder / "cache")
        jail = await open_jail(settings, layout, self.progress)
        self.shell.configure(jail, self.survey, {*key_variables(settings), *_OTHER_KEYS})
        self.record.settings = configuration.kept | {"model": self.models.chosen.name}
        for agent in self.crew.agents_under(self):
            await agent.settle()

    async def configure(self, **changes: Any) -> None:
        """Change settings for the rest of the session. If they cannot be met, nothing changes."""
        before = self.configuration.kept
        self.configuration.change(**changes)
        try:
            await self.root.settle()
        except BaseException:
            self.configuration.adopt(before)
            await self.root.settle()
            raise
        await self.root.journal.save_if_begun()

    async def allow(self, rule: str) -> None:
        self.configuration.allow([rule], "session")
        await self.configure()

    async def close(self) -> None:
        await self.closing.aclose()
        self.shell.close()
        if self._snapshot_timer:
            self._snapshot_timer.cancel()
        if self.parent is None:
            await self.mcp.close()
            self.tracker.close()
            await self.models.close()

    def record_writes(self) -> list[PutOp]:
        """What a sub-agent spends is in the records of all above it."""
        return [agent.journal.record_write() for agent in self.lineage]

    def prepare_snapshots(self) -> None:
        """A project's first snapshot is slow, so it is taken while the model thinks."""

        def take() -> None:
            with suppress(NotCovered):  # said when a command needs one
                self.tracker.take()

        if self._snapshot_timer is None and self.settings.mode != "plan" and not self.parent:
            self._snapshot_timer = threading.Timer(_SNAPSHOT_DELAY, take)
            self._snapshot_timer.start()

    def reason_to_pause(self, node: str, state: State) -> str | None:
        if self.root.pausing.request and self.crew.is_driving(self):
            self.pausing.request = (
                self.root.pausing.request
            )  # a sub-agent pauses with the main agent
        cost, breakpoints = self.record.spent, self.settings.breakpoints
        return self.pausing.reason_to_stop(node, state, breakpoints, self.log, self.places, cost)

    def asker(self, purpose: Purpose) -> Asker:
        def spend(usage: Usage) -> None:
            for agent in self.lineage:
                agent.record.spend(usage)

        return Asker(
            self.model, self.settings, self.emit, spend, purpose, lambda: not self.out_of_money
        )

    def fall_back(self, error: ProviderError) -> str:
        """To the next model, for the rest of this run. With none left, the error ends the run."""
        if not self.models.fall_back(error):
            raise error
        self.emit(Notice(f"{error} Falling back to {self.model.endpoint.name}."))
        return f"fell back to {self.model.endpoint.name}"

    async def budget(self) -> Budget:
        return await self.models.budget(self.settings.max_tokens)

    def view(self, head: int, cut: Cut) -> View:
        view = self._view = self._view.moved_to(self.log, head, cut)  # tools ask from threads
        return view

    def tokens_in_view(self, head: int, cut: Cut) -> int:
        fixed = tokens_in(self.preamble.text)
        return tokens_in_view(self.log, head, cut, self.model.endpoint.name, fixed)

    def recut(self, head: int, old: Cut, new: Cut) -> Cut:
        tokens, fixed = self.tokens_in_view(head, old), tokens_in(self.preamble.text)
        return recut(self.log, head, old, new, tokens, fixed)

    def _places_for(self, settings: Settings) -> Places:
        start, home = Path(self.record.directory), self.configuration.home
        added = (start / Path(folder).expanduser() for folder in settings.add_dirs)
        denials = map(Rule.parse, settings.permissions.deny)
        return Places(
            root=Path(self.record.workspace),
            start=start,
            home=home,
            session=self.journal.folder,
            added=tuple(folder.resolve() for folder in added),
            attached=(home / "skills", *map(Path, self.root.record.attached)),
            denied=tuple(rule.pattern or "/" for rule in denials if rule.tool == "read"),
        )


class Crew(Protocol):
    """A session's sub-agents. `graph` provides this, since each of them is the whole graph."""

    mail: Mail

    def turn_to_write(self, agent: Services) -> AbstractAsyncContextManager[None]:
        """A lock, held around a call and its two snapshots."""
        ...

    async def pick_up(self) -> None:
        """Record what came of the sub-agents' commands that a kill cut short."""
        ...

    async def abandon(self, call: str) -> Result | None:
        """Give up the sub-agent of this call. Gives its report, if it had made one."""
        ...

    async def delegate(
        self, parent: Services, briefs: Mapping[str, Brief]
    ) -> tuple[dict[str, Result], list[Question]]:
        """Run a sub-agent for each call, or carry it on, until each has ended or must wait.

        Gives the reports of those that have ended, and what the others wait for.
        """
        ...

    def other_writer_of(self, path: Path, agent: str) -> str | None:
        """A sub-agent at work that has that file in its scope, or has changed it."""
        ...

    def agents_under(self, parent: Services) -> list[Services]:
        """Its own sub-agents that are open."""
        ...

    def is_driving(self, agent: Services) -> bool:
        """Whether its parent runs it. The user can also open a sub-agent, and run it alone."""
        ...

    def works_alone(self, agent: str) -> bool: ...

    def mailbox_of(self, agent: Services) -> Mailbox | None: ...
