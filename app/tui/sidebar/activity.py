from rich.text import Text

from ..blocks import Card
from ..viewer import Block
from .tab import Tab


class ActivityTab(Tab):
    title = "Activity"
    when_empty = "Each call shows here."
    follows = True
    _cards: tuple[Card, ...] = ()

    async def recount(self) -> int:
        return len(self.chat.conversation.cards)

    async def load(self) -> int:
        self._cards = tuple(self.chat.conversation.cards)
        return len(self._cards)

    def row(self, index: int) -> Text:
        return self._cards[index].heading("●", self.rows.size.width - 1)

    async def details(self, index: int) -> list[Block]:
        return self._cards[index].details()
