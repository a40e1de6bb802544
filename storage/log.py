"""A session's messages: an append-only tree in which each entry names its parent."""

from dataclasses import dataclass
from typing import Annotated

from langgraph.store.base import PutOp
from pydantic import Discriminator

from ..core.messages import FileChange, Message, Result
from .shelf import Shelf

ROOT = 0


@dataclass(frozen=True)
class Entry:
    id: int  # counts up from 1, so a child's is greater than its parent's
    parent: int
    message: Annotated[Message, Discriminator("kind")]


class MessageLog:
    """Held in memory by the session's one writer, which is why a counter can name the entries."""

    def __init__(self, shelf: Shelf[Entry]) -> None:
        self._shelf = shelf
        self._entries: dict[int, Entry] = {}
        self.newest = ROOT

    async def load(self) -> None:
        self._entries = {entry.id: entry for entry in await self._shelf.all()}
        self.newest = max(self._entries, default=ROOT)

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

    def all_changes(self) -> list[FileChange]:
        results = (e.message for e in self._entries.values() if isinstance(e.message, Result))
        return [change for result in results for change in result.changes]
