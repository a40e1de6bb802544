"""The agents of one session, and what they share."""

import asyncio
import contextvars
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.briefs import Attempt, Brief, agent_started_by
from ...core.errors import ToolError
from ...core.events import Question
from ...core.messages import Result
from ...nodes.services import Services
from ...storage.journal import Journal
from ...storage.log import changes_in
from ...storage.mail import Mail
from ...storage.sessions import SessionRecord
from ...workspace.scope import covers, may_overlap
from .activity import Activity
from .clock import Clock
from .worker import Worker

if TYPE_CHECKING:
    from ..session import Session

Opener = Callable[[Journal, Services], Awaitable[tuple["Session", Services]]]


class SessionCrew:
    def __init__(self, root: Services, opener: Opener) -> None:
        self._writing, self.activity = asyncio.Lock(), Activity()
        self._clocks: dict[str, Clock] = {}
        self.mail = Mail(root.journal.mail)
        self.at_work: dict[str, Services] = {}
        self.root, self._opener = root, opener
        self._workers: list[Worker] = []
        self._has_begun = False
        self.activity.add(1)  # the main agent

    async def delegate(
        self, parent: Services, briefs: Mapping[str, Brief]
    ) -> tuple[dict[str, Result], list[Question]]:
        await self.pick_up()
        if not briefs:
            return {}, []
        ids = {call: agent_started_by(call) for call in briefs}
        team = {brief.member: ids[call] for call, brief in briefs.items() if brief.member}
        places = asyncio.Semaphore(len(team) or parent.settings.max_agents)
        workers: dict[str, Worker] = {}
        depths = await parent.board.depths()
        for call, brief in sorted(briefs.items(), key=lambda c: depths.get(c[1].board_id or 0, 0)):
            earlier = [w for w in workers.values() if _must_follow(brief, w.brief)]
            workers[call] = Worker(self, parent, call, Attempt(brief, team=team), places, earlier)
        with self.clock_of(parent).stopped():
            await self._run_all(list(workers.values()))

        questions = [question for worker in workers.values() for question in worker.questions]
        if team and not all(worker.is_resting for worker in workers.values()):
            return {}, questions  # those who rest may yet get mail from those who wait
        return {call: w.report for call, w in workers.items() if w.report}, questions

    async def abandon(self, call: str) -> Result | None:
        await self.pick_up()
        index, first, report = self.root.journal.index, agent_started_by(call), None
        for record in await index.agents_of(self.root.record.id):
            if not (record.attempt and _descends(record.id, first)):
                continue
            report = record.attempt.report if record.id == first else report
            if record.status != "done":
                record.status, record.pending = "cancelled", ()
                await Journal(index, record).save()
            await self.root.board.release(record.attempt.brief.board_id, record.id)
        return report

    @asynccontextmanager
    async def turn_to_write(self, agent: Services) -> AsyncIterator[None]:
        with self.clock_of(agent).stopped():
            await self._writing.acquire()
        try:
            yield
        finally:
            self._writing.release()

    def clock_of(self, agent: Services) -> Clock:
        return self._clocks.setdefault(agent.record.id, Clock(agent.settings.agent_timeout))

    async def open(
        self, parent: Services, agent_id: str, attempt: Attempt | None
    ) -> tuple["Session", Services]:
        """As it was left; or, given an attempt, new if it has never run."""
        index, above = self.root.journal.index, parent.record
        record = await index.get(agent_id) or SessionRecord(
            agent_id, above.workspace, above.directory, root=self.root.record.id, attempt=attempt
        )
        record.workspace, record.directory, record.site = (
            above.workspace,
            above.directory,
            above.site,
        )
        await (journal := Journal(index, record)).log.load()
        return await self._opener(journal, parent)

    async def open_by_id(self, agent_id: str) -> tuple["Session", Services]:
        """With the agents above it, whose rights bound its own."""
        above = agent_id.rpartition(".")[0]
        if above == self.root.record.id:
            return await self.open(self.root, agent_id, None)
        session, parent = await self.open_by_id(above)
        self.root.closing.push_async_callback(session.close, keep_jobs=True)
        return await self.open(parent, agent_id, None)

    async def raise_questions(self, questions: Sequence[Question]) -> None:
        """To the user at once, while other agents work on."""
        record = self.root.record
        record.pending = (*record.pending, *(q for q in questions if q not in record.pending))
        await self.root.journal.save()
        for question in questions:
            self.root.emit(question)

    def other_writer_of(self, path: Path, agent: str) -> str | None:
        root = self.root.places.root
        for other, services in [*self.at_work.items()]:
            attempt = services.record.attempt
            is_resting = services.record.status == "done"
            if attempt and not (is_resting or _descends(agent, other)):
                changed = (root / change.path for change in changes_in(services.log.since(0)))
                if covers(attempt.brief.scope, path, root) or path in changed:
                    return attempt.brief.member or other
        return None

    def agents_under(self, parent: Services) -> list[Services]:
        return [agent for agent in self.at_work.values() if agent.parent is parent]

    def is_driving(self, agent: Services) -> bool:
        return agent.record.id in self.at_work

    async def is_held_up(self) -> bool:
        """By the user, who has a question to answer, has paused, or has set a limit."""
        root = self.root
        asked = await root.journal.answers.unanswered(root.record.pending)
        return bool(asked or root.pausing.is_requested or root.out_of_money)

    def works_alone(self, agent: str) -> bool:
        return all(_descends(agent, worker.id) for worker in self._workers)

    def mailbox_of(self, agent: Services) -> "_Mailbox | None":
        attempt = agent.record.attempt
        return _Mailbox(self, agent, attempt) if attempt and attempt.brief.member else None

    async def _run_all(self, workers: list[Worker]) -> None:
        self._workers += workers
        self.activity.add(len(workers))
        # In a context of its own, or LangGraph would take each for a subgraph of this node.
        tasks = [asyncio.create_task(w.run(), context=contextvars.Context()) for w in workers]
        for task in tasks:
            task.add_done_callback(lambda _: self.activity.add(-1))
        try:
            with self.activity.idle():
                await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._workers = [worker for worker in self._workers if worker not in workers]
        for task in tasks:
            if not task.cancelled() and (error := task.exception()):
                raise error

    async def pick_up(self) -> None:
        """A command that a kill cut short gets its second snapshot before anyone else writes."""
        if self._has_begun:
            return
        self._has_begun = True
        await self.mail.load()
        for record in await self.root.journal.index.agents_of(self.root.record.id):
            if record.status == "running":
                session, _ = await self.open_by_id(record.id)
                await session.debugger.settle_if_begun()
                await session.close(keep_jobs=True)


