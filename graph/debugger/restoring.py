"""Planning a rewind or a revert, and carrying it out so that a kill halfway loses nothing."""

import asyncio
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field

from ...core.cancelling import before_cancelling
from ...core.data import Json
from ...core.errors import RewindRefused
from ...core.messages import FileChange, Restored, Result
from ...core.text import counted
from ...nodes.services import Services
from ...nodes.tracking import carrying, mirrored
from ...storage.journal import Restoring
from ...storage.log import Entry
from ...workspace.site import git_position
from ...workspace.snapshots.scan import NotCovered
from ...workspace.snapshots.undoing import carry_out, undoing
from ..thread import Thread

_GOES_FAR = re.compile(r"\b(push|publish|deploy|curl|ssh|install|apply)\b")
_MOST_NAMED = 10
UNREMEMBERED_CHANGES = "[The files have later changes that you do not know. Read before you edit.]"


@dataclass
class Plan:
    """What a rewind or a revert will do. Nothing has changed until it is applied."""

    account: str
    update: Json  # of the state
    next: str | None
    changes: list[FileChange] = field(default_factory=list)
    by_commands: list[str] = field(default_factory=list)  # a save of the user's may be among these
    merged: list[str] = field(default_factory=list)
    clashes: list[str] = field(default_factory=list)
    not_restored: list[str] = field(default_factory=list)
    git_has_moved: str | None = None  # with the command that moves it back

    def as_json(self) -> Json:
        return {
            "changed_files": [change.path for change in self.changes],
            "by_commands": self.by_commands,
            "merged": self.merged,
            "clashes": self.clashes,
            "not_restored": self.not_restored,
        }


async def plan_files(
    plan: Plan, entries: list[Entry], changes: list[FileChange], services: Services
) -> None:
    """Fill in how to take back `changes`, which `entries` made."""
    tracker = services.tracker
    try:
        found = await asyncio.to_thread(undoing, changes, tracker)
    except NotCovered as why:
        raise RewindRefused(f"Nothing was changed, as it could not be undone: {why}.") from None
    results = [entry.message for entry in entries if isinstance(entry.message, Result)]
    from_commands = {c.path for r in results if r.effect is not None for c in r.changes}
    # What appeared as something vanished unkept may be that very thing, renamed.
    lost = set(found.lost)
    losers = [r for r in results if any(c.path in lost and c.after is None for c in r.changes)]
    appeared = {c.path for r in losers for c in r.changes if c.before is None}
    spared = [c.path for c in found.changes if c.path in appeared and c.after is None]
    found.changes = [c for c in found.changes if c.path not in appeared or c.after is not None]
    plan.changes, plan.merged = found.changes, found.merged
    plan.clashes = [path for path in found.clashes if path not in spared]
    plan.by_commands = [change.path for change in found.changes if change.path in from_commands]
    plan.not_restored = [f"{path}: its content was not kept" for path in found.lost]
    plan.not_restored += [f"{path}: left, as it may be a lost file renamed" for path in spared]
    plan.not_restored += dict.fromkeys(
        f"what step {r.step} changed: {r.not_covered}" for r in results if r.not_covered
    )
    plan.not_restored += _effects_outside(results)
    if any(result.effect is not None for result in results):  # a command has run
        skipped = await asyncio.to_thread(tracker.not_covered)
        if skipped:
            plan.not_restored.append(f"what snapshots skip: {', '.join(skipped[:_MOST_NAMED])}")


def _effects_outside(results: list[Result]) -> list[str]:
    """Those likeliest to have reached beyond this machine come first."""
    effects = list(dict.fromkeys(result.effect for result in results if result.effect))
    effects.sort(key=lambda effect: not _GOES_FAR.search(effect))
    lines = [f"anything outside the workspace done by: {e}" for e in effects[:_MOST_NAMED]]
    if len(effects) > _MOST_NAMED:
        lines.append(f"the same for {len(effects) - _MOST_NAMED} more calls")
    return lines


def git_before(entries: list[Entry]) -> str | None:
    positions = (e.message.git for e in entries if isinstance(e.message, Result | Restored))
    return next(filter(None, positions), None)


def check_git(plan: Plan, entries: list[Entry], services: Services) -> None:
    """Files from before a commit or a checkout do not belong on top of it."""
    then = git_before(entries)
    if then is None:
        return
    now = git_position(services.places.root)
    if now is None or now == then:
        return
    branch, commit = then.split()
    if branch == "HEAD":
        commands = [f"git checkout --detach {commit}"]
    else:
        back = f"git reset {commit}" if commit != "none" else "git update-ref -d HEAD && git reset"
        is_same_branch = branch == now.split()[0]
        commands = [back] if is_same_branch else [f"git checkout {shlex.quote(branch)}", back]
    plan.git_has_moved = (
        f"git was at {then}, and is now at {now}. To match, run: {' && '.join(commands)}"
    )


async def apply(
    plan: Plan, thread: Thread, services: Services, *, force: bool, leave_out: Collection[str]
) -> None:
    clashes = [path for path in plan.clashes if path not in leave_out]
    if plan.git_has_moved and not force:
        raise RewindRefused(f"Nothing was changed: {plan.git_has_moved} (or pass --force)")
    if clashes and not force:
        raise RewindRefused(
            f"Nothing was changed: later work in {', '.join(clashes[:_MOST_NAMED])} would be lost. "
            "--force goes ahead, and can itself be undone."
        )
    plan.changes = [change for change in plan.changes if change.path not in leave_out]
    journal = services.journal
    restoring = Restoring(plan.changes, plan.update | {"files": journal.log.newest + 1}, plan.next)
    entry = Restored(plan.account, tuple(plan.changes), git_position(services.places.root))

    async def record_and_do() -> list[str]:
        writes = (journal.restoring.write("now", restoring), journal.record_write())
        undone = Result(plan.account, changes=entry.changes, git=entry.git)
        await journal.log.append(0, entry, *writes, *mirrored(undone, services))
        return await finish(restoring, thread, services)

    left = await before_cancelling(record_and_do())
    plan.not_restored += [f"{path}: it changed meanwhile, or cannot be written" for path in left]


async def finish(restoring: Restoring, thread: Thread, services: Services) -> list[str]:
    """Also called when a session opens, for one that a kill interrupted."""
    left = await asyncio.to_thread(carry_out, restoring.changes, services.tracker)
    if restoring.update is not None:
        carried = await asyncio.to_thread(carrying, tuple(restoring.changes), services)
        await services.root.journal.carried.put_many(carried)
        await thread.write_checkpoint(restoring.update, restoring.next)
    await services.journal.restoring.clear()
    return left


def names(changes: list[FileChange]) -> str:
    listed = ", ".join(change.path for change in changes[:_MOST_NAMED])
    if len(changes) <= _MOST_NAMED:
        return listed
    return f"{counted(len(changes), 'file')}, such as {listed}"
