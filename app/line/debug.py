"""`piton debug`: line mode in the manner of pdb, where every line is a command."""

from ..slash import run_command
from .chat import LineChat

_SHORT = {
    "s": "step",
    "n": "next",
    "c": "continue",
    "b": "break",
    "p": "prompt",
    "d": "diff",
    "w": "graph",
    "where": "graph",
    "h": "help",
    "q": "quit",
}
_HELP = "s step, n next, c continue, back, b break, state, p prompt, d diff, amend, fork, h help"


class DebugChat(LineChat):
    label = "(piton) "
    _last = ""

    async def take_up(self, task: str | None) -> None:
        self._transcript.say(_HELP, "muted")
        await run_command(self, "/graph")

    async def handle(self, line: str, images: dict[str, bytes] | None = None) -> None:
        """An empty line repeats a step."""
        name, _, rest = (line or self._last).removeprefix("/").partition(" ")
        name = _SHORT.get(name, name)
        self._last = name if name in ("step", "next", "back") else ""
        if name:
            before = (await self.session.timeline.at()).id
            await run_command(self, f"/{name} {rest}")
            if not self.session.is_new and (await self.session.timeline.at()).id != before:
                await run_command(self, "/graph")
