"""A new session from any checkpoint of another, and with its files if it is given a folder."""

import asyncio
import re
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...core.errors import UsageError
from ...core.messages import FileChange
from ...storage.carried import Carried
from ...storage.journal import Journal
from ...storage.log import Entry, changes_in
from ...storage.sessions import SessionRecord
from ...storage.transfer import export_of, store_copy
from ...workspace.repository import git_output
from ...workspace.site import head_of, landmarks_of
from ...workspace.snapshots import Tracker
from ...workspace.snapshots.scan import NotCovered
from ...workspace.snapshots.undoing import carry_out, net_changes, undoing
from .point import Point
from .restoring import UNREMEMBERED_CHANGES, git_before


async def fork(
    journal: Journal,
    tracker: Tracker,
    point: Point,
    into: Path | None,
    report: Callable[[str], None],
) -> str:
    """Returns the new session's id. Its open calls are asked about again, and really run."""
    index, old, state = journal.index, journal.record, point.state
    export = await export_of(index, old.id)
    newest = max(state.head, state.files, state.cut["summary"], state.cut["cleared"])
    log = [row for row in export.log if row.id <= newest]
    made = changes_in([Entry(row) for row in log])
    record = replace(
        export.session,
        id=await index.unused_id(),
        name=f"{old.name[:44]} (fork at {point.name})",
        status="paused" if point.next else "done",
        pending=(),
        jobs={},
    )
    later, note = [Entry(row) for row in export.log if row.id > state.files], ""
    if into:
        left = await asyncio.to_thread(_copy_workspace, tracker, into, changes_in(later), made)
        _move_git_back(into, later)
        _move(record, into)
        note = f"[The workspace is now {into}. Do not use paths in {old.workspace}.]"
        if left:
            report(f"Not as they were at that checkpoint, or not copied: {', '.join(left[:10])}")
        if state.calls and old.workspace in repr(journal.log[state.calls[0]["entry"]].message):
            record.settings = record.settings | {"mode": "default", "permissions": {}}
            report(f"A waiting call names {old.workspace}, so the fork asks: mode default.")
    elif changes_in(later):
        note = UNREMEMBERED_CHANGES
    versions = {change.path: change.after for change in net_changes(made)}
    stayed = {file.path for file in export.files if file.packed is None}
    files = [
        Carried.of(path, version, None if path in stayed else tracker.content(version))
        for path, version in versions.items()
        if not Path(path).is_absolute()
    ]
    checkpoints = [saved for saved in export.checkpoints if saved[0]["id"] <= point.id]
    if note:
        last = checkpoints[-1][0]
        last["channel_values"]["note"] = f"{state.note}\n{note}".strip()
        last["channel_versions"]["note"] = max(last["channel_versions"].values()) + 1
    await store_copy(
        index,
        replace(export, checkpoints=checkpoints, log=log, ledger={}, files=files, sent=None),
        record,
    )
    return record.id


def _move_git_back(copy: Path, later: list[Entry]) -> None:
    """Or the fork could read, in later commits, the answer that it is meant to find again."""
    commit = (git_before(later) or "").rpartition(" ")[2]
    if (
        (copy / ".git").is_dir()
        and re.fullmatch(r"[0-9a-f]+", commit)
        and not (head_of(copy) or "").startswith(commit)
    ):
        git_output(copy, "update-ref", "HEAD", commit)
        git_output(copy, "read-tree", commit)


def _move(record: SessionRecord, root: Path) -> None:
    directory = root / Path(record.directory).relative_to(record.workspace)
    record.workspace, record.directory = str(root), str(directory if directory.is_dir() else root)
    record.site, record.surroundings = replace(record.site, landmarks=landmarks_of(root)), ""


def _copy_workspace(
    tracker: Tracker, into: Path, later: list[FileChange], earlier: list[FileChange]
) -> list[str]:
    """Returns what could not be brought along, or back."""
    if into.is_relative_to(tracker.root) or (
        into.exists() and (into.is_file() or any(into.iterdir()))
    ):
        raise UsageError(f"{into} must be a new or empty folder outside the workspace.")
    try:
        tracker.take()
        skipped = {str(tracker.root / name) for name in tracker.not_covered() if name.endswith("/")}
        plan = undoing([change for change in later if not Path(change.path).is_absolute()], tracker)
    except NotCovered as why:
        raise UsageError(f"The files of that checkpoint are not known: {why}.") from None

    def left_out(folder: str, names: list[str]) -> list[str]:
        paths = [Path(folder, name) for name in names]
        return [p.name for p in paths if str(p) in skipped or not _is_worth_copying(p)]

    shutil.copytree(tracker.root, into, symlinks=True, ignore=left_out, dirs_exist_ok=True)
    carry_out(plan.changes, tracker, root=into)
    with closing(Tracker(into, tracker.home)) as copy:  # so that the fork can be rewound too
        for version in {v for change in earlier for v in (change.before, change.after)}:
            if (content := tracker.content(version)) is not None:
                copy.keep_content(content)
    return [*plan.lost, *(f"{Path(name).relative_to(tracker.root)}/" for name in sorted(skipped))]


def _is_worth_copying(path: Path) -> bool:
    if path.is_file():  # a worktree's `.git` file would tie the copy to the original's index
        return path.name != ".git"
    return path.is_symlink() or (path.is_dir() and path.name != "__pycache__")
