"""What a conversation and a preview are made of."""

from collections.abc import Callable
from functools import partial

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ...core.events import ToolEnded
from ...core.text import counted, one_line
from ...workspace.diff import tally
from .. import drawing
from ..outcome import gist_of_failure
from .line import spread
from .viewer import Block

_LINES_IN_A_BLOCK = 100
_MOST_LINES_OPENED = 400
_LIVE_LINES = 5
_MOST_LINES_SAID = 20


class Folding(Block):
    """It opens on a click."""

    is_open = False

    def clicked(self) -> None:
        self.open(not self.is_open)

    def open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.changed()

    @property
    def arrow(self) -> str:
        return "▾" if self.is_open else "▸"


class Message(Folding):
    """The user's."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def draw(self, width: int) -> RenderableType:
        most = _MOST_LINES_OPENED if self.is_open else _MOST_LINES_SAID
        grid = Table.grid(padding=(0, 1))
        grid.add_column(width=1)
        grid.add_column(overflow="fold")
        grid.add_row(Text(">", "title"), drawing.plain(_first_lines(self._text, most)))
        return Padding(grid, (0, 1, 0, 0), style="raised")


class Thinking(Folding):
    def __init__(self) -> None:
        super().__init__()
        self.live = ""  # while it streams
        self.finished: Callable[[], str] | None = None

    def draw(self, width: int) -> RenderableType:
        text = self.finished() if self.finished else self.live
        if self.is_open:
            return drawing.plain(f"▾ {_first_lines(text.strip(), _MOST_LINES_OPENED)}", "thought")
        if not self.finished:
            return drawing.plain("▸ " + " ".join(text[-3 * width :].split()), "thought")
        return drawing.plain(f"▸ {one_line(text, max(width - 2, 2))}", "thought")


class Card(Folding):
    """One call. What can be long is fetched when it is drawn."""

    def __init__(self, tool: str, subject: str, diff: Callable[[], str] | None) -> None:
        super().__init__()
        self.tool, self.subject, self._diff = tool, subject, diff
        self.output = ""  # while it runs
        self.ending: Callable[[], ToolEnded] | None = None

    @property
    def ended(self) -> ToolEnded | None:
        return self.ending() if self.ending else None

    @property
    def diff(self) -> str:
        has_failed = (ended := self.ended) and ended.failure
        return self._diff() if self._diff and not has_failed else ""

    def heading(self, mark: str, width: int) -> Text:
        style = "primary"
        if ended := self.ended:
            style = "bad" if ended.failure else "good"
        subject = drawing.plain(one_line(self.subject, 300))
        left = Text.assemble((f"{mark} ", style), drawing.plain(self.tool, "bold"), " ", subject)
        return spread(left, self._outcome(width // 2), width)

    def details(self) -> list[Block]:
        text = ended.text if (ended := self.ended) else self.output
        call = text_blocks(f"{self.tool} {self.subject}", partial(drawing.plain, style="bold"))
        return call + (diff_blocks(self.diff) if self.diff else text_blocks(text))

    def draw(self, width: int) -> RenderableType:
        heading, ended = self.heading(self.arrow, width), self.ended
        if ended and ended.todos:
            return Group(heading, drawing.result(ended))
        if not self.is_open:
            live = "" if ended else "\n".join(self.output.rstrip().split("\n")[-_LIVE_LINES:])
            lines = drawing.plain(live, "muted")
            lines.no_wrap, lines.overflow = True, "ellipsis"
            return Group(heading, Padding.indent(lines, 2)) if live else heading
        parts: list[RenderableType] = []
        if len(self.subject) > width // 2 or "\n" in self.subject:  # the heading has cut it
            parts.append(drawing.plain(self.subject))
        if self.diff:
            parts.append(drawing.diff(self.diff, _MOST_LINES_OPENED))
        else:
            text = _first_lines(ended.text if ended else self.output, _MOST_LINES_OPENED)
            parts.append(drawing.plain(text, "muted"))
        return Group(heading, Padding.indent(Group(*parts), 2))

    def _outcome(self, most: int) -> Text:
        if (ended := self.ended) is None:
            return Text("running", "muted")
        if ended.failure:
            return drawing.plain(one_line(gist_of_failure(ended).strip("[]"), most), "bad")
        if self.diff:
            return drawing.tally(*tally(self.diff))
        lines = ended.text.count("\n") + (ended.tool != "bash")
        took = f" · {ended.seconds:.1f} s" if ended.seconds >= 1 else ""
        return Text((counted(lines, "line") if lines > 1 else "done") + took, "muted")


def text_blocks(text: str, draw: Callable[[str], RenderableType] = drawing.plain) -> list[Block]:
    """Of any length, since each part is drawn only when it comes into sight."""
    lines, most = text.removesuffix("\n").split("\n"), _LINES_IN_A_BLOCK
    parts = ("\n".join(lines[start : start + most]) for start in range(0, len(lines), most))
    return [Block(partial(draw, part), has_gap=False) for part in parts]


def diff_blocks(diff: str) -> list[Block]:
    return text_blocks(diff, drawing.diff)


def _first_lines(text: str, most: int) -> str:
    lines = text[: most * 300].split("\n")[:most]
    shown = "\n".join(lines)
    if shown == text:
        return text
    rest = text.count("\n") + 1 - len(lines)
    return f"{shown}\n… {counted(rest, 'more line') if rest else ''}"
