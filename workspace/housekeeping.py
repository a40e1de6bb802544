"""Deleting sessions, and freeing what none of them needs. Nothing here happens unasked."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ..core.briefs import root_of
from ..core.errors import SessionInUse, UsageError
from ..core.home import folder_of_project
from ..storage.journal import Journal, erase
from ..storage.log import changes_in
from ..storage.sessions import SessionIndex, SessionRecord
from .job import Job
from .snapshots.tracker import VAULT_NAME
from .snapshots.vault import Vault
from .snapshots.versions import digest_in

_STOP_SECONDS = 5


@dataclass(frozen=True)
class Pruned:
    deleted: list[str]
    freed_bytes: int


async def delete_session(index: SessionIndex, session_id: str) -> None:
    if (root := root_of(session_id)) != session_id:
        raise UsageError(f"{session_id} is a sub-agent. It goes when you delete {root}.")
    async with index.writing(session_id):
        folder = index.folder(session_id)
        jobs = [Job(folder.jobs, status.stem) for status in folder.jobs.glob("*.status")]
        for job in filter(Job.is_alive, jobs):
            job.ask_to_stop()
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                while any(map(Job.is_alive, jobs)):
                    await asyncio.sleep(0.05)
        await erase(index, session_id)
        folder.remove()


async def prune(index: SessionIndex, older_than_days: float | None, *, dry_run: bool) -> Pruned:
    """Spares a session that is open, or that waits for an answer."""
    size = _size_of(index.home)
    old = [] if older_than_days is None else await _older_than(index, older_than_days)
    deleted = []
    for record in old:
        if record.status != "needs_approval" and not await index.is_in_use(record.id):
            deleted.append(record.id)
            if not dry_run:
                await delete_session(index, record.id)
    if not dry_run:
        await _prune_vaults(index)
        await index.database.run(index.database.reclaim_space)
    return Pruned(deleted, max(size - _size_of(index.home), 0))


async def _older_than(index: SessionIndex, days: float) -> list[SessionRecord]:
    age = timedelta(days=min(days, 10**6))  # a timedelta can be only so long
    return [record for record in await index.all() if datetime.now(UTC) - record.updated > age]


async def _prune_vaults(index: SessionIndex) -> None:
    records = await index.all()
    needed_elsewhere = _projects_of_other_databases(index, records)
    users: defaultdict[Path, list[SessionRecord]] = defaultdict(list)  # by the project's folder
    for record in records:
        users[folder_of_project(index.home, Path(record.workspace))].append(record)
    for vault in index.home.glob(f"projects/*/{VAULT_NAME}"):
        if vault.parent not in needed_elsewhere:
            with suppress(SessionInUse):
                await _prune_vault(index, vault, users[vault.parent])


def _projects_of_other_databases(index: SessionIndex, records: list[SessionRecord]) -> set[Path]:
    """One PITON_HOME can serve both SQLite and PostgreSQL."""
    known = {record.id for record in records}
    others = [
        index.folder(path.name) for path in index.home.glob("sessions/*") if path.name not in known
    ]
    roots = [Path(f.workspace_note.read_text("utf-8")) for f in others if f.workspace_note.exists()]
    return {folder_of_project(index.home, root) for root in roots}


async def _prune_vault(index: SessionIndex, path: Path, users: list[SessionRecord]) -> None:
    needed: set[str] = set()
    async with AsyncExitStack() as locks:
        for record in users:
            await locks.enter_async_context(index.locked(record.id))
            journal = Journal(index, record)
            executions = await journal.executions.all()
            if await journal.restoring.get("now") or any(e.entry is None for e in executions):
                return  # what was interrupted still needs its snapshot
            await journal.log.load()
            for change in changes_in(journal.log.since(0)):
                needed.update(map(digest_in, filter(None, (change.before, change.after))))
        with closing(Vault(path)) as vault:
            vault.keep_only(needed)


def _size_of(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            total += path.lstat().st_size
    return total
