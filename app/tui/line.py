from collections.abc import Callable

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from .viewer import look_of


class Line(Widget):
    """One line of Rich text, made for whatever width there is."""

    ALLOW_SELECT = False

    def __init__(self, text: Callable[[int], Text], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.text = text

    def render_line(self, y: int) -> Strip:
        text = self.text(self.size.width)
        text.truncate(self.size.width, overflow="ellipsis", pad=True)
        return Strip(text.render(look_of(self).console)).apply_style(self.rich_style)


def spread(left: Text, right: Text, width: int) -> Text:
    """At the two ends of a line. The left gives way."""
    left.truncate(max(width - right.cell_len - 1, 0), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)
