from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from .dialog import Dialog


class Editor(Dialog[str]):
    """A text of several lines; Enter accepts a text of one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "accept", priority=True),
        Binding("enter", "enter", priority=True),
    ]

    def __init__(self, heading: str, text: str) -> None:
        super().__init__(heading)
        self._original, self._area = text, TextArea(text, compact=True)
        self._as_loaded = self._area.text
        self._area.cursor_blink = self._area.highlight_cursor_line = False
        self.keys = f"{'Ctrl-S' if self._is_long else 'Enter'} accepts · Esc closes"

    @property
    def _is_long(self) -> bool:
        return "\n" in self._original

    def body(self) -> ComposeResult:
        yield self._area

    def on_mount(self) -> None:
        self._area.move_cursor((0, 0) if self._is_long else self._area.document.end)

    def action_enter(self) -> None:
        self._area.insert("\n") if self._is_long else self.action_accept()

    def action_accept(self) -> None:
        """Loading makes line ends uniform, so a text that was left alone goes back as it was."""
        self.answer(self._original if self._area.text == self._as_loaded else self._area.text)
