"""A list with a cursor, as quick with ten thousand rows as with ten."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from .viewer import look_of


class Rows(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup", "move(-10)"),
        ("pagedown", "move(10)"),
        ("home", "move(-1000000)"),
        ("end", "move(1000000)"),
        ("enter", "choose"),
    ]

    class Moved(Message):
        pass

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.count = self.index = self._top = 0
        self._row_at: Callable[[int], Text] = lambda index: Text()

    def show(self, count: int, row_at: Callable[[int], Text], index: int = 0) -> None:
        is_resized, self.count, self._row_at = count != self.count, count, row_at
        self.index = max(min(index, count - 1), 0)
        self.refresh(layout=is_resized)

    def action_move(self, rows: int) -> None:
        self.show(self.count, self._row_at, self.index + rows)
        self.post_message(self.Moved())

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.index))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return min(self.count, max(viewport.height * 3 // 5, 6))

    def render_line(self, y: int) -> Strip:
        width, height, look = self.size.width, self.size.height, look_of(self)
        self._top = max(min(self._top, self.index, self.count - height), self.index - height + 1, 0)
        if (index := self._top + y) >= self.count:
            return Strip.blank(width, self.rich_style)
        is_current = index == self.index
        row = Text.assemble(("▌", "primary") if is_current else " ", self._row_at(index))
        row.truncate(width, overflow="ellipsis", pad=True)
        row.stylize_before("raised" if is_current else "none")
        return Strip(row.render(look.console)).apply_style(self.rich_style)

    def on_click(self, event: events.Click) -> None:
        if 0 <= (index := self._top + event.y - self.gutter.top) < self.count:
            self.action_move(index - self.index)
            self.action_choose()

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self.action_move(-1)

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self.action_move(1)
