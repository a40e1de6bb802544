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


class ApprovalDialog(Dialog[Choice]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+u,pageup", "scroll(-0.5)"),
        Binding("ctrl+d,pagedown", "scroll(0.5)"),
    ]
    keys = "↑↓ or a letter, then Enter · Ctrl-U Ctrl-D scroll · Esc: later"

    def __init__(self, question: Question, prompt: Prompt) -> None:
        super().__init__(f"Allow {question.tool}?")
        self.set_class(question.is_drastic, "drastic")
        self._question, self._prompt = question, prompt
        self._choices: list[Choice] = [
            choice for choice in _CHOICES if question.rules or choice not in ("session", "project")
        ]
        self._viewer, self._rows = Viewer(), Rows()
        self._last_key = time.monotonic()
        self._is_typing = bool(prompt.text)  # then only an arrow shows that a key is meant for us
        self._letter = ""  # it chose a row, unless it turns out to begin a word

    def body(self) -> ComposeResult:
        question = self._question
        reason = Block(drawing.question(question), has_gap=False)
        self._rows.can_focus = False
        self._viewer.blocks = [reason, *_preview(question)]
        self._rows.show(len(self._choices), self._row)
        self.on_resize()
        yield self._viewer
        yield self._rows

    def on_resize(self) -> None:
        room, width = max(self.app.size.height - len(self._choices) - 4, 2), self.app.size.width - 6
        lines = sum(len(block.lines(look_of(self), width)) for block in self._viewer.blocks[:3])
        self._viewer.styles.height = min(lines, room)

    def action_scroll(self, pages: float) -> None:
        self._viewer.page(pages)

    def on_key(self, event: events.Key) -> None:
        now, letters = time.monotonic(), [_CHOICES[choice][0] for choice in self._choices]
        if event.key in ("up", "down"):
            self._is_typing, self._letter, self._last_key = False, "", 0
            self._rows.action_move(-1 if event.key == "up" else 1)
        elif now - self._last_key < QUIET_SECONDS or self._is_typing:
            self._last_key = now
            self._pass_on(event)
        elif event.key == "enter":
            self._rows.action_choose()
        elif event.key in letters and not self._letter:
            self._letter = event.key
            self._rows.action_move(letters.index(event.key) - self._rows.index)
        else:
            self._pass_on(event)

    def on_paste(self, event: events.Paste) -> None:
        self._is_typing = True
        self._prompt.take_paste(event.text)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        self.answer(self._choices[event.index])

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


def _preview(question: Question) -> list[Block]:
    """All of it: nobody should approve what they could not see."""
    if question.tool == "propose_plan":
        return [Block(partial(Prose, question.preview))]
    is_diff = question.tool != "bash" and question.preview.startswith("--- ")
    blocks = (diff_blocks if is_diff else text_blocks)(question.preview)
    blocks[0].has_gap = True
    return blocks
