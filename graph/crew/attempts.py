"""One call to `task`, from its first attempt to its report.

All that it decides is kept in the attempts' records, so it can be cut short and run again.
"""

from dataclasses import replace

from ...core.briefs import Attempt, root_of
from ...core.errors import RewindRefused
from ...core.events import Done
from ...core.messages import Reply, Result
from ...core.text import counted, one_line
from ..debugger.restoring import check_git
from .worker import MOST_ATTEMPTS, Opened, Worker, give_up

_HOPELESS = ("auth", "credit", "unknown_model", "usage", "stopped")


class TaskWorker(Worker):
    async def _work(self) -> None:
        stored = await self._parent.journal.index.get(self.id)
        if stored and stored.attempt and stored.attempt.report:
            self.report = stored.attempt.report
            return
        is_ready = await self._roster.activity.wait_until(self._may_begin)
        if not is_ready:  # everyone waits; if not for the user, the claim says what is missing
            is_held_up = await self._roster.is_held_up()
            if is_held_up or not all(worker.report for worker in self._earlier):
                return
        board, task_id = self._parent.board, await self._claim()
        report = await self._attempts()
        if report is None:
            return
        if task_id and (await board.get(task_id)).status != "stopped":
            await board.update(
                task_id, status="failed" if report.failure else "done", output=report.text
            )
        async with self._opened(1) as first:
            first.attempt.report = self.report = report
            await first.services.journal.save()

    async def _may_begin(self) -> bool:
        """Once those with the same files have ended, and the tasks that it comes after are done."""
        board, task_id = self._parent.board, self.brief.board_id
        after = (await board.get(task_id)).after if task_id else []
        is_ready = all([(await board.get(other)).status == "done" for other in after])
        return is_ready and all(worker.report for worker in self._earlier)

    async def _claim(self) -> int | None:
        board, task_id = self._parent.board, self.brief.board_id
        if task_id is None and self._parent.coordinates:
            title = self.brief.prompt.strip().partition("\n")[0]
            task = await board.create(title, origin=self._call, description=self.brief.prompt)
            task_id = task.id
        if task_id and (owner := (await board.get(task_id)).owner) != self.id:
            is_ours = "." in owner and root_of(owner) == root_of(self.id)
            if is_ours and owner not in self._roster.at_work:  # given again, or rewound
                await board.update(task_id, status="pending")
            await board.claim(task_id, self.id)
        self._first.brief = replace(self.brief, board_id=task_id)
        return task_id

    async def _attempts(self) -> Result | None:
        """None while it waits."""
        failed: list[Attempt] = []
        for number in range(1, MOST_ATTEMPTS + 1):
            async with self._opened(number) as opened:
                if not opened.attempt.failure:
                    prompt = _with_account(self.brief.prompt, failed)
                    message = prompt if opened.session.is_new else None
                    done = await opened.driver.drive(message, self._slots)
                    if self._must_wait(done):
                        return None
                    if done.status == "done" or (done.error and done.error.kind == "checks"):
                        return await self._answered(opened, done)
                    await give_up(opened, done)
                failed.append(opened.attempt)
                is_last = number == MOST_ATTEMPTS or opened.attempt.failure.startswith(_HOPELESS)
                # If the next attempt exists, an earlier run has already undone this one.
                is_undone = await self._parent.journal.index.get(self._id_of(number + 1))
                if is_last or not (is_undone or await self._undo(opened)):
                    break
        return await self._best_of(failed)

    async def _answered(self, opened: Opened, done: Done) -> Result:
        """After a round of checks, its last answer alone may be only an excuse."""
        if not opened.services.state.rounds:
            return await self._reported(opened, done.response)
        replies = (m for m in await opened.session.messages() if isinstance(m, Reply))
        answers = "\n\n".join(reply.text for reply in replies if not reply.calls)
        report = await self._reported(opened, answers, done.error and done.error.message)
        return replace(report, failure="failed" if done.error else None)

    async def _best_of(self, failed: list[Attempt]) -> Result:
        """Leave the files as the attempt that got furthest had them, and report on all."""
        best = max(reversed(failed), key=lambda attempt: attempt.merit)
        last = failed[-1]
        async with self._opened(last.number) as opened:
            if best is not last and not await self._undo(opened):
                best = last
        async with self._opened(best.number) as opened:
            if best is not last and best.before_undoing:
                try:
                    async with self._roster.turn_to_write(self._parent):
                        await opened.session.debugger.rewind(best.before_undoing, chat=False)
                except RewindRefused as refusal:
                    best.failure += f" Its changes could not be put back. {refusal}"
            said = [m.text for m in await opened.session.messages() if isinstance(m, Reply)]
            text = f"{_account_of(failed)}\nThe files are those of the best, {best.number}."
            if last_words := next(filter(str.strip, reversed(said)), ""):
                text += f" It last said: {last_words}"
            report = await self._reported(opened, text)
        return replace(report, failure="failed")

    async def _undo(self, opened: Opened) -> bool:
        """Back to its starting files. False if that would lose someone else's work, or a commit."""
        if opened.attempt.before_undoing is None:
            opened.attempt.before_undoing = (await opened.session.debugger.settle()).name
            await opened.services.journal.save()
        try:
            async with self._roster.turn_to_write(self._parent):
                if opened.session.changes():
                    plan = await opened.session.debugger.plan_revert()
                    check_git(plan, opened.services.log.since(0), opened.services)
                    await opened.session.debugger.apply(plan)
        except RewindRefused:
            return False
        return True


def _account_of(failed: list[Attempt]) -> str:
    lines = (f"{attempt.number}. {one_line(attempt.failure, 600)}" for attempt in failed)
    return "\n".join([f"{counted(len(failed), 'attempt')} failed:", *lines])


def _with_account(prompt: str, failed: list[Attempt]) -> str:
    advice = "Their changes were undone. Take another way."
    return f"{prompt}\n\n[{_account_of(failed)}\n{advice}]" if failed else prompt
