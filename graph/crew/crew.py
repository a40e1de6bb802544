"""Giving each call that delegates a worker, and running the workers side by side."""

import asyncio
import contextvars
import re
from collections.abc import Mapping
from pathlib import Path

from ...core.briefs import Attempt, Brief, agent_started_by
from ...core.events import Question
from ...core.messages import Result
from ...nodes.services import Services
from ...storage.journal import Journal
from ...storage.log import changes_in
from ...workspace.scope import covers, may_overlap
from .attempts import TaskWorker
from .member import Member, TeamMailbox
from .roster import Opener, Roster
from .worker import Worker


class SessionCrew(Roster):
    """What the nodes know as `Crew`."""

    def __init__(self, root: Services, opener: Opener) -> None:
        super().__init__(root, opener)
        self._workers: list[Worker] = []
        self._has_picked_up = False

    async def delegate(
        self, parent: Services, briefs: Mapping[str, Brief]
    ) -> tuple[dict[str, Result], list[Question]]:
        await self.pick_up()
        if not briefs:
            return {}, []
        ids = {call: agent_started_by(call) for call in briefs}
        team = {brief.member: ids[call] for call, brief in briefs.items() if brief.member}
        slots = asyncio.Semaphore(len(team) or parent.settings.max_agents)
        depths = await parent.board.depths()  # a task on the board starts after those it needs
        in_order = sorted(briefs, key=lambda call: depths.get(briefs[call].board_id or 0, 0))
        workers: dict[str, Worker] = {}
        for call in in_order:
            brief = briefs[call]
            earlier = [w for w in workers.values() if _must_follow(brief, w.brief)]
            kind = Member if brief.member else TaskWorker
            workers[call] = kind(self, parent, call, Attempt(brief, team=team), slots, earlier)
        with self.clock_of(parent).stopped():
            await self._run_all(list(workers.values()))

        questions = [question for worker in workers.values() for question in worker.questions]
        if team and not all(worker.is_resting for worker in workers.values()):
            return {}, questions  # those who rest may yet get mail from those who wait
        return {call: w.report for call, w in workers.items() if w.report}, questions

    async def abandon(self, call: str) -> Result | None:
        await self.pick_up()
        index, first = self.root.journal.index, agent_started_by(call)
        report = None
        for record in await index.agents_of(self.root.record.id):
            if not (record.attempt and _descends(record.id, first)):
                continue
            if record.id == first:
                report = record.attempt.report
            if record.status != "done":
                record.status, record.pending = "cancelled", ()
                await Journal(index, record).save()
            await self.root.board.release(record.attempt.brief.board_id, record.id)
        return report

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

    def works_alone(self, agent: str) -> bool:
        return all(_descends(agent, worker.id) for worker in self._workers)

    def mailbox_of(self, agent: Services) -> TeamMailbox | None:
        attempt = agent.record.attempt
        return TeamMailbox(self, agent, attempt) if attempt and attempt.brief.member else None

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
        if self._has_picked_up:
            return
        self._has_picked_up = True
        await self.mail.load()
        for record in await self.root.journal.index.agents_of(self.root.record.id):
            if record.status == "running":
                session, _ = await self.open_by_id(record.id)
                await session.debugger.settle_if_begun()
                await session.close(keep_jobs=True)


def _descends(agent: str, first: str) -> bool:
    """It is that agent, a later attempt of it, or a sub-agent of one of those."""
    return bool(re.match(rf"{re.escape(first)}($|[.r])", agent))


def _must_follow(brief: Brief, earlier: Brief) -> bool:
    both_write = not (brief.role.is_read_only or earlier.role.is_read_only)
    return both_write and may_overlap(brief.scope, earlier.scope)
