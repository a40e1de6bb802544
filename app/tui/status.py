"""The line under the prompt, and the one above it."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text

from ...core.text import printable
from .line import spread

if TYPE_CHECKING:
    from ...core.events import Retrying
    from ...graph import Session

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_DOING = {"llm": "Thinking", "compact": "Compacting", "approve": "Waiting for you"}
_ROOM_TO_SPARE = 90  # columns, from which even a voice button that is not set up is shown
_MODE_STYLES = {"plan": "accent", "default": "muted", "yolo": "careful"}


@dataclass
class Status:
    session: "Session | None" = None
    context_used: float = 0
    node: str = ""
    started: float | None = None  # when the run that is under way began
    retry: "tuple[Retrying, float] | None" = None  # and when it is due
    queued: int = 0
    hint: str = ""
    dictation: str = ""  # how far it has come, while one is under way

    def activity(self, width: int) -> Text:
        if self.dictation:
            return Text.assemble(
                (self.dictation, "careful"), (f"  {printable(self.hint)}", "warning")
            )
        if self.hint or self.started is None:
            return Text(printable(self.hint), "warning")
        now = time.monotonic()
        if self.retry and self.retry[1] > now:
            from ..outcome import countdown

            return Text(countdown(self.retry[0], self.retry[1] - now), "warning")
        waiting = f" · {self.queued} queued for the next step" if self.queued else ""
        return Text.assemble(
            (
                f"{_SPINNER[int(now * 10) % len(_SPINNER)]} {_DOING.get(self.node, 'Working')}",
                "primary",
            ),
            (f" · {now - self.started:.0f} s · Esc cancels{waiting}", "muted"),
        )

    def summary(self, width: int) -> Text:
        if (session := self.session) is None:
            return Text("Starting…", "muted")
        from ..drawing import dollars

        mode, usage = session.settings.mode, session.usage
        tokens = _short(usage.input_tokens + usage.output_tokens)
        cost = "$?" if usage.cost is None and usage.input_tokens else dollars(usage.cost or 0)
        right = Text.assemble(
            (f" · {mode}", _MODE_STYLES.get(mode, "warning")),
            (f" · {session.access.place}", "muted"),
        )
        figures = Text.assemble(
            (f"ctx {self.context_used:.0%}", "warning" if self.context_used > 0.7 else "muted"),
            (f" · {tokens} tok · {cost} · ", "muted"),
            (self.node or "idle", "primary" if self.node else "muted"),
        )
        if session.settings.voice.url or width >= _ROOM_TO_SPARE:
            figures += Text.assemble(" ", self._voice_button())
        model = Text(printable(session.model))
        model.truncate(max(width - right.cell_len - figures.cell_len - 2, 8), overflow="ellipsis")
        return spread(model + right, figures, width)

    def _voice_button(self) -> Text:
        button = Text(" ● Voice ", "raised")
        button.stylize("careful" if self.dictation else "muted")
        button.stylize(Style(meta={"@click": "app.with_chat('dictate')"}))
        return button


def _short(count: int) -> str:
    if count >= 1e6:
        return f"{count / 1e6:.1f}M"
    return f"{count / 1e3:.1f}k" if count else "0"
