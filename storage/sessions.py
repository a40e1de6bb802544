"""The index of sessions, and what each keeps outside its checkpoints."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from langgraph.store.base import BaseStore, PutOp

from ..core.briefs import Attempt, root_of
from ..core.data import Json
from ..core.errors import SessionInUse, UsageError
from ..core.events import Question, Status
from ..core.messages import Pin, Usage
from ..core.text import one_line, storable
from .answers import Answers
from .database import Database
from .folder import SessionFolder
from .shelf import Shelf

_ID_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that is mistaken for another
_LOCK_PATIENCE = 0.3  # seconds: a listing holds a lock for an instant, and so does a dying writer


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Site:
    """How to know the workspace again, and to tell it from another checkout."""

    installation: str = ""  # of the PITON_HOME that last ran the session; empty after an import
    landmarks: dict[str, int] = field(default_factory=dict)  # inodes, which survive a move
    base_commit: str | None = None  # what the agent's changes are to be applied to
    last_commit: str | None = None  # where HEAD was when Piton last stopped


@dataclass
class SessionRecord:
    """Never rewound: going back must not restore a wider mode or forget what was spent."""

    id: str
    workspace: str
    directory: str  # where Piton was started
    site: Site = field(default_factory=Site)
    name: str = ""
    surroundings: str = ""  # as the model was first told them; kept, so the prompt never varies
    memory_index: str | None = None  # kept for the same reason; None until it has been read
    pins: list[Pin] = field(default_factory=list)
    skills: dict[str, bool] = field(default_factory=dict)  # that the user has turned on or off
    attached: list[str] = field(default_factory=list)  # files and folders that may be read
    mcp_offered: Json | None = None  # as the first request had them, so that it never varies
    has_had_notes: bool = False  # such as a pin; until then the history need not be searched
    team: str = ""  # that takes its messages
    root: str = ""  # the session, if this is one of its sub-agents
    attempt: Attempt | None = None  # if this is a sub-agent
    status: Status | Literal["running", "interrupted"] = "done"
    settings: Json = field(default_factory=dict)  # those that come back on resume
    pending: tuple[Question, ...] = ()
    usage: Usage = field(default_factory=Usage)
    spent: float = 0  # dollars, on the calls whose price is known
    calls: int = 0
    jobs: dict[str, str] = field(default_factory=dict)  # each background job's id and command
    created: datetime = field(default_factory=_now)
    updated: datetime = field(default_factory=_now)

    def new_execution_id(self) -> str:
        self.calls += 1
        return f"{self.id}-{self.calls}"

    def add_pin(self, pin: Pin) -> None:
        self.pins = list(dict.fromkeys([*self.pins, pin]))

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self.spent += usage.cost or 0

    def rename(self, name: str) -> None:
        if not name.strip():
            raise UsageError("The name is empty. Give one.")
        self.name = one_line(storable(name), 60)


class SessionIndex:
    def __init__(self, database: Database, home: Path) -> None:
        self.database, self.home = database, home
        self._shelf = Shelf(database.store, ("sessions",), SessionRecord)

    def use_store(self, store: BaseStore) -> None:
        """A LangGraph server's. The locks and the sub-agents' checkpoints stay in the database."""
        self.database.store = store
        self._shelf = Shelf(store, ("sessions",), SessionRecord)

    async def unused_id(self, preferred: str | None = None) -> str:
        session_id = preferred
        while session_id is None or await self._shelf.get(session_id):
            session_id = "".join(secrets.choice(_ID_CHARACTERS) for _ in range(6))
        return session_id

    def write(self, record: SessionRecord) -> PutOp:
        record.updated = _now()
        return self._shelf.write(record.id, record)

    async def all(self, workspace: Path | None = None) -> list[SessionRecord]:
        """Newest first."""
        equal_to = {"workspace": str(workspace)} if workspace else {}
        stored = await self._shelf.all(**equal_to)
        records = [await self._as_it_is(record) for record in stored if not record.root]
        return sorted(records, key=lambda record: record.updated, reverse=True)

    async def agents_of(self, session_id: str) -> list[SessionRecord]:
        return sorted(await self._shelf.all(root=session_id), key=lambda record: record.created)

    async def get(self, session_id: str) -> SessionRecord | None:
        record = await self._shelf.get(storable(session_id))
        return record and await self._as_it_is(record)

    async def find(self, reference: str) -> SessionRecord:
        """By id, by the start of one, or by name."""
        wanted = reference.strip().casefold()
        if exact := await self.get(wanted):
            return exact
        matches = [
            record
            for record in await self.all()
            if wanted and (record.id.startswith(wanted) or record.name.casefold() == wanted)
        ]
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = ", ".join(record.id for record in matches[:8])
            raise UsageError(f"{reference!r} matches several sessions ({ids}). Give a whole id.")
        raise UsageError(f"No session matches {reference!r}. `piton sessions --all` lists them.")

    async def pending(self) -> list[Question]:
        """The unanswered questions of all sessions, oldest first."""
        asking = await self._shelf.all(status="needs_approval")
        asking += await self._shelf.all(status="running")  # a sub-agent asks while its siblings run
        questions: list[Question] = []
        for record in sorted(asking, key=lambda record: record.updated):
            if not record.root:
                questions += await Answers(self.database, record.id).unanswered(record.pending)
        return questions

    async def rename(self, reference: str, name: str) -> SessionRecord:
        async with self.writing((await self.find(reference)).id) as record:
            record.rename(name)
            await self._shelf.put(record.id, record)
        return record

    @asynccontextmanager
    async def locked(self, session_id: str) -> AsyncIterator[None]:
        """Be the session's one writer, for as long as this block lasts."""
        if not await self.database.lock(_lock_of(session_id), _LOCK_PATIENCE):
            raise SessionInUse(
                f"Session {session_id} is in use by another Piton. Close that one first."
            )
        try:
            yield
        finally:
            await self.database.unlock(_lock_of(session_id))

    @asynccontextmanager
    async def writing(self, session_id: str) -> AsyncIterator[SessionRecord]:
        """Lock the session, and give its record as read under that lock."""
        async with self.locked(session_id):
            if (record := await self._shelf.get(session_id)) is None:
                raise UsageError(f"Session {session_id} has just been deleted.")
            if record.status == "running":  # its writer has died, or we would not have the lock
                record.status = "interrupted"
            yield record

    async def is_in_use(self, session_id: str) -> bool:
        return await self.database.run(self.database.locks.is_locked, _lock_of(session_id))

    def folder(self, session_id: str) -> SessionFolder:
        return SessionFolder(self.home / "sessions" / root_of(session_id))

    async def _as_it_is(self, record: SessionRecord) -> SessionRecord:
        if record.status == "running" and not await self.is_in_use(record.id):
            record.status = "interrupted"
        return record


def _lock_of(session_id: str) -> str:
    """A session and its sub-agents share one."""
    return f"session-{root_of(session_id)}"
