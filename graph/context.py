"""What the model is shown, seen and steered from outside: `session.context`."""

from ..context.commands import CustomCommand, custom_commands
from ..context.contents import Contents, contents_of
from ..context.memory import Memories
from ..context.skills import Skills
from ..context.standing import active_skills, check_pin, live_pins
from ..core.errors import UsageError
from ..core.events import Notice
from ..core.messages import Pin, PinKind
from ..core.text import storable
from ..nodes.compact import fold
from ..nodes.services import Services
from .debugger.debugger import Debugger
from .thread import Thread


class Context:
    def __init__(self, thread: Thread, debugger: Debugger, services: Services) -> None:
        self._thread, self._debugger, self._services = thread, debugger, services
        self._commands: list[CustomCommand] | None = None

    @property
    def memories(self) -> Memories:
        return self._services.memories

    @property
    def memory_index(self) -> str:
        """As the model has it."""
        return self._services.briefing.memory_index

    async def contents(self) -> Contents:
        services, state = self._services, await self._thread.state()
        budget, tokens = await services.budget(), services.tokens_in_view(state.head, state.cut)
        return contents_of(services.log, state.head, state.cut, services.preamble, budget, tokens)

    async def share_used(self) -> float:
        """Of the window."""
        state, budget = await self._thread.state(), await self._services.budget()
        return self._services.tokens_in_view(state.head, state.cut) / budget.window

    async def compact(self, focus: str = "") -> None:
        """Fold all but the newest steps into a summary. A turn that had ended stays so."""
        if not self._services.journal.has_begun:
            raise UsageError("There is nothing to compact yet.")
        if reason := self._services.out_of_money:
            raise UsageError(reason)
        now = await self._debugger.settle()
        update = await fold(now.state, self._services, focus=storable(focus), is_asked_for=True)
        if "cut" not in update:
            raise UsageError("There is nothing to compact yet.")
        await self._debugger.record(update, "plan" if now.stage in ("llm", "compact") else now.next)

    async def pins(self) -> list[Pin]:
        head = (await self._thread.state()).head
        return live_pins(self._services.record.pins, self._services.log, head)

    async def pin(self, text: str, kind: PinKind = "fact") -> None:
        room = (await self._services.budget()).output_bytes
        pin = Pin(storable(text).strip(), kind)
        check_pin(pin, await self.pins(), room)
        self._services.record.add_pin(pin)
        await self._services.journal.save_if_begun()

    async def unpin(self, pin: Pin) -> None:
        record = self._services.record
        record.pins = [other for other in record.pins if other != pin]
        await self._services.journal.save_if_begun()

    @property
    def skills(self) -> Skills:
        return self._services.briefing.skills

    async def active_skills(self) -> list[str]:
        return active_skills((await self._thread.state()).skills, self._services.record.skills)

    async def set_skill(self, name: str, *, is_active: bool) -> None:
        self._services.record.skills[self.skills.find(name).name] = is_active
        await self._services.journal.save_if_begun()

    def commands(self) -> list[CustomCommand]:
        """Those of the user's files, and the prompts of MCP servers."""
        services, problems = self._services, []
        if self._commands is None:
            plugins = services.settings.claude_plugins
            self._commands = custom_commands(
                services.places, with_plugins=plugins, problems=problems
            )
        for problem in problems:
            services.emit(Notice(problem))
        return [*self._commands, *services.mcp.commands()]

    async def refresh(self) -> None:
        """Read the memories and instructions again. The provider's cache starts anew."""
        self.memories.write_indexes()
        self._services.record.memory_index = self._commands = None
        await self._services.configure()
