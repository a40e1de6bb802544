"""`piton sessions` and `piton pending`. They open the store, and never the graph."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path

from ..core.data import Json
from ..core.errors import UsageError
from ..core.events import question_as_json
from ..core.text import counted, decode, printable
from .request import Printed
from .startup import importing_engine

with importing_engine():
    from ..storage.opening import open_index
    from ..storage.sessions import SessionIndex, SessionRecord
    from ..workspace.places import existing_folder, workspace_root


def run(work: Callable[[SessionIndex], Awaitable[Printed]], *, as_json: bool) -> None:
    async def with_index() -> Printed:
        async with open_index() as index:
            return await work(index)

    data, text = asyncio.run(with_index())
    if as_json or text:
        print(json.dumps(data) if as_json else printable(text))


async def listing(index: SessionIndex, cwd: Path | None, *, everywhere: bool) -> Printed:
    records = await index.all(None if everywhere else workspace_root(existing_folder(cwd)))
    rows = ["  ".join(row_of(r)) + (f"  ({r.workspace})" if everywhere else "") for r in records]
    none = "No sessions yet." if everywhere else "No sessions here. --all lists every workspace's."
    return list(map(_summary, records)), "\n".join(rows) or none


async def pending(index: SessionIndex) -> Printed:
    questions = await index.pending()
    texts = [f"{q.id}  {q.tool}: {q.reason}\n{q.preview.rstrip()}" for q in questions]
    return list(map(question_as_json, questions)), "\n\n".join(texts) or "Nothing is waiting."


async def show(index: SessionIndex, reference: str) -> Printed:
    from .transcript import conversation_of, markdown_of

    record = await index.find(reference)
    messages = await conversation_of(index, record)
    details = {
        "directory": record.directory,
        "created": record.created.isoformat(timespec="milliseconds"),
        "settings": record.settings,
        "usage": asdict(record.usage),
        "messages": list(map(asdict, messages)),
    }
    return _summary(record) | details, markdown_of(record, messages, lines_of_a_result=5)


async def rename(index: SessionIndex, reference: str, name: str) -> Printed:
    record = await index.rename(reference, name)
    return _summary(record), f"{record.id} is now called {record.name}"


async def delete(index: SessionIndex, references: list[str]) -> Printed:
    from ..workspace.housekeeping import delete_session

    records = [await index.find(reference) for reference in references]
    for record, reference in zip(records, references, strict=True):
        if reference.casefold() not in (record.id, record.name.casefold()):
            raise UsageError(f"To delete {record.id} ({record.name}), give its whole id.")
    ids = list(dict.fromkeys(record.id for record in records))
    for session_id in ids:
        await delete_session(index, session_id)
    return {"deleted": ids}, f"Deleted {', '.join(ids)}."


async def prune(index: SessionIndex, older_than: float | None, *, dry_run: bool) -> Printed:
    from ..workspace import housekeeping

    pruned = await housekeeping.prune(index, older_than, dry_run=dry_run)
    sessions = counted(len(pruned.deleted), "session") + "".join(f" {id}" for id in pruned.deleted)
    done = f"Deleted {sessions}. Freed {pruned.freed_bytes / 1e6:,.1f} MB."
    if older_than is None:
        done += " --older-than DAYS deletes old sessions too."
    return asdict(pruned), f"Would delete {sessions}." if dry_run else done


async def export(
    index: SessionIndex, reference: str, file: Path, *, markdown: bool, force: bool
) -> Printed:
    from ..workspace.arrival import up_to_date_export
    from ..workspace.change import write_whole
    from .transcript import conversation_of, markdown_of

    record = await index.find(reference)
    if markdown or file.suffix.lower() in (".md", ".markdown"):
        data = markdown_of(record, await conversation_of(index, record)).encode() + b"\n"
    else:
        data = (await up_to_date_export(index, record.id)).to_json()
    if str(file) == "-":
        sys.stdout.buffer.write(data)
        return None, ""
    if os.path.lexists(file) and not force:
        raise UsageError(f"{file} exists. Give another name, or pass --force.")
    try:
        write_whole(file.resolve(), data, mode=0o600)
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None
    return {"session": record.id, "file": str(file)}, f"Exported {record.id} to {file}"


async def import_(index: SessionIndex, file: Path, cwd: Path | None) -> Printed:
    from pydantic import TypeAdapter

    from ..nodes.state import State
    from ..storage.transfer import LARGEST_EXPORT, import_session, read_export

    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as source:
            is_too_large = os.fstat(source.fileno()).st_size > LARGEST_EXPORT
            data = b"" if is_too_large else source.read()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    if is_too_large:
        raise UsageError(f"{file} is over {LARGEST_EXPORT:,} bytes, the most that can be imported.")
    export = read_export(decode(data).encode(), file, TypeAdapter(State).validate_python)
    record = await import_session(index, export, workspace_root(existing_folder(cwd)))
    return {"session": record.id}, f"Imported. Open it with: piton --resume {record.id}"


def row_of(record: SessionRecord) -> tuple[str, ...]:
    return (
        record.id,
        f"{record.updated.astimezone():%Y-%m-%d %H:%M}",
        f"{record.status:<14}",
        record.name,
    )


def _summary(record: SessionRecord) -> Json:
    return {
        "id": record.id,
        "name": record.name,
        "status": record.status,
        "workspace": record.workspace,
        "updated": record.updated.isoformat(timespec="milliseconds"),
    }
