"""All that is stored about one session."""

from dataclasses import dataclass

from langgraph.store.base import PutOp

from ..core.data import Json
from ..core.messages import FileChange, Preamble
from ..core.spool import Spool
from .answers import Answers
from .carried import Carried
from .ledger import Execution, Ledger
from .log import MessageLog, Row
from .mail import Letter
from .sessions import SessionIndex, SessionRecord
from .shelf import Shelf


@dataclass(frozen=True)
class Sent:
    """The user's newest message, kept in case the run dies before its first checkpoint."""

    text: str
    after: str | None  # the checkpoint that was newest then
    attached: tuple[int, ...] = ()


@dataclass(frozen=True)
class Restoring:
    """File changes under way, and the checkpoint to follow. A kill leaves this to finish."""

    changes: list[FileChange]
    update: Json | None = None
    next: str | None = None


class Journal:
    """Anyone may read one. Only the holder of the session's lock may write."""

    def __init__(self, index: SessionIndex, record: SessionRecord) -> None:
        self.index = index
        self.record = record
        self.folder = index.folder(record.id)
        store = index.database.store
        self.entries = Shelf(store, ("log", record.id), Row)
        self.executions = Shelf(store, ("ledger", record.id), Execution)
        self.preambles = Shelf(store, ("preambles", record.id), Preamble)
        self.carried = Shelf(store, ("files", record.id), Carried)
        self.sent = Shelf(store, ("sent", record.id), Sent)
        self.restoring = Shelf(store, ("restoring", record.id), Restoring)
        self.answers = Answers(index.database, record.root or record.id)
        self.mail = Shelf(store, ("mail", record.id), Letter)
        self.log = MessageLog(self.entries, Spool(index.home))
        self.ledger = Ledger(self.executions, self.log)

    @property
    def has_begun(self) -> bool:
        """Its first message names it."""
        return bool(self.record.name)

    async def save(self, *also: PutOp) -> None:
        await self.index.database.store.abatch([self.record_write(), *also])

    async def save_if_begun(self) -> None:
        if self.has_begun:
            await self.save()

    def record_write(self) -> PutOp:
        """For another write to carry, in the same transaction."""
        return self.index.write(self.record)


async def erase(index: SessionIndex, session_id: str) -> None:
    """From the database. The record goes first, so that a half-erased session is never listed."""
    await index.database.store.adelete(("sessions",), session_id)
    for agent in await index.agents_of(session_id):
        await erase(index, agent.id)
    await index.database.checkpointer.adelete_thread(session_id)
    journal = Journal(index, SessionRecord(session_id, workspace="", directory=""))
    for shelf in (
        journal.entries,
        journal.executions,
        journal.preambles,
        journal.carried,
        journal.sent,
        journal.restoring,
        journal.mail,
        journal.answers.shelf,
    ):
        await shelf.clear()
