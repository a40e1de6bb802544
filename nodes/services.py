"""What nodes work with. It reaches them as LangGraph's runtime context, and is never saved."""

import threading
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..context.budget import Budget, tokens_in
from ..context.instructions import surroundings, system_prompt
from ..context.memory import Memories
from ..context.skills import Skills
from ..context.view import Cut, recut, tokens_in_view
from ..core.configuration import Configuration
from ..core.errors import ProviderError
from ..core.events import Emit, Notice, Purpose
from ..core.messages import Preamble, Said
from ..core.rules import Rule
from ..core.settings import SMALLEST_WINDOW, Settings
from ..providers.asking import Asker
from ..providers.endpoints import key_variables
from ..providers.facts import ASSUMED_WINDOW
from ..providers.model import Model
from ..storage.journal import Journal
from ..storage.log import MessageLog
from ..storage.sessions import SessionRecord
from ..tools.mcp import McpServers
from ..tools.policy import Situation
from ..tools.tool import Tool
from ..tools.toolbox import Toolbox
from ..workspace.jail import Layout, is_required, open_jail
from ..workspace.places import Places
from ..workspace.shell import Shell
from ..workspace.snapshots import Tracker
from ..workspace.snapshots.scan import NotCovered
from ..workspace.survey import Survey
from .models import Models
from .pausing import Pausing
from .state import State

_SNAPSHOT_DELAY = 0.3  # seconds, for the request to leave first


