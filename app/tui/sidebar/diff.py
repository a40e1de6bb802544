import asyncio
from collections.abc import Iterator

from rich.text import Text
from textual.widget import Widget

from ....core.messages import FileChange
from ....core.text import counted
from ....workspace.diff import tally
from ... import drawing
from ..blocks import diff_blocks
from ..line import Line, spread
from ..viewer import Block
from .tab import Tab


class DiffTab(Tab):
    title = "Diff"
    _changes: tuple[FileChange, ...] = ()

    @property
    def is_present(self) -> bool:
        return self.count > 0

    def compose(self) -> Iterator[Widget]:
        self._tallies: dict[FileChange, tuple[int, int]] = {}
        self._totals = Line(self._summed)
        yield self._totals
        yield from super().compose()

    async def recount(self) -> int:
        return len(self.chat.session.changes())

    async def load(self) -> int:
        changes = tuple(sorted(self.chat.session.changes(), key=lambda change: change.path))
        diff_of, known = self.chat.session.timeline.diff_of, self._tallies
        self._tallies = await asyncio.to_thread(
            lambda: {change: known.get(change) or tally(diff_of(change)) for change in changes}
        )
        self._changes = changes
        self._totals.refresh()
        return len(changes)

    def row(self, index: int) -> Text:
        change = self._changes[index]
        name = drawing.plain(change.path.replace("\n", " "))
        return spread(name, drawing.tally(*self._tallies[change]), self.rows.size.width - 1)

    async def details(self, index: int) -> list[Block]:
        diff_of = self.chat.session.timeline.diff_of
        return diff_blocks(await asyncio.to_thread(diff_of, self._changes[index]))

    def _summed(self, width: int) -> Text:
        added, removed = (sum(each[side] for each in self._tallies.values()) for side in (0, 1))
        files = Text(f" {counted(len(self._changes), 'file')} changed", "muted")
        return spread(files, drawing.tally(added, removed), width)
