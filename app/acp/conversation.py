"""One session that the editor has open: its turns, one at a time."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress

from acp import Client, RequestError, schema

from ...core.errors import PitonError
from ...core.events import Done, Question
from ...core.messages import Message
from ...graph import Session
from .errors import error_for
from .permissions import put
from .prompts import Block, Prompt, commands_of, prompt_of
from .thread import Thread

_CARRY_ON = "/continue carries on."


class Conversation:
    def __init__(self, session: Session, editor: Client, held: AsyncExitStack) -> None:
        self.session, self._held = session, held
        self._thread = Thread(session, editor)
        self._one_turn = asyncio.Lock()
        self._cancelled = asyncio.Event()  # the newest turn's
        self._beginning: asyncio.Task[None] | None = None  # held, or it may be collected
        self._is_closing = False

    async def replay(self, messages: Sequence[Message]) -> None:
        await self._thread.replay(messages)
        if todos := await self.session.todos():
            await self._thread.show_plan(todos)
        if self.session.status != "done" and not await self.session.pending():
            await self._thread.tell(f"The last turn is unfinished. {_CARRY_ON}")

    def begin_after_this_request(self) -> None:
        """An editor drops what it is sent about a session before the response that opens it."""
        request = asyncio.current_task()
        assert request
        self._beginning = asyncio.create_task(self._begin(request, self._cancelled))

    async def prompt(self, blocks: Sequence[Block]) -> schema.PromptResponse:
        """It takes over from any turn that is under way."""
        self.cancel()
        cancelled = self._cancelled = asyncio.Event()
        async with self._one_turn:
            return await self._run(await prompt_of(blocks, self.session), cancelled)

    def cancel(self) -> None:
        self._cancelled.set()
        self.session.cancel()

    async def close(self) -> None:
        """A question that waits stays parked."""
        self._is_closing = True
        self.cancel()
        async with self._one_turn:
            await self._held.aclose()

    async def _begin(self, request: asyncio.Task[object], cancelled: asyncio.Event) -> None:
        await asyncio.wait([request])
        async with self._one_turn:
            with suppress(ConnectionError):  # the editor has gone
                try:
                    await self._thread.send(commands_of(self.session))
                    if not cancelled.is_set() and await self.session.pending():
                        await self._run(Prompt(None), cancelled)
                except (RequestError, PitonError) as error:  # no request waits for it
                    await self._thread.tell(str(error))

    async def _run(self, prompt: Prompt, cancelled: asyncio.Event) -> schema.PromptResponse:
        for notice in prompt.notices:
            await self._thread.tell(notice)
        stream = self.session.stream(prompt.text, images=prompt.images, inputs=prompt.inputs)
        async with aclosing(stream) as events:
            async for event in events:
                if cancelled.is_set():  # it may have come before there was a run to stop
                    self.session.cancel()
                await self._thread.show(event)
                if isinstance(event, Question):
                    await put(event, self.session, self._thread, cancelled)
                    if self._is_closing:  # reading on would set the question aside
                        return schema.PromptResponse(stop_reason="cancelled")
                if isinstance(event, Done):
                    return await self._conclude(event, cancelled)
        raise AssertionError("a stream ends with Done")

    async def _conclude(self, done: Done, cancelled: asyncio.Event) -> schema.PromptResponse:
        if cancelled.is_set() or done.status == "cancelled":
            return schema.PromptResponse(stop_reason="cancelled")
        if done.error and done.status == "limit":
            await self._thread.tell(f"{done.error.message} {_CARRY_ON}")
            return schema.PromptResponse(stop_reason="max_turn_requests")
        if done.error:
            advice = "" if done.error.kind == "checks" else f" {_CARRY_ON}"
            raise error_for(done.error.kind, done.error.message + advice)
        if done.status == "paused":
            await self._thread.tell(f"{done.notices[-1]} {_CARRY_ON}")
        elif done.pending:
            await self._thread.tell(
                "The editor gave no answer, so the question waits. /continue asks it again."
            )
        return schema.PromptResponse(stop_reason="end_turn")
