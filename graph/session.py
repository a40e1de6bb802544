"""One conversation. Every front end drives this class, and reads its events."""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

from ..context.view import cut_at
from ..core.errors import UsageError
from ..core.events import Done, Event, Question
from ..core.layers import Layer, combine
from ..core.messages import Message
from ..core.settings import Settings
from ..core.text import one_line, storable
from ..nodes.review import digest_of_question
from ..nodes.services import Services
from ..storage.answers import Answer
from .feed import Feed
from .thread import Thread
from .wiring import Graph

LONGEST_MESSAGE = 10_000_000
_KEPT_SETTINGS = {"mode", "max_steps", "max_tokens", "context_window", "disabled_tools"}


class Session:
    def __init__(self, graph: Graph, services: Services, feed: Feed, *, is_new: bool) -> None:
        self._thread = Thread(graph, services)
        self._services, self._feed, self._is_new = services, feed, is_new
        self._running: asyncio.Task[Done] | None = None
        self._is_cancelled = self._is_closed = False
        self._keep_settings()

    @property
    def id(self) -> str:
        return self._services.record.id

    @property
    def is_new(self) -> bool:
        """Nothing has been said in it yet."""
        return self._is_new

    @property
    def model(self) -> str:
        return self._services.model.endpoint.name

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def directory(self) -> Path:
        return self._services.places.start

    @property
    def trace_path(self) -> Path:
        return self._services.folder.trace

    @property
    def status(self) -> str:
        """How its last run ended."""
        return self._services.record.status

    @property
    def tools(self) -> dict[str, bool]:
        """Each tool's name, and whether it is on."""
        disabled = self.settings.disabled_tools
        return {name: name not in disabled for name in self._services.toolbox.all}

    async def stream(self, message: str | None = None) -> AsyncGenerator[Event]:
        """Run a turn, or with no message carry on an unfinished one. `Done` is always last.

        Answer each `Question` before asking for the next event and the run goes on. Leave one
        unanswered and it ends as `needs_approval`, to be carried on at any later time.
        """
        message = self._checked(message)
        await self._interrupt()
        self._is_cancelled = False
        while True:
            running = self._running = asyncio.create_task(self._thread.run(message))
            events = self._feed.listen_until(running)
            try:
                while (event := await events.get()) is not None:
                    yield event
            finally:
                await _ended(running)
            done, message = await self._thread.outcome_of(running), None
            for question in done.pending:
                if not self._is_cancelled and question in await self.pending():
                    yield question
            if self._is_cancelled and done.pending:
                done = await self._thread.set_aside()
            if not done.pending or await self.pending():
                break
        yield self._feed.finish(done, await self.pending())

    async def run(self, message: str | None = None) -> Done:
        """The same, for callers who want only the outcome."""
        async for event in self.stream(message):
            if isinstance(event, Done):
                return event
        raise AssertionError("a stream ends with Done")

    async def messages(self) -> list[Message]:
        """The conversation since it was last cleared, whatever compaction has folded."""
        state = await self._thread.state()
        return [e.message for e in self._services.log.path(state.head, after=state.cut["cleared"])]

    async def pending(self) -> list[Question]:
        """The questions that wait for an answer."""
        asked = self._services.record.pending
        answered = await self._services.answers.get_many([q.id for q in asked]) if asked else {}
        return [question for question in asked if question.id not in answered]

    async def approve(self, question_id: str) -> None:
        await self._answer(question_id, Answer(allow=True))

    async def deny(self, question_id: str, reason: str = "") -> None:
        """The model is told, with the reason, and goes on."""
        await self._answer(question_id, Answer(allow=False, reason=storable(reason)))

    def cancel(self) -> None:
        """Stop the run and any command in it. The session stays as it is, and can be carried on."""
        if self._running and not self._running.cancelling():
            self._running.cancel()
        self._is_cancelled = True

    async def clear(self) -> None:
        """Empty the model's context. The stored history stays."""
        await self._interrupt()
        if not self._is_new:
            await self._thread.end_turn({"cut": cut_at(self._services.log.newest), "todos": []})

    async def enable_tools(self, *names: str) -> None:
        self._services.toolbox.require(names)
        await self._configure(disabled_tools=sorted({*self.settings.disabled_tools} - {*names}))

    async def disable_tools(self, *names: str) -> None:
        self._services.toolbox.require(names)
        await self._configure(disabled_tools=sorted({*self.settings.disabled_tools, *names}))

    async def close(self) -> None:
        """Let another process open it. The agent does this for all its sessions when it ends."""
        if not self._is_closed:
            self._is_closed = True
            await self._interrupt()
            await self._services.close()
            self._services.folder.close(discard=self._is_new)

    def _checked(self, message: str | None) -> str | None:
        if self._is_closed:
            raise UsageError(f"Session {self.id} is closed. Open it again with Agent.resume.")
        if message is None and not self._is_new:
            return None
        if message is None or not message.strip():
            raise UsageError("The task is empty. Say what Piton should do.")
        if len(message) > LONGEST_MESSAGE:
            raise UsageError(
                f"A message may have {LONGEST_MESSAGE:,} characters. Name a file instead."
            )
        message, record = storable(message), self._services.record
        record.name = record.name or one_line(message.strip().partition("\n")[0], 60)
        self._is_new = False
        return message

    async def _interrupt(self) -> None:
        if self._running:
            await _ended(self._running)

    async def _answer(self, question_id: str, answer: Answer) -> None:
        for question in await self.pending():
            if question.id == question_id:
                answer["shown"] = digest_of_question(question)
                return await self._services.answers.put(question_id, answer)
        raise UsageError(f"No question {question_id!r} is waiting for an answer.")

    async def _configure(self, **changes: Any) -> None:
        current = Layer("session", self.settings.model_dump())
        self._services.change_settings(combine([current, Layer("option", changes)]))
        self._keep_settings()
        if not self._is_new:
            await self._services.sessions.save(self._services.record)

    def _keep_settings(self) -> None:
        kept = self.settings.model_dump(include=_KEPT_SETTINGS, exclude_none=True)
        self._services.record.settings = kept | {"model": self.model}


async def _ended(running: asyncio.Task[Done]) -> None:
    """Cancel it, once only, so that it can stop its command and save its status."""
    if not running.done():
        if not running.cancelling():
            running.cancel()
        await asyncio.wait([running])
