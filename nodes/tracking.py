"""Bracketing a call with two looks at the files, so that only its own changes are its own."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from langgraph.store.base import PutOp

from ..core.data import Json
from ..core.digests import digest_of
from ..core.events import Notice
from ..core.messages import FileChange, Result
from ..core.text import one_line
from ..storage.carried import Carried
from ..workspace.scope import covers
from ..workspace.site import git_position
from ..workspace.snapshots.scan import NotCovered
from ..workspace.snapshots.versions import SKIPPED_FOLDER, look_at
from .hooks import has_hooks
from .review import Review
from .rights import scopes_of
from .services import Services

A_JOB_RAN_ON = "a job that it started ran on afterwards"
_MOST_CARRIED_BYTES = 50_000_000  # of one call
_MOST_NAMED = 20


def may_write(review: Review) -> bool:
    changes_files = review.tool is not None and review.tool.changes_files
    return changes_files and not review.ruling.placement.only_reads


def mirrored(result: Result, services: Services) -> list[PutOp]:
    """A sub-agent's changes are logged by all above it too, so that their rewinds cover them."""
    if not (result.changes or result.not_covered or result.effect):
        return []
    copy = Result(
        f"by {services.record.id}",
        tool=result.tool,
        changes=result.changes,
        not_covered=result.not_covered,
        effect=result.effect,
        git=result.git,
    )
    return [
        agent.log.staged(replace(copy, step=agent.state.step)) for agent in services.lineage[1:]
    ]


async def look_before(review: Review, services: Services) -> Json:
    """Kept in the ledger with "started", so that the second look can be taken after a crash."""
    if not may_write(review):
        return {}
    intent: Json = {"git": await asyncio.to_thread(git_position, services.places.root)}
    change = review.change
    if not change:  # outside a jail it may do what no rewind takes back, so a rewind names it
        what = one_line(f"{review.call.tool} {review.subject}", 100)
        intent["effect"] = "" if review.ruling.placement.jailed else what
    try:
        if change:
            intent["path"] = services.places.in_workspace(change.path)
            intent["before"] = look_at(change.path)[0]
            intent["after"] = None if change.after is None else digest_of(change.after)
            await asyncio.to_thread(services.tracker.keep, change.path)
        if not change or has_hooks(services, "after_tool", review.call.tool):  # such as a formatter
            intent["snapshot"] = await asyncio.to_thread(services.tracker.take)
    except NotCovered as why:
        intent["not_covered"] = str(why)
    return intent


async def with_changes(
    result: Result, intent: Json, services: Services, ended_at: int | None
) -> Result:
    """The second look. `ended_at` is given for a command that ended while Piton was away."""
    why = intent.get("not_covered")  # why some of its changes may be missing
    changes: list[FileChange] = []
    try:
        if "snapshot" in intent:
            changes = await asyncio.to_thread(services.tracker.changes_since, intent["snapshot"])
            changes = [c for c in changes if not _is_later(services.places.root / c.path, ended_at)]
        if "path" in intent and not result.failure:
            path = services.places.root / intent["path"]
            own = FileChange(intent["path"], intent["before"], look_at(path)[0])
            changes = [own, *(change for change in changes if change.path != own.path)]
            await asyncio.to_thread(services.tracker.keep, path)
    except NotCovered as error:
        why = str(error)
    if why and why != services.last_not_covered:
        services.emit(Notice(f"File changes are not being recorded: {why}."))
        services.last_not_covered = why
    if result.job and not why:
        why = A_JOB_RAN_ON
    changes = [change for change in changes if change.before != change.after]

    text = result.text
    if result.failure == "outcome_unknown" and "snapshot" in intent and not why:
        names = ", ".join(change.path for change in changes[:_MOST_NAMED]) or "none"
        text += f"\n[Files changed since it began: {names}]"
    if strays := ", ".join(_outside_the_scope(changes, services)[:_MOST_NAMED]):
        services.emit(Notice(f"A command changed files outside the scope: {strays}."))
        advice = "Put them back as they were, or tell the user why they must change."
        text += f"\n[Outside the scope, it changed {strays}. {advice}]"
    return replace(
        result,
        text=text,
        changes=tuple(changes),
        not_covered=why,
        effect=intent.get("effect"),
        git=intent.get("git"),
    )


def carrying(changes: tuple[FileChange, ...], services: Services) -> dict[str, Carried]:
    """What lets another machine make the same changes. Secrets stay on this one."""
    places, room, carried = services.places, _MOST_CARRIED_BYTES, {}
    for change in changes:
        if Path(change.path).is_absolute() or SKIPPED_FOLDER in (change.before, change.after):
            continue
        version, content = look_at(places.root / change.path)
        room -= len(content or b"")
        stays = room < 0 or version != change.after or places.is_hidden(places.root / change.path)
        file = Carried.of(change.path, change.after, None if stays else content)
        carried[file.key] = file
    return carried


def _outside_the_scope(changes: list[FileChange], services: Services) -> list[str]:
    places, scopes = services.places, scopes_of(services.settings, services.briefs)
    return [
        change.path
        for change in changes
        if not places.is_scratch(path := places.root / change.path)
        and not all(covers(scope, path, places.root) for scope in scopes)
    ]


def _is_later(path: Path, moment: int | None) -> bool:
    return moment is not None and os.path.lexists(path) and path.lstat().st_ctime_ns > moment
