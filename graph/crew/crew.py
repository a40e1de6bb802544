"""The agents of one session, and what they share."""

import asyncio
import contextvars
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.briefs import Attempt, Brief
from ...core.errors import ToolError
from ...core.events import Question
from ...core.messages import Result
from ...nodes.services import Services
from ...storage.journal import Journal
from ...storage.log import changes_in
from ...storage.sessions import SessionRecord
from ...storage.teams import Mail
from ...workspace.scope import covers, may_overlap
from .activity import Activity
from .worker import Worker

if TYPE_CHECKING:
    from ..session import Session

Opener = Callable[[Journal, Services], Awaitable[tuple["Session", Services]]]


class SessionCrew:
    def __init__(self, root: Services, opener: Opener) -> None:
        self.turn_to_write, self.activity = asyncio.Lock(), Activity()
        self.mail = Mail(root.journal.mail)
        self.at_work: dict[str, Services] = {}
        self.root, self._opener = root, opener
        self._workers: list[Worker] = []
        self._has_begun = False
        self.activity.add(1)  # the main agent

    async def delegate(
        self, parent: Services, briefs: Mapping[str, Brief]
    ) -> tuple[dict[str, Result], list[Question]]:
        if not self._has_begun:
            await self._pick_up()
        if not briefs:
            return {}, []
        ids = {call: call.replace("-", ".") for call in briefs}
        team = {brief.member: ids[call] for call, brief in briefs.items() if brief.member}
        places = asyncio.Semaphore(len(team) or parent.settings.max_agents)
        workers: dict[str, Worker] = {}
        for call, brief in briefs.items():
            earlier = [w for w in workers.values() if _must_follow(brief, w.brief)]
            workers[call] = Worker(self, parent, call, Attempt(brief, team=team), places, earlier)
        await self._run_all(list(workers.values()))

        questions = [question for worker in workers.values() for question in worker.questions]
        if team and not all(worker.is_resting for worker in workers.values()):
            return {}, questions  # those who rest may yet get mail from those who wait
        return {call: w.report for call, w in workers.items() if w.report}, questions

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
            if attempt and not f"{agent}.".startswith(f"{other}."):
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
        return all(re.match(rf"{re.escape(worker.id)}($|[.r])", agent) for worker in self._workers)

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

    async def _pick_up(self) -> None:
        """A command that a kill cut short gets its second snapshot before anyone else writes."""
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
        await self._crew.mail.send(key, own, team[to], text)

    async def wait(self) -> bool:
        async def has_mail() -> bool:
            return bool(self._crew.mail.to(self._agent.record.id, self._agent.state.mail_read))

        return await self._crew.activity.wait_until(has_mail)


def _must_follow(brief: Brief, earlier: Brief) -> bool:
    both_write = not (brief.role.is_read_only or earlier.role.is_read_only)
    return both_write and may_overlap(brief.scope, earlier.scope)
