"""`piton sessions`. It opens the store, and never the graph."""

import asyncio
import json
from contextlib import closing
from pathlib import Path

from ..core.home import piton_home
from ..core.text import printable
from ..workspace.places import existing_folder, workspace_root
from .startup import importing_engine

with importing_engine():
    from ..storage.sessions import SessionIndex, SessionRecord
    from ..storage.sqlite import Database


def list_sessions(cwd: Path | None, *, everywhere: bool, as_json: bool) -> None:
    home, workspace = piton_home(), workspace_root(existing_folder(cwd))
    with closing(Database(home)) as database:
        records = asyncio.run(
            SessionIndex(database.store, home).list(None if everywhere else workspace)
        )
    if as_json:
        print(json.dumps([_as_json(record) for record in records]))
    elif records:
        print(printable("\n".join(_row(record, everywhere) for record in records)))
    else:
        print(
            "No sessions yet." if everywhere else "No sessions here. --all lists every workspace's."
        )


def _as_json(record: SessionRecord) -> dict[str, str]:
    return {
        "id": record.id,
        "name": record.name,
        "status": record.status,
        "workspace": record.workspace,
        "updated": record.updated.isoformat(timespec="milliseconds"),
    }


def _row(record: SessionRecord, with_workspace: bool) -> str:
    when = f"{record.updated.astimezone():%Y-%m-%d %H:%M}"
    row = f"{record.id}  {when}  {record.status:<14}  {record.name}"
    return f"{row}  ({record.workspace})" if with_workspace else row
