"""A window on any number of blocks. Only those in sight are ever drawn."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

from rich.cells import cell_len
from rich.console import RenderableType
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from .look import Look

Place = tuple[int, int]  # a block, and one of its lines
_LINES_PER_BLOCK = 1 << 20  # so that a place is one number, as a selection needs
_WHEEL_LINES = 3
_WIDEST = 5000
_BLOCKS_KEPT_DRAWN = 300


class Block:
    def __init__(
        self, drawn: RenderableType | Callable[[], RenderableType] = "", *, has_gap: bool = True
    ) -> None:
        self.has_gap = has_gap  # a blank line above it
        self.drawn = drawn
        self._version = 0

    def draw(self, width: int) -> RenderableType:
        return self.drawn() if callable(self.drawn) else self.drawn

    def clicked(self) -> None:
        pass

    def changed(self) -> None:
        self._version += 1

    def lines(self, look: Look, width: int) -> list[Strip]:
        return _lines_of(self, self._version, look, width)


@lru_cache(maxsize=_BLOCKS_KEPT_DRAWN)
def _lines_of(block: Block, _version: int, look: Look, width: int) -> list[Strip]:
    gap = [Strip([])] if block.has_gap else []
    return (gap + look.lines(block.draw(width), width)) or [Strip([])]


class Viewer(Widget):
    """It keeps its place by block, so nothing jumps when blocks arrive or the width changes."""

    def __init__(self, *, follows: bool = False, id: str | None = None) -> None:
        super().__init__(id=id)
        self.blocks: list[Block] = []
        self._follows = follows
        self._top: Place | None = None if follows else (0, 0)  # None keeps the end in sight
        self._rows: list[tuple[Place, Strip]] = []
        self._is_painting = False

    @property
    def is_at_end(self) -> bool:
        return self._top is None or self._top >= self._top_at_end()

    def replace(self, blocks: list[Block]) -> None:
        self.blocks, self._top = blocks, None if self._follows else (0, 0)
        self.refresh()

    def to_end(self) -> None:
        self._top = None
        self.refresh()

    def move(self, lines: int) -> None:
        last = self._top_at_end()
        start = min(self._top or last, last)
        walk = self._backward(start) if lines < 0 else (p for p, _ in self._forward(start))
        top = min([start, *islice(walk, -lines if lines < 0 else lines + 1)][-1], last)
        self._top = None if self._follows and top == last else top
        self.refresh()

    def page(self, pages: float) -> None:
        self.move(int(pages * max(self.size.height - 2, 2)))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._rows = list(islice(self._forward(self._top or self._top_at_end()), self.size.height))
        self._is_painting = True
        try:
            return super().render_lines(crop)
        finally:
            self._is_painting = False

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if y >= len(self._rows):
            return Strip.blank(width, self.rich_style)
        (index, line), strip = self._rows[y]
        number = index * _LINES_PER_BLOCK + line
        if self.text_selection and (span := self.text_selection.get_span(number)):
            strip = self._highlighted(strip, *span)
        # Offsets are for finding what is under the mouse. Each makes a style that Textual caches.
        strip = strip if self._is_painting else strip.apply_offsets(0, number)
        strip = strip.adjust_cell_length(width - 1)
        return Strip([*strip, self._thumb(y)]).apply_style(self.rich_style)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        if not self._rows:
            return None
        first = divmod(selection.start.y, _LINES_PER_BLOCK) if selection.start else self._rows[0][0]
        last = divmod(selection.end.y, _LINES_PER_BLOCK) if selection.end else self._rows[-1][0]
        texts = (self._selected_in(index, selection) for index in range(first[0], last[0] + 1))
        return "\n".join(texts), "\n"

    def on_click(self, event: events.Click) -> None:
        if 0 <= (y := event.y - self.gutter.top) < len(self._rows) and not self.text_selection:
            first = self._rows[0][0]
            self.blocks[self._rows[y][0][0]].clicked()
            self._top = first  # so that what opens grows downward
            self.move(0)

    def on_mouse_scroll_up(self) -> None:
        self.move(-_WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.move(_WHEEL_LINES)

    def _selected_in(self, index: int, selection: Selection) -> str:
        """Without the line breaks that only the width put there."""
        before, inside, after = "", "", ""
        for line, strip in enumerate(self._lines_of(index)):
            if span := selection.get_span(index * _LINES_PER_BLOCK + line):
                end = len(strip.text) if span[1] < 0 else span[1]
                before, after = before + strip.text[: span[0]], strip.text[end:]
                inside += strip.text[span[0] : end].rstrip() + "\n"
            elif inside:
                after += strip.text
            else:
                before += strip.text
        unwrapped = look_of(self).lines(self.blocks[index].draw(self.size.width), _WIDEST)
        whole = "\n".join(strip.text.rstrip() for strip in unwrapped)
        marks = [match.start() for match in re.finditer(r"\S", whole)]
        first, count, rest = (len("".join(text.split())) for text in (before, inside, after))
        if not count or first + count + rest != len(marks):  # a table or the like
            return inside.removesuffix("\n")
        indent = inside[: len(inside) - len(inside.lstrip())]
        return indent + whole[marks[first] : marks[first + count - 1] + 1]

    def _lines_of(self, index: int) -> list[Strip]:
        return self.blocks[index].lines(look_of(self), self.size.width - 2)

    def _forward(self, start: Place) -> Iterator[tuple[Place, Strip]]:
        for index in range(start[0], len(self.blocks)):
            lines = self._lines_of(index)
            first = min(start[1], len(lines) - 1) if index == start[0] else 0
            for line in range(first, len(lines)):
                yield (index, line), lines[line]

    def _backward(self, start: Place) -> Iterator[Place]:
        for index in range(min(start[0], len(self.blocks) - 1), -1, -1):
            count = start[1] if index == start[0] else len(self._lines_of(index))
            yield from ((index, line) for line in reversed(range(count)))

    def _top_at_end(self) -> Place:
        return [(0, 0), *islice(self._backward((len(self.blocks), 0)), self.size.height)][-1]

    def _highlighted(self, strip: Strip, start: int, end: int) -> Strip:
        cuts = [cell_len(strip.text[:start]), cell_len(strip.text[: None if end < 0 else end])]
        chosen = Segment.apply_style(strip.crop(*cuts), post_style=Style(reverse=True))
        return Strip([*strip.crop(0, cuts[0]), *chosen, *strip.crop(cuts[1])])

    def _thumb(self, y: int) -> Segment:
        """Where the window is among the blocks, unless it has the whole or follows the end."""
        if self._top is None or (self._top == (0, 0) and self.is_at_end):
            return Segment(" ")
        index, line = self._rows[0][0]
        share = (index + line / len(self._lines_of(index))) / len(self.blocks)
        thumb = self.size.height - 1 if self.is_at_end else int(share * self.size.height)
        return Segment("┃" if y == thumb else "│", look_of(self).console.get_style("muted"))


def look_of(widget: Widget) -> Look:
    return vars(widget.app)["look"]
