"""Running one sub-agent's session until it ends, or until it waits and so does everyone else."""

import asyncio
from contextlib import aclosing, suppress

from ...core import events
from ...core.events import AgentProgress, Done, Failure
from ...core.text import one_line
from ...nodes.services import Services
from ..session import Session
from ..thread import NOTHING_UNFINISHED
from .roster import Roster


class Driver:
    def __init__(self, roster: Roster, call: str, session: Session, services: Services) -> None:
        self._roster, self._call, self._session, self._services = roster, call, session, services
        self._clock = roster.clock_of(services)

    async def drive(self, message: str | None, slots: asyncio.Semaphore) -> Done:
        while True:
            async with slots:
                done = await self._run(message)
            message = None
            if done.status != "needs_approval":
                return done
            self.tell("waiting for you")
            await self._roster.raise_questions(done.pending)

            async def is_answered(asked: int = len(done.pending)) -> bool:
                return len(await self._session.pending()) < asked or not asked

            if not await self._roster.activity.wait_until(is_answered):
                return done

    def tell(self, doing: str) -> None:
        record = self._services.record
        assert record.attempt
        brief, steps = record.attempt.brief, self._services.state.step
        name = brief.member or brief.role.name
        progress = AgentProgress(self._call, record.id, name, doing, steps, record.usage)
        self._roster.root.emit(progress)

    async def _run(self, message: str | None) -> Done:
        with suppress(TimeoutError):
            async with self._clock.running(), aclosing(self._session.stream(message)) as stream:
                async for event in stream:
                    if isinstance(event, Done):
                        return event
                    self._pass_on(event)
        failure = Failure("limit", f"It took over {self._services.settings.agent_timeout:g} s.")
        return Done(self._session.id, "limit", error=failure)

    def _pass_on(self, event: events.Event) -> None:
        match event:
            case events.NodeStarted(node="llm"):
                self.tell("thinking")
            case events.ToolStarted():
                self.tell(one_line(f"{event.tool} {event.subject}", 80))
            case events.Retrying():
                self.tell(f"retrying in {event.seconds:.0f} s")
            case events.Notice() if event.text != NOTHING_UNFINISHED:
                self._roster.root.emit(events.Notice(f"{self._session.id}: {event.text}"))
            case events.Traffic():
                self._roster.root.emit(event)
            case _:
                pass
