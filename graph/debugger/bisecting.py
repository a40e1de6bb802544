"""Finding the step that broke a command, by running it on the files as they were."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.cancelling import before_cancelling, to_the_end
from ...core.errors import BisectFailed, UsageError
from ...core.messages import FileChange, Reply
from ...core.text import one_line
from ...nodes.services import Services
from ...storage.journal import Restoring
from ...storage.log import changes_in
from ...workspace.snapshots.scan import NotCovered
from ...workspace.snapshots.undoing import carry_out, undoing
from ...workspace.snapshots.versions import is_kept
from .point import Point
from .restoring import names
from .timeline import Timeline

_SKIP = 125


@dataclass(frozen=True)
class Culprit:
    step: int
    checkpoint: str  # the first at which the command fails
    changed_files: list[str]
    reasoning: str
    diff: str
    untested: list[int]  # earlier steps that could not be tested, and may be the cause instead


@dataclass
class Bisection:
    timeline: Timeline
    services: Services
    command: Sequence[str]
    repeat: int
    report: Callable[[str], None]

    async def run(self) -> Culprit:
        points = await self._states_of_the_files()
        good, bad = 0, len(points) - 1
        skipped: set[int] = set()
        if await self._passes(points[bad]) is not False:
            raise BisectFailed(
                "The command does not fail after the last step, so no step broke it."
            )
        if await self._passes(points[good]) is not True:
            raise BisectFailed(
                "The command does not pass before the first step, so no step broke it."
            )
        while untried := [n for n in range(good + 1, bad) if n not in skipped]:
            middle = min(untried, key=lambda n: abs(2 * n - good - bad))
            match await self._passes(points[middle]):
                case None:
                    skipped.add(middle)
                case True:
                    good = middle
                case False:
                    bad = middle
        return await self._culprit(
            points[bad], [points[n].state.step for n in range(good + 1, bad)]
        )

    async def _states_of_the_files(self) -> list[Point]:
        first, *later = await self.timeline.lineage("files", with_targets=True)
        changed = {
            row["checkpoint"] for row in await self.timeline.history() if row["changed_files"]
        }
        if not (points := [point for point in later if point.name in changed]):
            raise BisectFailed("No step of this session has changed a file.")
        return [first, *points]

    async def _passes(self, point: Point) -> bool | None:
        """None if it cannot be told there. The files are put back whatever happens."""
        tracker, journal = self.services.tracker, self.services.journal
        try:
            snapshot = await asyncio.to_thread(tracker.take)
            plan = await asyncio.to_thread(
                undoing, changes_in(journal.log.since(point.state.files + 1)), tracker
            )
        except NotCovered as why:
            raise BisectFailed(f"The workspace could not be put back afterwards: {why}.") from None
        plan.changes = [change for change in plan.changes if change.path not in plan.clashes]
        if staying := ", ".join([*plan.clashes, *plan.lost][:8]):
            self.report(
                f"step {point.state.step}: cannot be taken back, so used as it is now: {staying}"
            )
        way_back = _reversed(plan.changes)
        await journal.restoring.put("now", Restoring(way_back))
        try:
            await before_cancelling(asyncio.to_thread(carry_out, plan.changes, tracker))
            code, said = await self._outcome()
        finally:
            await to_the_end(self._put_back(way_back, snapshot))
        if code == _SKIP:
            passes, verdict = None, "cannot tell"
        elif code:
            passes, verdict = False, f"fails ({one_line(said, 80)})"
        else:
            passes, verdict = True, "passes"
        self.report(f"after step {point.state.step}: {verdict}")
        return passes

    async def _put_back(self, way_back: list[FileChange], snapshot: int) -> None:
        tracker = self.services.tracker
        made = await asyncio.to_thread(tracker.changes_since, snapshot)  # by the command too
        kept = [
            change for change in _reversed(made) if is_kept(change.before) and is_kept(change.after)
        ]
        placed = {(change.path, change.before) for change in way_back}
        self._set_aside([change for change in kept if (change.path, change.before) not in placed])
        await asyncio.to_thread(carry_out, kept, tracker)
        await asyncio.to_thread(carry_out, way_back, tracker)  # for files that snapshots skip
        await self.services.journal.restoring.clear()

    def _set_aside(self, others: list[FileChange]) -> None:
        """The command's doing cannot be told from a save of the user's, so none of it is lost."""
        if others := [change for change in others if change.before]:
            outputs = self.services.journal.folder.outputs
            folder = Path(tempfile.mkdtemp(prefix="bisect-", dir=outputs))
            copies = [FileChange(change.path, None, change.before) for change in others]
            carry_out(copies, self.services.tracker, root=folder)
            self.report(
                f"changed while it ran, and put back; that version is in {folder}: {names(others)}"
            )

    async def _outcome(self) -> tuple[int, str]:
        """A flaky command fails if any of its runs does."""
        code, output = 0, b""
        for _ in range(self.repeat):
            try:
                process = await asyncio.create_subprocess_exec(
                    *self.command,
                    cwd=self.services.places.start,
                    # Python takes a file of the same size and second for one it has compiled.
                    env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                raise UsageError(f"Cannot run {self.command[0]}: {error.strerror}.") from None
            try:
                assert process.stdout
                while block := await process.stdout.read(1 << 16):
                    output = (output + block)[-400:]
                code = await process.wait()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await to_the_end(process.wait())
            if code:
                break
        return code, output.decode(errors="replace").strip().rpartition("\n")[2] or f"exit {code}"

    async def _culprit(self, point: Point, untested: list[int]) -> Culprit:
        log, earlier = self.services.log, await self.timeline.before(point)
        changes = changes_in(log.between(earlier.state.files if earlier else 0, point.state.files))
        replies = [e.message for e in log.path(point.state.head) if isinstance(e.message, Reply)]
        reasoning = ""
        if point.is_by_hand:  # a revert, and no step
            reasoning = point.summary
        elif replies:
            reasoning = "\n".join(filter(None, [replies[-1].thought, replies[-1].text]))
        files = sorted({change.path for change in changes})
        diff = "".join(map(self.timeline.diff_of, changes))
        return Culprit(point.state.step, point.name, files, reasoning, diff, untested)


def _reversed(changes: list[FileChange]) -> list[FileChange]:
    return [FileChange(change.path, change.after, change.before) for change in changes]
