"""A question about a call. It starts on No, and keys meant for the prompt cannot answer it."""

import time
from functools import partial
from typing import ClassVar, Literal

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ....core.events import Question
from ... import drawing
from ...approving import Yes
from ...markdown import Prose
from ..blocks import diff_blocks, text_blocks
from ..line import Line
from ..prompt import Prompt
from ..rows import Rows
from ..viewer import Block, Viewer, look_of
from .dialog import Dialog

Choice = Yes | Literal["no", "reason"]
QUIET_SECONDS = 0.5  # with no key pressed, before one counts
_CHOICES: dict[Choice, tuple[str, str]] = {
    "no": ("n", "No"),
    "once": ("y", "Yes"),
    "reason": ("r", "No, and tell it why"),
    "edited": ("e", "Yes, after I edit it"),
    "session": ("a", "Always, in this session"),
    "project": ("p", "Always, in this project"),
}


class _Choices(Rows, can_focus=False):
    """The mouse does nothing here: a dialog may open under a click that was on its way."""

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        event.prevent_default()

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        event.prevent_default()


class ApprovalDialog(Dialog[Choice]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+u,pageup", "scroll(-0.5)"),
        Binding("ctrl+d,pagedown", "scroll(0.5)"),
    ]
    keys = "↑↓ or a letter, then Enter · Ctrl-U Ctrl-D scroll · Esc: later"

    def __init__(self, question: Question, prompt: Prompt) -> None:
        is_plan = question.tool == "propose_plan"
        super().__init__("Go ahead with this plan?" if is_plan else f"Allow {question.tool}?")
        self.set_class(question.is_drastic, "drastic")
        self._question, self._prompt = question, prompt
        self._choices: list[Choice] = [
            choice for choice in _CHOICES if question.rules or choice not in ("session", "project")
        ]
        self._viewer, self._rows, self._draft = Viewer(), _Choices(), Line(self._draft_line)
        self._last_key = time.monotonic()
        self._is_typing = bool(prompt.text)  # then only an arrow shows that a key is meant for us
        self._letter = ""  # it chose a row, unless it turns out to begin a word

    def body(self) -> ComposeResult:
        self._viewer.blocks = _preview(self._question)
        self._rows.show(len(self._choices), self._row)
        self.on_resize()
        yield from (self._viewer, self._rows, self._draft)

    def on_resize(self) -> None:
        width, height = self.app.size
        lines = sum(len(block.lines(look_of(self), width - 6)) for block in self._viewer.blocks[:3])
        self._rows.styles.height = rows = min(len(self._choices), max(height // 3, 2))
        self._viewer.styles.height = min(lines, max(height - rows - 4, 1))

    def action_scroll(self, pages: float) -> None:
        self._viewer.page(pages)

    def on_key(self, event: events.Key) -> None:
        now, letters = time.monotonic(), [_CHOICES[choice][0] for choice in self._choices]
        is_quiet = now - self._last_key >= QUIET_SECONDS
        if is_quiet and event.key in ("up", "down"):
            self._is_typing, self._letter = False, ""
            self._rows.action_move(-1 if event.key == "up" else 1)
        elif self._is_typing or not is_quiet:
            self._last_key = now
            self._pass_on(event)
        elif event.key == "enter":
            self._letter = ""
            self.answer(self._choices[self._rows.index])
        elif event.key in letters and not self._letter:
            self._letter = event.key
            self._rows.action_move(letters.index(event.key) - self._rows.index)
        else:
            self._pass_on(event)
        self._draft.refresh()

    def on_paste(self, event: events.Paste) -> None:
        self._is_typing = True
        self._prompt.take_paste(event.text)
        self._draft.refresh()

    def _pass_on(self, event: events.Key) -> None:
        if event.is_printable:
            self._prompt.insert(self._letter + (event.character or ""))
            self._is_typing, self._letter = True, ""
            self._rows.action_move(-self._rows.index)
        elif event.key == "backspace":
            self._prompt.action_delete_left()

    def _row(self, index: int) -> Text:
        key, label = _CHOICES[choice := self._choices[index]]
        rules = f"  {', '.join(self._question.rules)}" if choice in ("session", "project") else ""
        return Text.assemble((f"{key}  ", "accent"), label, drawing.plain(rules, "muted"))

    def _draft_line(self, width: int) -> Text:
        if not self._is_typing:
            return Text()
        advice = Text("↑↓ to answer. Keys go to your message: ", "warning")
        return advice + drawing.plain(" ".join(self._prompt.text.split())[len(advice) - width :])


def _preview(question: Question) -> list[Block]:
    """All of it: nobody should approve what they could not see."""
    if question.tool == "propose_plan":
        return [Block(partial(Prose, question.preview), has_gap=False)]
    is_diff = question.tool != "bash" and question.preview.startswith("--- ")
    blocks = (diff_blocks if is_diff else text_blocks)(question.preview)
    blocks[0].has_gap = True
    return [Block(drawing.question(question), has_gap=False), *blocks]
