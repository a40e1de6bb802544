"""All that is stored about one session, as its one writer holds it."""

from dataclasses import dataclass
from typing import Self

from langgraph.store.base import BaseStore, PutOp

from .answers import answers_of
from .folder import SessionFolder
from .ledger import Ledger
from .log import MessageLog
from .sessions import SessionIndex, SessionRecord
from .shelf import Shelf


@dataclass(frozen=True)
class Sent:
    """The user's newest message, kept in case the run dies before its first checkpoint."""

    text: str
    after: str | None  # the checkpoint that was newest then


class Journal:
    def __init__(
        self, index: SessionIndex, record: SessionRecord, folder: SessionFolder, log: MessageLog
    ) -> None:
        self.record, self.folder, self.log = record, folder, log
        self.store: BaseStore = index.store
        self.ledger = Ledger(self.store, record.id, log)
        self.answers = answers_of(self.store, record.id)
        self.sent = Shelf(self.store, ("sent", record.id), Sent)
        self._index = index

    @classmethod
    async def load(cls, index: SessionIndex, record: SessionRecord, folder: SessionFolder) -> Self:
        return cls(index, record, folder, await MessageLog.load(index.store, record.id))

    @property
    def has_begun(self) -> bool:
        """Its first message names it."""
        return bool(self.record.name)

    async def save(self, *also: PutOp) -> None:
        await self.store.abatch([self.record_write(), *also])

    async def save_if_begun(self) -> None:
        if self.has_begun:
            await self.save()

    def record_write(self) -> PutOp:
        """For another write to carry, in the same transaction."""
        return self._index.write(self.record)
