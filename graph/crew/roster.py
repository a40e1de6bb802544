"""The agents of one session: opening them, and what they share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from ...core.briefs import Attempt
from ...core.events import Question
from ...nodes.services import Services
from ...storage.journal import Journal
from ...storage.mail import Mail
from ...storage.sessions import SessionRecord
from ..session import Session
from .activity import Activity
from .clock import Clock

Opener = Callable[[Journal, Services], Awaitable[tuple[Session, Services]]]


class Roster:
    def __init__(self, root: Services, opener: Opener) -> None:
        self.root = root
        self.at_work: dict[str, Services] = {}  # the sub-agents that a worker has open, by id
        self.mail = Mail(root.journal.mail)
        self.activity = Activity()
        self.activity.add(1)  # the main agent
        self._opener = opener
        self._writing = asyncio.Lock()
        self._clocks: dict[str, Clock] = {}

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
    ) -> tuple[Session, Services]:
        """As it was left; or, given an attempt, new if it has never run."""
        index, above = self.root.journal.index, parent.record
        record = await index.get(agent_id) or SessionRecord(
            agent_id, above.workspace, above.directory, root=self.root.record.id, attempt=attempt
        )
        # The session may have moved since this sub-agent last ran.
        record.workspace, record.directory = above.workspace, above.directory
        record.site = above.site
        journal = Journal(index, record)
        await journal.log.load()
        return await self._opener(journal, parent)

    async def open_by_id(self, agent_id: str) -> tuple[Session, Services]:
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

    async def is_held_up(self) -> bool:
        """By the user, who has a question to answer, has paused, or has set a limit."""
        root = self.root
        asked = await root.journal.answers.unanswered(root.record.pending)
        return bool(asked or root.pausing.request or root.out_of_money)
