from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from ....core.errors import PitonError
from ..blocks import text_blocks
from ..dialogs.reader import Reader
from ..rows import Rows
from ..viewer import Block, Viewer

if TYPE_CHECKING:
    from ..chat import ScreenChat


class Tab(Vertical):
    """A list, and under it the details of the row at the cursor. Enter enlarges them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+u", "page(-0.5)"),
        Binding("ctrl+d", "page(0.5)"),
    ]
    title = ""
    when_empty = ""
    follows = False  # the cursor stays on the newest row

    def __init__(self, chat: "ScreenChat") -> None:
        super().__init__()
        self.chat, self.rows, self.viewer = chat, Rows(), Viewer()
        self.count = 0

    @property
    def is_present(self) -> bool:
        return True

    async def recount(self) -> int:
        """Called for every tab, so it is cheap."""
        raise NotImplementedError

    async def load(self) -> int:
        """Called only for the tab in sight. Gives the number of rows."""
        return self.count

    def row(self, index: int) -> Text:
        raise NotImplementedError

    async def details(self, index: int) -> list[Block]:
        return []

    def compose(self) -> Iterator[Widget]:
        yield self.rows
        yield self.viewer

    async def update(self) -> None:
        rows, count = self.rows, await self.load()
        is_following = self.follows and rows.index >= rows.count - 1
        rows.show(count, self.row, count if is_following else rows.index)
        await self._show_details()

    def on_rows_moved(self) -> None:
        self.run_worker(self._show_details, exclusive=True)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        if self.viewer.blocks:
            self.chat.start(Reader(self.title, self.viewer.blocks).ask(self.app))

    def action_page(self, pages: float) -> None:
        self.viewer.page(pages)

    async def _show_details(self) -> None:
        try:
            empty = text_blocks(self.when_empty, lambda text: Text(text, "muted"))
            self.viewer.replace(await self.details(self.rows.index) if self.rows.count else empty)
        except PitonError as error:
            self.viewer.replace(text_blocks(str(error)))
