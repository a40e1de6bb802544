"""A session's messages: an append-only tree in which each entry names its parent."""

from dataclasses import dataclass
from typing import Annotated

from langgraph.store.base import PutOp
from pydantic import Discriminator

from ..core.messages import FileChange, Message, Restored, Result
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
        entry = self._add(parent, message)
        await self._shelf.put(str(entry.id), entry, *also)
        return entry.id

    def staged(self, message: Message) -> PutOp:
        """An entry on no path, for another log's write to carry."""
        entry = self._add(ROOT, message)
        return self._shelf.write(str(entry.id), entry)

    async def extend(self, parent: int, messages: list[Message], *also: PutOp) -> list[int]:
        """Each the child of the one before."""
        entries: list[Entry] = []
        for message in messages:
            entries.append(self._add(parent, message))
            parent = entries[-1].id
        await self._shelf.put_many({str(entry.id): entry for entry in entries}, *also)
        return [entry.id for entry in entries]

    def path(self, head: int, after: int = ROOT) -> list[Entry]:
        """The entries that lead to `head`, oldest first, leaving out `after` and all before it."""
        entries: list[Entry] = []
        while head > after:
            entries.append(self._entries[head])
            head = entries[-1].parent
        return entries[::-1]

    def since(self, first: int) -> list[Entry]:
        """Every entry from `first` on, whichever branch it is on."""
        return self.between(first - 1, self.newest)

    def between(self, after: int, last: int) -> list[Entry]:
        return [self._entries[id] for id in range(after + 1, last + 1) if id in self._entries]

    def _add(self, parent: int, message: Message) -> Entry:
        self.newest += 1
        entry = self._entries[self.newest] = Entry(self.newest, parent, message)
        return entry


def changes_in(entries: list[Entry]) -> list[FileChange]:
    messages = (entry.message for entry in entries)
    return [change for m in messages if isinstance(m, Result | Restored) for change in m.changes]
