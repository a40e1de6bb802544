import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.containers import Vertical
from textual.widget import Widget

from ..line import Line
from .activity import ActivityTab
from .diff import DiffTab
from .files import FilesTab
from .plan import PlanTab
from .tab import Tab
from .timeline import TimelineTab

if TYPE_CHECKING:
    from ..chat import ScreenChat

_SECONDS_BETWEEN_UPDATES = 0.2


class Sidebar(Vertical):
    def __init__(self, chat: "ScreenChat") -> None:
        super().__init__()
        kinds = (PlanTab, ActivityTab, FilesTab, DiffTab, TimelineTab)
        self.tabs: dict[str, Tab] = {kind.title: kind(chat) for kind in kinds}
        self.current = self.tabs["Timeline"]
        self._labels = Line(self._labelled, id="tabs")
        self._is_stale = self._is_updating = False

    def compose(self) -> Iterator[Widget]:
        yield self._labels
        for tab in self.tabs.values():
            tab.display = tab is self.current
            yield tab

    def select(self, title: str) -> None:
        had_focus, self.current = self.has_focus_within, self.tabs[title]
        for tab in self.tabs.values():
            tab.display = tab is self.current
        if had_focus:
            self.screen.set_focus(self.current.rows)
        self.outdate()

    def select_next(self) -> None:
        titles = [tab.title for tab in self._present()]
        self.select(titles[(titles.index(self.current.title) + 1) % len(titles)])

    def outdate(self) -> None:
        """However often this is called, it reads the session a few times a second at most."""
        self._is_stale = True
        if self.display and not self._is_updating:
            self._is_updating = True
            self.current.chat.start(self._update(), is_quiet=True)

    def on_click(self, event: events.Click) -> None:
        if title := event.style.meta.get("tab"):
            self.select(title)

    async def _update(self) -> None:
        try:
            while self._is_stale:
                self._is_stale = False
                for tab in self.tabs.values():
                    tab.count = await tab.recount()
                if not self.current.is_present:
                    self.select("Timeline")
                await self.current.update()
                self._labels.refresh()
                await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)
        finally:
            self._is_updating = False

    def _present(self) -> list[Tab]:
        return [tab for tab in self.tabs.values() if tab.is_present or tab is self.current]

    def _labelled(self, width: int) -> Text:
        def label(tab: Tab, letters: int | None) -> Text:
            is_current = tab is self.current
            name = tab.title if is_current else tab.title[:letters]
            text = Text(name, "title" if is_current else "muted")
            text.stylize("underline" if is_current else "none")
            text.append(f" {tab.count}" if tab.count else "")
            text.apply_meta({"tab": tab.title})
            return text

        for gap, letters in (("  ", None), (" ", None), (" ", 3)):
            if len(row := Text(gap).join(label(tab, letters) for tab in self._present())) <= width:
                return row
        return Text(" ").join(label(tab, 1) for tab in self._present())