@dataclass(eq=False)
class Services:
    """Call `settle` before use."""

    configuration: Configuration
    journal: Journal
    own_tools: list[Tool]
    emit: Emit
    progress: Callable[[str], None]  # for what is slow before any run, such as building an image
    given_model: Model | None = None  # in place of the one that the settings name

    def __post_init__(self) -> None:
        self.models = Models(self.configuration, self.given_model)
        self.pausing = Pausing()
        self.mcp = McpServers(self.configuration, self.journal, self.emit)
        self.toolbox = Toolbox(self.own_tools, self.mcp)
        self.closing = AsyncExitStack()
        self._snapshot_timer: threading.Timer | None = None
        self.shell = Shell(self.journal.folder)
        self.tracker = Tracker(Path(self.record.workspace), self.configuration.home)
        self.memories = Memories(self.configuration.home, Path(self.record.workspace))
        self.interjections: list[Said] = []  # from the user, for `plan` to take in
        self.last_not_covered: str | None = None  # so that the user is told once
        self._preamble: Preamble | None = None
        self._skills: Skills | None = None

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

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
    def memory_index(self) -> str:
        if self.record.memory_index is None:
            self.record.memory_index = self.memories.index()
            for problem in self.memories.problems:
                self.emit(Notice(problem))
        return self.record.memory_index

    @property
    def skills(self) -> Skills:
        if self._skills is None:
            self._skills = Skills(self.places)
            for problem in self._skills.problems:
                self.emit(Notice(problem))
        return self._skills

    @property
    def may_mask(self) -> bool:
        return self.settings.masking and "recall" not in self.settings.disabled_tools

    @property
    def out_of_money(self) -> str | None:
        if (limit := self.settings.max_cost) and self.record.spent >= limit:
            spent = f"The session has cost ${self.record.spent:.4g}, and its limit is ${limit:g}."
            return f"{spent} Raise it with --max-cost or /max-cost."
        return None

    async def settle(self) -> None:
        """Bring the places and the jail in line with the settings."""
        settings, configuration = self.settings, self.configuration
        await self.models.settle()
        start, denials = Path(self.record.directory), map(Rule.parse, settings.permissions.deny)
        self.places = Places(
            root=Path(self.record.workspace),
            start=start,
            home=configuration.home,
            session=self.journal.folder,
            added=tuple(
                (start / Path(folder).expanduser()).resolve() for folder in settings.add_dirs
            ),
            attached=(configuration.home / "skills", *map(Path, self.record.attached)),
            denied=tuple(rule.pattern or "/" for rule in denials if rule.tool == "read"),
        )
        self._survey, self._skills = Survey(self.places), None
        layout = Layout(self.places, configuration.project.folder / "cache")
        jail = await open_jail(settings, layout, self.progress)
        self.shell.configure(
            jail, self._survey, hidden_variables={*key_variables(settings), "PITON_DATABASE_URL"}
        )
        self.record.settings = configuration.kept | {"model": self.models.chosen.name}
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

    async def allow(self, rule: str) -> None:
        self.configuration.allow([rule], "session")
        await self.configure()

    async def close(self) -> None:
        await self.closing.aclose()
        await self.mcp.close()
        self.shell.close()
        if self._snapshot_timer:
            self._snapshot_timer.cancel()
        self.tracker.close()
        await self.models.close()

    def prepare_snapshots(self) -> None:
        """A project's first snapshot is slow, so it is taken while the model thinks."""

        def take() -> None:
            with suppress(NotCovered):  # said when a command needs one
                self.tracker.take()

        if self._snapshot_timer is None and self.settings.mode != "plan":
            self._snapshot_timer = threading.Timer(_SNAPSHOT_DELAY, take)
            self._snapshot_timer.start()

    def reason_to_pause(self, node: str, state: State) -> str | None:
        cost, breakpoints = self.record.spent, self.settings.breakpoints
        return self.pausing.reason_to_stop(node, state, breakpoints, self.log, self.places, cost)

    def asker(self, purpose: Purpose) -> Asker:
        return Asker(
            self.model,
            self.settings,
            self.emit,
            self.record.spend,
            purpose,
            lambda: not self.out_of_money,
        )

    def fall_back(self, error: ProviderError) -> str:
        """To the next model, for the rest of this run. With none left, the error ends the run."""
        is_unavailable = error.kind in ("rate_limit", "overload", "network", "credit")
        is_fallback = self.model.endpoint != self.models.chosen
        if not ((is_unavailable or is_fallback) and self.models.fall_back()):
            raise error
        self.emit(Notice(f"{error} Falling back to {self.model.endpoint.name}."))
        return f"fell back to {self.model.endpoint.name}"

    def tokens_in_view(self, head: int, cut: Cut) -> int:
        fixed = tokens_in(self.preamble.text)
        return tokens_in_view(self.log, head, cut, self.model.endpoint.name, fixed)

    def recut(self, head: int, old: Cut, new: Cut) -> Cut:
        return recut(
            self.log, head, old, new, self.tokens_in_view(head, old), tokens_in(self.preamble.text)
        )

    async def budget(self) -> Budget:
        facts = await self.model.facts()
        window = facts.window or ASSUMED_WINDOW
        window = min(window, self.model.refused.window or window)
        return Budget.of(window, self.settings.max_tokens, facts.longest_reply)

    async def learn_of_overflow(self, tokens: int, quoted: int | None) -> bool:
        """A prompt of this size was refused, perhaps only with its reply. Whether it now fits."""
        budget, refused = await self.budget(), self.model.refused
        if quoted and quoted < budget.window:
            window = quoted
        elif refused.window is None:
            window = min(tokens + budget.reply, budget.window) * 9 // 10
        else:
            window = max(min(tokens, budget.window * 8 // 10), budget.window // 2)
        refused.window = max(window, SMALLEST_WINDOW)
        return refused.window < budget.window and tokens <= (await self.budget()).prompt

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
        environment, has_jobs = self.configuration.environment, bool(self.record.jobs)
        tools = self.toolbox.schemas(self.settings, environment, has_jobs=has_jobs)
        if self._preamble is None or tools != self._preamble.tools:
            self.record.surroundings = self.record.surroundings or surroundings(self.places)
            is_jailed = is_required(self.settings)
            system = system_prompt(
                self.places, self.record.surroundings, self._listings(), is_jailed, self.emit
            )
            self._preamble = Preamble(system, tools)
        return self._preamble

    def _listings(self) -> dict[str, str]:
        return {
            "Skills": "" if "skill" in self.settings.disabled_tools else self.skills.listing(),
            "Memories from earlier sessions; recall shows one": self.memory_index,
        }
