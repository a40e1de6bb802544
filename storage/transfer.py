"""A whole session as one JSON document: export and import."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from typing_extensions import TypedDict

from ..core.data import Json
from ..core.errors import UsageError
from ..core.messages import Preamble, Reply, Restored, Result
from .carried import Carried, is_ordinary_path
from .database import FORMAT, newer_format, thread_of
from .journal import Journal, Sent, erase
from .ledger import Execution
from .log import ROOT, Row
from .sessions import SessionIndex, SessionRecord, Site

LARGEST_EXPORT = 1_000_000_000
_HARMLESS_SETTINGS = (
    "model",
    "max_steps",
    "max_tokens",
    "max_cost",
    "context_window",
    "effort",
    "scope",
)


class _Checkpoint(TypedDict):
    v: int
    id: str
    ts: str
    channel_values: Json
    channel_versions: dict[str, int]
    versions_seen: dict[str, dict[str, int]]
    updated_channels: list[str] | None


@dataclass(frozen=True)
class Export:
    format: int
    session: SessionRecord
    checkpoints: list[tuple[_Checkpoint, Json]]  # oldest first, each with its metadata
    log: list[Row]
    ledger: dict[str, Execution]
    preambles: dict[str, Preamble]
    files: list[Carried]
    sent: Sent | None

    def to_json(self) -> bytes:
        return TypeAdapter(Export).dump_json(self)


async def export_of(index: SessionIndex, reference: str) -> Export:
    """Each part is read before those that it points into, so a running session exports whole."""
    journal = Journal(index, await index.find(reference))
    listed = index.database.checkpointer.alist(thread_of(journal.record.id))
    checkpoints = [(cast(_Checkpoint, t.checkpoint), dict(t.metadata)) async for t in listed]
    ledger = await journal.executions.by_key()
    return Export(
        format=FORMAT,
        checkpoints=checkpoints[::-1],
        ledger=ledger,
        log=sorted(await journal.entries.all(), key=lambda entry: entry.id),
        preambles=await journal.preambles.by_key(),
        files=await journal.carried.all(),
        sent=await journal.sent.get("newest"),
        session=await index.find(journal.record.id),
    )


def read_export(data: bytes, name: object, check_state: Callable[[Json], object]) -> Export:
    try:
        document: Any = from_json(data)
        found = document["format"]
        if isinstance(found, int) and found > FORMAT:
            raise UsageError(newer_format(name, found))
        export = TypeAdapter(Export).validate_python(document)
        for checkpoint, metadata in export.checkpoints:
            TypeAdapter(int).validate_python(metadata["step"], strict=True)
            check_state(checkpoint["channel_values"])
        _check_references(export)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
    except (ValueError, TypeError, KeyError) as error:
        problem = str(error) if isinstance(error, ValueError) else "it is some other JSON"
    else:
        return export
    raise UsageError(f"{name} is not a whole export of a session ({problem}). Export it again.")


async def import_session(index: SessionIndex, export: Export, workspace: Path) -> SessionRecord:
    """Its history comes whole. Its mode, rules, folders, answers and jobs do not."""
    old = export.session
    record = replace(
        old,
        id=await index.unused_id(preferred=old.id),
        workspace=str(workspace),
        directory=str(workspace / Path(old.directory).relative_to(old.workspace)),
        site=Site(base_commit=old.site.base_commit),
        surroundings="",
        memory_index=None,
        attached=[],
        team="",
        root="",
        attempt=None,
        mcp_offered=None,
        status="interrupted" if old.status == "running" else old.status,
        settings={name: old.settings[name] for name in _HARMLESS_SETTINGS if name in old.settings},
        jobs={},
    )
    await store_copy(index, replace(export, log=list(map(_kept_inside, export.log))), record)
    return record


async def store_copy(index: SessionIndex, export: Export, record: SessionRecord) -> None:
    """Store the export as the session that `record` describes. Answers are not copied."""

    def renamed(execution_id: str) -> str:
        return f"{record.id}-{execution_id.rpartition('-')[2]}"

    own = [q for q in record.pending if "." not in q.id]  # a sub-agent's ids have a period
    record.pending = tuple(replace(q, id=renamed(q.id), rules=[]) for q in own)
    journal = Journal(index, record)
    async with index.locked(record.id):
        await erase(index, record.id)  # what a killed copy may have left
        await index.database.run(_put_checkpoints, index, record.id, export, renamed)
        await journal.entries.put_many({str(entry.id): entry for entry in export.log})
        await journal.executions.put_many({renamed(key): e for key, e in export.ledger.items()})
        await journal.preambles.put_many(export.preambles)
        await journal.carried.put_many({file.key: file for file in export.files})
        await journal.sent.put_many({"newest": export.sent} if export.sent else {})
        await journal.save()  # last, so that half a session is never listed


def _kept_inside(entry: Row) -> Row:
    """A rewind acts on the paths in the log, and an export may come from anyone."""
    message = entry.message
    if not isinstance(message, Result | Restored):
        return entry
    changes = tuple(change for change in message.changes if is_ordinary_path(change.path))
    return replace(entry, message=replace(message, changes=changes))


def _put_checkpoints(
    index: SessionIndex, session_id: str, export: Export, renamed: Callable[[str], str]
) -> None:
    config = thread_of(session_id)
    versions = {}
    for checkpoint, metadata in export.checkpoints:
        values = dict(checkpoint["channel_values"])
        if "calls" in values:
            values["calls"] = [
                {"id": renamed(call["id"]), "entry": call["entry"], "index": call["index"]}
                | ({"has_begun": True} if "has_begun" in call else {})
                for call in values["calls"]
            ]
        values.pop("jobs", None)
        changed = dict(checkpoint["channel_versions"].items() - versions.items())
        versions = checkpoint["channel_versions"]
        whole = cast(Checkpoint, {**checkpoint, "channel_values": values})
        config = index.database.checkpointer.put(
            config, whole, cast(CheckpointMetadata, metadata), {**changed}
        )


def _check_references(export: Export) -> None:
    record = export.session
    entries = {entry.id: entry for entry in export.log}
    known = {ROOT, *entries}
    if not (re.fullmatch(r"[a-z0-9]{6}", record.id) and record.name):
        raise ValueError("it has no valid id or name")
    directory = Path(record.directory)
    if not directory.is_relative_to(record.workspace) or ".." in directory.parts:
        raise ValueError("its folder is outside its workspace")
    if not re.fullmatch(r"[0-9a-f]*", record.site.base_commit or ""):
        raise ValueError("its base commit is not one")
    if any(entry.parent not in known or entry.parent >= entry.id for entry in export.log):
        raise ValueError("a message is missing")
    if export.log and not export.checkpoints:
        raise ValueError("it has no checkpoints")
    finished = [entries.get(e.entry) for e in export.ledger.values() if e.entry is not None]
    if not all(entry and isinstance(entry.message, Result) for entry in finished):
        raise ValueError("a result is missing")
    for checkpoint, _ in export.checkpoints:
        values = checkpoint["channel_values"]
        calls, attached = values.get("calls", []), values.get("attached", [])
        if not {values.get("head", ROOT), *attached, *(call["entry"] for call in calls)} <= known:
            raise ValueError("a message is missing")
        if not all(_is_a_call(call, entries) for call in calls):
            raise ValueError("a call is missing")


def _is_a_call(call: Json, entries: dict[int, Row]) -> bool:
    reply = entries[call["entry"]].message
    is_there = isinstance(reply, Reply) and 0 <= call["index"] < len(reply.calls)
    return is_there and bool(re.fullmatch(r"\w+-\d+", call["id"]))