class _Mailbox:
    def __init__(self, crew: SessionCrew, agent: Services, attempt: Attempt) -> None:
        self._crew, self._agent, self._attempt = crew, agent, attempt

    async def send(self, key: str, to: str, text: str) -> None:
        team, own = self._attempt.team, self._attempt.brief.member
        if to not in team or to == own:
            others = ", ".join(name for name in team if name != own) or "nobody"
            raise ToolError(f"There is no other member {to!r}. You can write to: {others}.")
        other = await self._agent.journal.index.get(team[to])
        if other and other.attempt and other.attempt.failure:
            raise ToolError(f"{to} has failed, and reads no mail. {other.attempt.failure}")
        await self._crew.mail.send(key, own, team[to], text)

    async def wait(self) -> bool:
        async def has_mail() -> bool:
            return bool(self._crew.mail.to(self._agent.record.id, self._agent.state.mail_read))

        with self._crew.clock_of(self._agent).stopped():
            return await self._crew.activity.wait_until(has_mail)


def _descends(agent: str, first: str) -> bool:
    """It is that agent, a later attempt of it, or a sub-agent of one of those."""
    return bool(re.match(rf"{re.escape(first)}($|[.r])", agent))


def _must_follow(brief: Brief, earlier: Brief) -> bool:
    both_write = not (brief.role.is_read_only or earlier.role.is_read_only)
    return both_write and may_overlap(brief.scope, earlier.scope)
