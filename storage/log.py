"""A session's messages: an append-only tree in which each entry names its parent."""

from dataclasses import dataclass
from typing import Annotated, Self

from langgraph.store.base import BaseStore, PutOp
from pydantic import Discriminator

from ..core.messages import Message
from .shelf import Shelf

ROOT = 0


@dataclass(frozen=True)
class Entry:
    id: int  # counts up from 1, so a child's is greater than its parent's
    parent: int
    message: Annotated[Message, Discriminator("kind")]


class MessageLog:
    """Held in memory by the session's one writer, which is why a counter can name the entries."""

    def __init__(self, shelf: Shelf[Entry], entries: list[Entry]) -> None:
        self._shelf = shelf
        self._entries = {entry.id: entry for entry in entries}
        self.newest = max(self._entries, default=ROOT)

    @classmethod
    async def load(cls, store: BaseStore, session: str) -> Self:
        shelf = Shelf(store, ("log", session), Entry)
        return cls(shelf, await shelf.all())

    def __getitem__(self, entry_id: int) -> Entry:
        return self._entries[entry_id]

    async def append(self, parent: int, message: Message, *also: PutOp) -> int:
        self.newest += 1
        entry = self._entries[self.newest] = Entry(self.newest, parent, message)
        await self._shelf.put(str(entry.id), entry, *also)
        return entry.id

    def path(self, head: int, after: int = ROOT) -> list[Entry]:
        """The entries that lead to `head`, oldest first, leaving out `after` and all before it."""
        entries: list[Entry] = []
        while head > after:
            entries.append(self._entries[head])
            head = entries[-1].parent
        return entries[::-1]

    def since(self, first: int) -> list[Entry]:
        """Every entry from `first` on, whichever branch it is on."""
        return [entry for entry in self._entries.values() if entry.id >= first]
