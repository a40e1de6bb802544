"""Working out how to take changes back while keeping whatever else has happened to their files."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from ...core.digests import digest_of
from ...core.messages import FileChange
from .scan import NotCovered
from .tracker import Tracker
from .versions import SKIPPED_FOLDER, Version, digest_in, is_kept, look_at, mode_in, put


@dataclass
class Undoing:
    changes: list[FileChange] = field(default_factory=list)  # from the files as they are now
    merged: list[str] = field(default_factory=list)  # these keep someone's later work
    clashes: list[str] = field(default_factory=list)  # these would lose it
    lost: list[str] = field(default_factory=list)  # no earlier content was kept


def net_changes(changes: Iterable[FileChange]) -> list[FileChange]:
    """By path. Changes that follow on from each other become one, and those that cancel out go."""
    joined: list[FileChange] = []
    for change in sorted(changes, key=lambda change: change.path):
        last = joined[-1] if joined else None
        if last and (last.path, last.after) == (change.path, change.before):
            change = FileChange(change.path, joined.pop().before, change.after)
        if change.before != change.after:
            joined.append(change)
    return joined


def undoing(changes: Iterable[FileChange], tracker: Tracker) -> Undoing:
    """Changes nothing, but keeps each file's present content, so that this too can be undone."""
    plan = Undoing()
    for path, group in groupby(net_changes(changes), lambda change: change.path):
        group = list(group)
        found = tracker.keep(tracker.root / path)
        if found == SKIPPED_FOLDER and group[-1].after is None:
            found = None  # a folder has taken the place of the deleted file
        version, is_merged, clashes = found, False, False
        for change in reversed(group):
            if version == change.before:
                continue
            if version == change.after:
                version = change.before
            elif merged := _merged(version, change, tracker):
                version, is_merged = merged, True
            else:
                version, clashes = change.before, True
        if version == found:
            continue
        if not _is_restorable(version, tracker) or not is_kept(found):
            plan.lost.append(path)
            continue
        plan.changes.append(FileChange(path, found, version))
        if clashes:
            plan.clashes.append(path)
        elif is_merged:
            plan.merged.append(path)
    return plan


def carry_out(
    changes: Sequence[FileChange], tracker: Tracker, root: Path | None = None
) -> list[str]:
    """Safe to repeat. Returns the files that it left, as they have changed since the plan."""
    root = root or tracker.root
    left = []
    # Removals first, since a folder may be about to take a file's place, or a file a folder's.
    for change in sorted(changes, key=lambda change: change.after is not None):
        path = root / change.path
        found = look_at(path)[0]
        found = None if found == SKIPPED_FOLDER else found  # it gives way only if it is empty
        # A file and its mode are not put back in the same instant.
        is_half_done = found and change.after and digest_in(found) == digest_in(change.after)
        is_direct = os.path.realpath(path.parent) == str(path.parent)
        if found == change.after:
            continue
        if not is_direct or not (found == change.before or is_half_done):
            left.append(change.path)
            continue
        try:
            put(path, change.after, tracker.content(change.after), root)
        except (OSError, NotCovered):
            left.append(change.path)
    return left


def _is_restorable(version: Version, tracker: Tracker) -> bool:
    return version is None or (is_kept(version) and tracker.content(version) is not None)


def _merged(now: Version, change: FileChange, tracker: Tracker) -> Version:
    """`now` without the change, or None if the two touch the same lines."""
    versions = (now, change.after, change.before)
    contents = [tracker.content(v) if v and v[0].isdigit() else None for v in versions]
    ours, base, theirs = contents
    if ours is None or base is None or theirs is None:
        return None
    content = _merge_file(ours, base, theirs)
    if content is None:
        return None
    tracker.keep_content(content)
    mode_now, mode_after, mode_before = (mode_in(str(version)) for version in versions)
    return f"{mode_before if mode_now == mode_after else mode_now}:{digest_of(content)}"


def _merge_file(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    if ours == base:
        return theirs
    if theirs == base:
        return ours
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"ours": ours, "base": base, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content)
        merged = subprocess.run(
            ["git", "merge-file", "-p", "ours", "base", "theirs"], cwd=folder, capture_output=True
        )
    return merged.stdout if merged.returncode == 0 else None
