"""What nodes work with. It reaches them as LangGraph's runtime context, and is never saved."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..context.budget import Budget
from ..context.instructions import surroundings, system_prompt
from ..core.configuration import Configuration
from ..core.events import Emit
from ..core.messages import Preamble
from ..core.rules import Rule
from ..core.settings import SMALLEST_WINDOW, Settings
from ..providers.endpoints import find_endpoint, key_variables
from ..providers.model import connect
from ..storage.journal import Journal
from ..storage.log import MessageLog
from ..storage.sessions import SessionRecord
from ..tools.policy import Situation
from ..tools.toolbox import Toolbox
from ..workspace.jail import Layout, is_required, open_jail
from ..workspace.places import Places
from ..workspace.shell import Shell
from ..workspace.snapshots import Tracker
from ..workspace.survey import Survey


@dataclass(eq=False)
class Services:
    """Call `settle` before use."""

    configuration: Configuration
    journal: Journal
    toolbox: Toolbox
    emit: Emit
    progress: Callable[[str], None]  # for what is slow before any run, such as building an image

    def __post_init__(self) -> None:
        self.model = connect(find_endpoint(self.settings, self.configuration.environment))
        self.shell = Shell(self.journal.folder)
        configuration = self.configuration
        self.tracker = Tracker(
            Path(self.record.workspace), configuration.home, configuration.project
        )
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
        start, denials = Path(self.record.directory), map(Rule.parse, settings.permissions.deny)
        self.places = Places(
            root=Path(self.record.workspace),
            start=start,
            home=configuration.home,
            session=self.journal.folder,
            added=tuple(
                (start / Path(folder).expanduser()).resolve() for folder in settings.add_dirs
            ),
            denied=tuple(rule.pattern for rule in denials if rule.tool == "read" and rule.pattern),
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
        self.tracker.close()
        await self.model.close()

    async def budget(self) -> Budget:
        window = await self.model.window()
        return Budget.of(min(window, self._refused_tokens or window), self.settings.max_tokens)

    def learn_of_overflow(self, tokens: int) -> None:
        """The provider refused a request of this size, so its real window is no larger."""
        self._refused_tokens = max(min(tokens, self._refused_tokens or tokens), SMALLEST_WINDOW)

    def situation(self, directory: Path) -> Situation:
        settings, jail = self.settings, self.shell.jail
        return Situation(
            mode=settings.mode,
            allow=tuple(map(Rule.parse, settings.permissions.allow)),
            deny=tuple(map(Rule.parse, settings.permissions.deny)),
            places=self.places,
            directory=directory,
            environment=self.shell.environment,
            jail="none"
            if not jail
            else "for everything"
            if is_required(settings)
            else "for reading",
            hidden_files=lambda: self._survey.look().hidden,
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
