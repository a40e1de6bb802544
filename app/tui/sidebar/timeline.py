"""The debugger's face: the graph with the live node lit, and every checkpoint."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple, Self

from rich.text import Text
from textual.binding import BindingType
from textual.widget import Widget

from ....core.breakpoints import OWN_NODES
from ....core.spool import Spool
from ....core.text import one_line
from ....graph.debugger.point import Point
from ....nodes.added import AddedNode, added_nodes
from ... import debugging, drawing
from ..blocks import diff_blocks, text_blocks
from ..line import Line
from ..viewer import Block
from .tab import Tab

_VIEWS = ("state", "prompt", "diff")
_KEYS = ("step", "continue", "break", "amend", "rewind", "fork")
_LOOP = ("plan", "llm", "approve", "execute")


class _Row(NamedTuple):
    """Without the state, since a long session has thousands."""

    number: int
    name: str
    next: str | None
    summary: str
    is_by_hand: bool
    is_message: bool
    files: int

    @classmethod
    def of(cls, point: Point) -> Self:
        summary, state = one_line(point.summary, 100), point.state
        return cls(
            point.number,
            point.name,
            point.next,
            summary,
            point.is_by_hand,
            bool(state.message),
            state.files,
        )


class TimelineTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        *((name[0], f"run('{name}')") for name in _KEYS),
        ("n", "run('next')"),
        ("left", "view(-1)"),
        ("right,tab", "view(1)"),
    ]
    title = "Timeline"
    when_empty = "Each move is a checkpoint, and shows here."
    follows = True
    _points: tuple[Callable[[], _Row], ...] = ()
    _session = ""  # whose they are
    _view = 0

    def compose(self) -> Iterator[Widget]:
        yield from (
            Line(self._loop),
            Line(self._way_back),
            *(Line(partial(self._added, added)) for added in added_nodes()),
            self.rows,
            Line(self._views, id="views"),
        )
        yield from (self.viewer, Line(self._keys))

    async def recount(self) -> int:
        newest = await self.chat.session.timeline.latest(1)
        return newest[0].number if newest else 0

    async def load(self) -> int:
        session = self.chat.session
        if self._session != session.id:
            known, self._spool = (), Spool(self.chat.agent.index.home)
        else:
            known = self._points
        last = known[-1]().number if known else -1
        newest = await session.timeline.latest(self.count - last + 8)
        rows = (_Row.of(point) for point in newest if point.number > last)
        self._points, self._session = (*known, *map(self._spool.put, rows)), session.id
        self.query(Line).refresh()
        return len(self._points)

    def row(self, index: int) -> Text:
        point = self._points[index]()
        is_marked = point.next in self.chat.session.debugger.breakpoints
        return Text.assemble(
            ("●" if is_marked else " ", "bad"),
            (f"{point.name:<6}", "muted"),
            (f"{point.next or 'end':<7} ", "accent" if point.is_by_hand else "primary"),
            drawing.plain(point.summary, "bold" if point.is_message else ""),
        )

    async def details(self, index: int) -> list[Block]:
        timeline, point = self.chat.session.timeline, self._points[index]()
        if _VIEWS[self._view] == "diff":
            diff = await asyncio.to_thread(timeline.diff_up_to, point.files)
            return diff_blocks(diff) if diff else text_blocks("No file had changed by then.")
        if _VIEWS[self._view] == "prompt":
            return text_blocks((await debugging.prompt(timeline, point.name))[1])
        return [
            Block(
                drawing.table(debugging.state_rows(await timeline.inspect(point.name))),
                has_gap=False,
            )
        ]

    def action_view(self, step: int) -> None:
        self._view = (self._view + step) % len(_VIEWS)
        self.query(Line).refresh()
        self.on_rows_moved()

    def action_run(self, name: str) -> None:
        if not self._points:
            return
        point = self._points[self.rows.index]()
        if name == "break":
            is_set = point.next in self.chat.session.debugger.breakpoints
            node = point.next or "llm"
            name += f" clear {node}" if is_set else f" {node}"
        elif name in ("rewind", "fork"):
            name += f" {point.name}"
        else:
            self.rows.action_move(self.rows.count)
        self.chat.run_line(f"/{name}")

    def _node(self, node: str) -> Text:
        live = self.chat.status.node or (self._points[-1]().next if self._points else None)
        style = "primary" if node == live else ""
        if node in self.chat.session.debugger.breakpoints:
            style = "bad"
        drawn = Text(f" {node} ", style)
        drawn.stylize("bold reverse" if node == live else "none")
        return drawn

    def _loop(self, width: int) -> Text:
        return Text.assemble(
            ("╭▸", "muted"), Text("▸", "muted").join(map(self._node, _LOOP)), ("─╮", "muted")
        )

    def _way_back(self, width: int) -> Text:
        aside = Text("─", "muted").join(self._node(node) for node in OWN_NODES if node not in _LOOP)
        dashes = self._loop(width).cell_len - aside.cell_len - 4
        return Text.assemble(("╰──", "muted"), aside, ("─" * dashes + "╯", "muted"))

    def _added(self, added: AddedNode, width: int) -> Text:
        before, after = Text(f"   {added.source} ▸", "muted"), Text(f"▸ {added.target}", "muted")
        return Text.assemble(before, self._node(added.name), after)

    def _views(self, width: int) -> Text:
        names = (Text(name, "title" if name == _VIEWS[self._view] else "muted") for name in _VIEWS)
        return Text.assemble(("◂ ", "muted"), Text("  ").join(names), (" ▸", "muted"))

    def _keys(self, width: int) -> Text:
        return Text(" ").join(Text.assemble((key[0], "title"), (key[1:], "muted")) for key in _KEYS)
