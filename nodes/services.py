"""What nodes work with. It reaches them as LangGraph's runtime context, and is never saved."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..context.budget import Budget
from ..context.instructions import surroundings, system_prompt
from ..core.configuration import Configuration
from ..core.errors import UsageError
from ..core.events import Emit
from ..core.messages import Preamble, Usage
from ..core.rules import Rule
from ..core.settings import SMALLEST_WINDOW, Settings
from ..providers.endpoints import Endpoint, find_endpoint, key_variables
from ..providers.model import Model, connect
from ..providers.prices import priced
from ..storage.journal import Journal
from ..storage.log import MessageLog
from ..storage.sessions import SessionRecord
from ..tools.policy import Situation
from ..tools.toolbox import Toolbox
from ..workspace.jail import Layout, is_required, open_jail
from ..workspace.places import Places
from ..workspace.shell import Shell
from ..workspace.snapshots import Tracker
from ..workspace.snapshots.scan import NotCovered
from ..workspace.survey import Survey
from .pausing import Pausing
from .state import State

_SNAPSHOT_DELAY = 0.3  # seconds, for the request to leave first


@dataclass(eq=False)
class Services:
    """Call `settle` before use."""

    configuration: Configuration
    journal: Journal
    toolbox: Toolbox
    emit: Emit
    progress: Callable[[str], None]  # for what is slow before any run, such as building an image
    given_model: Model | None = None  # in place of the one that the settings name

    def __post_init__(self) -> None:
        self.model = self.given_model or connect(self._endpoint())
        self.pausing = Pausing()
        self._snapshot_timer: threading.Timer | None = None
        self.shell = Shell(self.journal.folder)
        self.tracker = Tracker(Path(self.record.workspace), self.configuration.home)
        self.last_not_covered: str | None = None  # so that the user is told once
        self._preamble: Preamble | None = None
        self._refused_tokens: int | None = None

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def record(self) -> SessionRecord:
        return self.journal.record

    @property
    def log(self) -> MessageLog:
        return self.journal.log

    async def settle(self) -> None:
        """Bring the places and the jail in line with the settings."""
        settings, configuration = self.settings, self.configuration
        if not self.given_model and (endpoint := self._endpoint()) != self.model.endpoint:
            await self.model.close()
            self.model, self._refused_tokens = connect(endpoint), None
        self._check_cost_breakpoints()
        start, denials = Path(self.record.directory), map(Rule.parse, settings.permissions.deny)
        self.places = Places(
            root=Path(self.record.workspace),
            start=start,
            home=configuration.home,
            session=self.journal.folder,
            added=tuple(
                (start / Path(folder).expanduser()).resolve() for folder in settings.add_dirs
            ),
            denied=tuple(rule.pattern or "/" for rule in denials if rule.tool == "read"),
        )
        self._survey = Survey(self.places)
        layout = Layout(self.places, configuration.project.folder / "cache")
        jail = await open_jail(settings, layout, self.progress)
        self.shell.configure(
            jail, self._survey, hidden_variables={*key_variables(settings), "PITON_DATABASE_URL"}
        )
        self.record.settings = configuration.kept | {"model": self.model.endpoint.name}
        self._preamble = None

    async def configure(self, **changes: Any) -> None:
        """Change settings for the rest of the session. If they cannot be met, nothing changes."""
        before = self.configuration.kept
        self.configuration.change(**changes)
        try:
            await self.settle()
        except BaseException:
            self.configuration.adopt(before)
            await self.settle()
            raise
        await self.journal.save_if_begun()

    async def close(self) -> None:
        self.shell.close()
        if self._snapshot_timer:
            self._snapshot_timer.cancel()
        self.tracker.close()
        await self.model.close()

    def prepare_snapshots(self) -> None:
        """A project's first snapshot is slow, so it is taken while the model thinks."""

        def take() -> None:
            with suppress(NotCovered):  # said when a command needs one
                self.tracker.take()

        if self._snapshot_timer is None and self.settings.mode != "plan":
            self._snapshot_timer = threading.Timer(_SNAPSHOT_DELAY, take)
            self._snapshot_timer.start()

    def reason_to_pause(self, node: str, state: State) -> str | None:
        cost, breakpoints = self.record.usage.cost or 0, self.settings.breakpoints
        return self.pausing.reason_to_stop(node, state, breakpoints, self.log, self.places, cost)

    async def budget(self) -> Budget:
        window = await self.model.window()
        return Budget.of(min(window, self._refused_tokens or window), self.settings.max_tokens)

    def learn_of_overflow(self, tokens: int) -> None:
        """The provider refused a request of this size, so its real window is no larger."""
        self._refused_tokens = max(min(tokens, self._refused_tokens or tokens), SMALLEST_WINDOW)

    def situation(self, directory: Path) -> Situation:
        settings = self.settings
        use = "for everything" if is_required(settings) else "for reading"
        return Situation(
            mode=settings.mode,
            allow=tuple(map(Rule.parse, settings.permissions.allow)),
            deny=tuple(map(Rule.parse, settings.permissions.deny)),
            places=self.places,
            directory=directory,
            environment=self.shell.environment,
            jail=use if self.shell.jail else "none",
            hidden_files=cache(lambda: self._survey.look().hidden),
        )

    @property
    def preamble(self) -> Preamble:
        """The same object for as long as the settings and the tools on offer stay the same."""
        tools = self.toolbox.offered(self.settings, has_jobs=bool(self.record.jobs))
        if self._preamble is None or len(tools) != len(self._preamble.tools):
            self.record.surroundings = self.record.surroundings or surroundings(self.places)
            is_jailed = is_required(self.settings)
            system = system_prompt(self.places, self.record.surroundings, is_jailed, self.emit)
            self._preamble = Preamble(system, [tool.schema for tool in tools])
        return self._preamble

    def _endpoint(self) -> Endpoint:
        return find_endpoint(self.settings, self.configuration.environment)

    def _check_cost_breakpoints(self) -> None:
        endpoint = self.model.endpoint
        watches_cost = any(spec.startswith("cost:") for spec in self.settings.breakpoints)
        if watches_cost and priced(Usage(1), endpoint).cost is None:
            raise UsageError(
                f"A cost breakpoint needs the price of {endpoint.name}. Give it in the settings."
            )
