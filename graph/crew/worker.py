"""One call to `task`, from its first attempt to its report.

All that it decides is kept in the attempts' records, so it can be cut short and run again.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ...core.briefs import Attempt, agent_started_by, root_of
from ...core.errors import PitonError, RewindRefused, UsageError
from ...core.events import Done, Failure, Question
from ...core.messages import Reply, Result, Usage
from ...core.text import counted, one_line
from ...nodes.services import Services
from ..debugger.restoring import check_git
from .driving import Driver

if TYPE_CHECKING:
    from ..session import Session
    from .crew import SessionCrew

MOST_ATTEMPTS = 3
_HOPELESS = ("auth", "credit", "unknown_model", "usage", "stopped")
_MOST_FILES_NAMED = 30


class _Opened(NamedTuple):
    session: "Session"
    services: Services
    attempt: Attempt
    driver: Driver


class Worker:
    def __init__(
        self,
        crew: "SessionCrew",
        parent: Services,
        call: str,
        first: Attempt,
        places: asyncio.Semaphore,
        earlier: list["Worker"],  # whose scopes overlap its own
    ) -> None:
        self.id, self.brief = agent_started_by(call), first.brief
        self.report: Result | None = None
        self.questions: list[Question] = []
        self.is_resting = False  # a member of a team with nothing to do
        self._crew, self._parent, self._call, self._first = crew, parent, call, first
        self._places, self._earlier = places, earlier

    async def run(self) -> None:
        try:
            await (self._take_part() if self.brief.member else self._work())
        except UsageError as error:  # its role's model cannot be used, or its task not be claimed
            self.report, self.is_resting = Result(str(error), "failed"), True
            await self._parent.board.release(self._first.brief.board_id, self.id, "failed")

    async def _work(self) -> None:
        stored = await self._parent.journal.index.get(self.id)
        if stored and stored.attempt and stored.attempt.report:
            self.report = stored.attempt.report
            return
        is_ready = await self._crew.activity.wait_until(self._may_begin)
        if not is_ready and (
            await self._crew.is_held_up() or not all(w.report for w in self._earlier)
        ):
            return
        board, task_id = self._parent.board, await self._claim()
        if (report := await self._attempts()) is None:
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
            task_id = (
                await board.create(title, origin=self._call, description=self.brief.prompt)
            ).id
        if task_id and (owner := (await board.get(task_id)).owner) != self.id:
            is_ours = "." in owner and root_of(owner) == root_of(self.id)
            if is_ours and owner not in self._crew.at_work:  # given again, or rewound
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
                    message = (
                        _with_account(self.brief.prompt, failed) if opened.session.is_new else None
                    )
                    done = await opened.driver.drive(message, self._places)
                    if self._must_wait(done):
                        return None
                    if done.status == "done" or (done.error and done.error.kind == "checks"):
                        return await self._answered(opened, done)
                    await _give_up(opened, done)
                failed.append(opened.attempt)
                is_last = number == MOST_ATTEMPTS or opened.attempt.failure.startswith(_HOPELESS)
                is_undone = await self._parent.journal.index.get(self._id_of(number + 1))
                if is_last or not (is_undone or await self._undo(opened)):
                    break
        return await self._best_of(failed)

    async def _answered(self, opened: _Opened, done: Done) -> Result:
        """After a round of checks, its last answer alone may be only an excuse."""
        if not opened.services.state.rounds:
            return await self._reported(opened, done.response)
        replies = (m for m in await opened.session.messages() if isinstance(m, Reply))
        answers = "\n\n".join(reply.text for reply in replies if not reply.calls)
        report = await self._reported(opened, answers, done.error and done.error.message)
        return replace(report, failure="failed" if done.error else None)

    async def _best_of(self, failed: list[Attempt]) -> Result:
        best, last = max(reversed(failed), key=lambda attempt: attempt.merit), failed[-1]
        async with self._opened(last.number) as opened:
            best = best if best is last or await self._undo(opened) else last
        async with self._opened(best.number) as opened:
            if best is not last and best.before_undoing:
                try:
                    async with self._crew.turn_to_write(self._parent):
                        await opened.session.debugger.rewind(best.before_undoing, chat=False)
                except RewindRefused as refusal:
                    best.failure += f" Its changes could not be put back. {refusal}"
            said = [m.text for m in await opened.session.messages() if isinstance(m, Reply)]
            text = f"{_account_of(failed)}\nThe files are those of the best, {best.number}."
            last_words = next(filter(str.strip, reversed(said)), "")
            report = await self._reported(
                opened, text + (last_words and f" It last said: {last_words}")
            )
        return replace(report, failure="failed")

    async def _undo(self, opened: _Opened) -> bool:
        """Back to its starting files. False if that would lose someone else's work, or a commit."""
        if opened.attempt.before_undoing is None:
            opened.attempt.before_undoing = (await opened.session.debugger.settle()).name
            await opened.services.journal.save()
        try:
            async with self._crew.turn_to_write(self._parent):
                if opened.session.changes():
                    plan = await opened.session.debugger.plan_revert()
                    check_git(plan, opened.services.log.since(0), opened.services)
                    await opened.session.debugger.apply(plan)
        except RewindRefused:
            return False
        return True

    async def _take_part(self) -> None:
        """A member of a team: a turn for the job, if it leads, and then one whenever mail comes."""
        async with self._opened(1) as opened:
            session, attempt, mail = opened.session, opened.attempt, self._crew.mail

            async def has_mail() -> bool:
                return bool(mail.to(self.id, await session.mail_read()))

            lead, answer = next(iter(attempt.team.values())), "It had nothing to do."
            message = self.brief.prompt if session.is_new else None
            while not attempt.failure:
                if message or not session.is_new:
                    done = await opened.driver.drive(message or None, self._places)
                    if self._must_wait(done):
                        return
                    if opened.services.state.step >= (most := session.settings.max_steps):
                        failure = Failure("limit", f"It has used its {counted(most, 'step')}.")
                        done = replace(done, status="limit", error=failure)
                    if done.status != "done":
                        await _give_up(opened, done)
                    answer = attempt.failure or done.response
                    if self.id != lead:
                        await mail.send(
                            f"{self.id}@{opened.services.log.newest}",
                            self.brief.member,
                            lead,
                            answer,
                        )
                opened.driver.tell("waiting for mail")
                if attempt.failure or not await self._crew.activity.wait_until(has_mail):
                    break
                message = "[You have mail.]"
            self.report = await self._reported(opened, attempt.failure or answer)
            self.is_resting = True

    def _must_wait(self, done: Done) -> bool:
        self.questions = list(done.pending)
        if done.error and done.error.kind in ("storage", "internal"):
            raise PitonError(done.error.message)
        if done.status == "paused":
            self._crew.root.pausing.is_requested = True
        is_out_of_money = done.status == "limit" and self._parent.out_of_money
        return bool(done.status in ("needs_approval", "paused") or is_out_of_money)

    async def _reported(self, opened: _Opened, text: str, remark: str | None = None) -> Result:
        opened.driver.tell("done")
        files = [change.path for change in opened.session.changes()]
        changed = f"changed {', '.join(files[:_MOST_FILES_NAMED])}" if files else ""
        facts = filter(None, [f"agent {opened.session.id}", changed, remark])
        records = [
            await self._parent.journal.index.get(self._id_of(n + 1)) for n in range(MOST_ATTEMPTS)
        ]
        usage = sum((record.usage for record in records if record), Usage())
        return Result(f"{text}\n[{'; '.join(facts)}]", usage=usage, is_lasting=len(text) < 4000)

    def _id_of(self, number: int) -> str:
        return self.id if number == 1 else f"{self.id}r{number}"

    @asynccontextmanager
    async def _opened(self, number: int) -> AsyncIterator[_Opened]:
        crew, agent_id = self._crew, self._id_of(number)
        session, services = await crew.open(
            self._parent, agent_id, replace(self._first, number=number)
        )
        assert services.record.attempt
        crew.at_work[agent_id] = services
        try:
            yield _Opened(
                session,
                services,
                services.record.attempt,
                Driver(crew, self._call, session, services),
            )
        finally:
            del crew.at_work[agent_id]
            await session.close(keep_jobs=None if not services.record.attempt.failure else False)


async def _give_up(opened: _Opened, done: Done) -> None:
    """Its merit is in todos done, then in files changed, then in calls that worked."""
    await opened.session.debugger.settle()
    session, error = opened.session, done.error
    results = [m for m in await session.messages() if isinstance(m, Result)]
    opened.attempt.failure = f"{error.kind}: {error.message}" if error else "stopped: Cancelled."
    if calls := ", ".join(f"{r.tool} ({r.failure or 'ok'})" for r in results[-5:]):
        opened.attempt.failure += f" Its last calls: {calls}."
    todos_done = sum(todo["status"] == "done" for todo in await session.todos())
    opened.attempt.merit = todos_done, len(session.changes()), sum(not r.failure for r in results)
    await opened.services.journal.save()


def _account_of(failed: list[Attempt]) -> str:
    lines = (f"{attempt.number}. {one_line(attempt.failure, 600)}" for attempt in failed)
    return "\n".join([f"{counted(len(failed), 'attempt')} failed:", *lines])


def _with_account(prompt: str, failed: list[Attempt]) -> str:
    advice = "Their changes were undone. Take another way."
    return f"{prompt}\n\n[{_account_of(failed)}\n{advice}]" if failed else prompt
