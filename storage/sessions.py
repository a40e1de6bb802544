"""The index of sessions, and what each keeps outside its checkpoints."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from langgraph.store.base import BaseStore, PutOp

from ..core.errors import StorageError, UsageError
from ..core.events import Question, Status
from ..core.messages import Json, Usage
from .folder import SessionFolder
from .shelf import Shelf

_ID_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that is mistaken for another


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass
class SessionRecord:
    """Never rewound: going back must not restore a wider mode or forget what was spent."""

    id: str
    workspace: str
    directory: str  # where Piton was started
    name: str = ""
    surroundings: str = ""  # as the model was first told them; kept, so the prompt never varies
    status: Status | Literal["running", "interrupted"] = "done"
    settings: Json = field(default_factory=dict)  # those that come back on resume
    pending: tuple[Question, ...] = ()
    usage: Usage = field(default_factory=Usage)
    calls: int = 0
    jobs: dict[str, str] = field(default_factory=dict)  # each background job's id and command
    created: datetime = field(default_factory=_now)
    updated: datetime = field(default_factory=_now)

    def new_execution_id(self) -> str:
        self.calls += 1
        return f"{self.id}-{self.calls}"


class SessionIndex:
    def __init__(self, store: BaseStore, home: Path) -> None:
        self._shelf = Shelf(store, ("sessions",), SessionRecord)
        self.store, self._home = store, home

    async def new(self, workspace: Path, directory: Path) -> SessionRecord:
        """Not stored until it is saved, so a session in which nothing was said leaves no trace."""
        while True:
            session_id = "".join(secrets.choice(_ID_CHARACTERS) for _ in range(6))
            if await self._shelf.get(session_id) is None:
                return SessionRecord(session_id, str(workspace), str(directory))

    def write(self, record: SessionRecord) -> PutOp:
        record.updated = _now()
        return self._shelf.write(record.id, record)

    async def list(self, workspace: Path | None = None) -> list[SessionRecord]:
        """Newest first."""
        records = await self._shelf.all(**({"workspace": str(workspace)} if workspace else {}))
        for record in records:
            if record.status == "running" and not self.folder(record.id).lock.is_taken():
                record.status = "interrupted"
        return sorted(records, key=lambda record: record.updated, reverse=True)

    async def latest(self, workspace: Path) -> SessionRecord:
        if records := await self.list(workspace):
            return records[0]
        raise UsageError(
            f"No session to continue in {workspace}. `piton sessions --all` lists the others."
        )

    async def find(self, reference: str) -> SessionRecord:
        """By id, by the start of one, or by name."""
        wanted = reference.strip().casefold()
        if exact := await self._shelf.get(wanted):
            return exact
        matches = [
            record
            for record in await self.list()
            if wanted and (record.id.startswith(wanted) or record.name.casefold() == wanted)
        ]
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = ", ".join(record.id for record in matches[:8])
            raise UsageError(f"{reference!r} matches several sessions ({ids}). Give a whole id.")
        raise UsageError(f"No session matches {reference!r}. `piton sessions --all` lists them.")

    async def take(self, session_id: str) -> SessionFolder:
        """Become the session's one writer, until the folder is closed."""
        folder = self.folder(session_id)
        try:
            folder.create()
            if await folder.lock.acquire_soon():
                return folder
        except OSError as error:
            raise StorageError(f"Cannot write in {folder.path}: {error.strerror}.") from None
        raise UsageError(f"Session {session_id} is in use by another Piton. Close that one first.")

    def folder(self, session_id: str) -> SessionFolder:
        return SessionFolder(self._home / "sessions" / session_id)
