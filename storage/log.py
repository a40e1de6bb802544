"""A session's messages: an append-only tree in which each entry names its parent."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Annotated

from langgraph.store.base import PutOp
from pydantic import Discriminator

from ..core.messages import FileChange, Message, Reply, Restored, Result, Summary, Usage
from ..core.spool import Spool
from .shelf import Shelf

ROOT = 0
_SUMMED_AT_ONCE = 100  # entries


@dataclass(frozen=True)
class Row:
    """An entry as it is stored."""

    id: int  # counts up from 1, so a child's is greater than its parent's
    parent: int
    message: Annotated[Message, Discriminator("kind")]


class Entry:
    """Its message may be in the spool. What is looked for at every step is always at hand."""

    __slots__ = ("_source", "changes", "id", "kind", "memo", "parent", "pin")

    def __init__(self, row: Row) -> None:
        self.id, self.parent, message = row.id, row.parent, row.message
        self.kind = message.kind
        self.changes = message.changes if isinstance(message, Result | Restored) else ()
        self.pin = message.pin if isinstance(message, Result) else None
        self.memo: object = None  # what the view has worked out from it
        self._source: Message | Callable[[], Message] = message

    @property
    def message(self) -> Message:
        source = self._source
        return source() if callable(source) else source

    def hold(self) -> None:
        self._source = self.message

    def put_away(self, spool: Spool) -> None:
        if not callable(self._source):
            self._source = spool.put(self._source)


class MessageLog:
    """Known in full to the session's one writer, which is why a counter can name the entries."""

    def __init__(self, shelf: Shelf[Row], spool: Spool) -> None:
        self._shelf, self._spool = shelf, spool
        self._entries: dict[int, Entry] = {}
        self._in_use: set[Entry] = set()
        self._totals = [Usage()]  # of the first 0 entries, the first 100, and so on
        self.newest = ROOT

    async def load(self) -> None:
        self._entries = {row.id: Entry(row) for row in await self._shelf.all()}
        self._in_use = set(self._entries.values())
        self.newest = max(self._entries, default=ROOT)

    def hold_only(self, in_view: list[Entry], masked: Container[int]) -> None:
        """Keep in memory what the model is sent, and put the rest in the spool."""
        for entry in self._in_use.difference(in_view):
            entry.put_away(self._spool)
            entry.memo = None
        for entry in in_view:
            if entry.id in masked:
                entry.put_away(self._spool)
            else:
                entry.hold()
        self._in_use = set(in_view)

    def __getitem__(self, entry_id: int) -> Entry:
        return self._entries[entry_id]

    async def append(self, parent: int, message: Message, *also: PutOp) -> int:
        row = self._add(parent, message)
        await self._shelf.put(str(row.id), row, *also)
        return row.id

    def staged(self, message: Message) -> PutOp:
        """An entry on no path, for another log's write to carry."""
        row = self._add(ROOT, message)
        return self._shelf.write(str(row.id), row)

    async def extend(self, parent: int, messages: list[Message], *also: PutOp) -> list[int]:
        """Each the child of the one before."""
        rows: list[Row] = []
        for message in messages:
            rows.append(self._add(parent, message))
            parent = rows[-1].id
        await self._shelf.put_many({str(row.id): row for row in rows}, *also)
        return [row.id for row in rows]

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

    def usage_up_to(self, last: int) -> Usage:
        """On any branch. The full screen asks several times a second."""
        whole, rest = divmod(last, _SUMMED_AT_ONCE)
        for done in range(len(self._totals) - 1, whole):
            entries = self.between(done * _SUMMED_AT_ONCE, (done + 1) * _SUMMED_AT_ONCE)
            self._totals.append(self._totals[-1] + usage_in(entries))
        return self._totals[whole] + usage_in(self.between(last - rest, last))

    def _add(self, parent: int, message: Message) -> Row:
        self.newest += 1
        row = Row(self.newest, parent, message)
        self._entries[row.id] = Entry(row)
        self._in_use.add(self._entries[row.id])
        return row


def changes_in(entries: list[Entry]) -> list[FileChange]:
    return [change for entry in entries for change in entry.changes]


def usage_in(entries: list[Entry]) -> Usage:
    messages = (entry.message for entry in entries)
    return sum((m.usage for m in messages if isinstance(m, Reply | Summary | Result)), Usage())
