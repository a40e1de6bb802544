"""Sending one message, and following its task until it ends or waits. Nothing is sent twice."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from uuid import uuid4

from a2a.client import Client
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    StreamResponse,
)
from a2a.utils.errors import TaskNotFoundError

from ...core.errors import ToolError
from ...core.settings import RemoteAgent
from ...core.text import storable
from .answer import ENDED, WAITING, Answer, state_of
from .connection import connected

_CARD_SECONDS = 15
_CANCEL_SECONDS = 2
_POLL_SECONDS = 1


async def send(
    agent: RemoteAgent, environment: Mapping[str, str], text: str, answer: Answer
) -> None:
    """`answer` comes with the ids to go on from. It keeps what arrived, if this fails too."""
    async with connected(agent, environment, min(_CARD_SECONDS, agent.timeout)) as connection:
        try:
            await _exchange(connection.client, text, answer, agent.timeout)
        except BaseException:
            await _call_off(connection.client, answer)
            raise
    answer.finish()
    if answer.failure:
        raise ToolError(answer.failure)


async def _exchange(client: Client, text: str, answer: Answer, seconds: float) -> None:
    try:
        async with (
            asyncio.timeout(seconds) as silence,
            aclosing(_events(client, text, answer)) as events,
        ):
            async for event in events:
                answer.take(event)
                silence.reschedule(asyncio.get_running_loop().time() + seconds)
                # A stream may open with the task as it stood, still waiting for this very message.
                if answer.state in ENDED or (answer.is_settled and not event.HasField("task")):
                    break
    except TimeoutError:
        raise ToolError(
            f"It was silent for {seconds:g} s, and may have done some of the work. "
            "If it needs longer, raise its timeout.",
            "timeout",
        ) from None
    if not answer.is_settled:
        raise ToolError("Its answer is not valid A2A: it has no message or task. Check its server.")


async def _events(client: Client, text: str, answer: Answer) -> AsyncGenerator[StreamResponse]:
    if answer.task_id and not await _still_waits(client, answer):
        answer.note("Its last task no longer waits, so this starts a new one.")
        answer.task_id = ""
    message = Message(
        message_id=str(uuid4()),
        role=Role.ROLE_USER,
        parts=[Part(text=storable(text))],
        context_id=answer.context_id,
        task_id=answer.task_id,
    )
    async for event in client.send_message(SendMessageRequest(message=message)):
        yield event
    last = None
    while answer.state and answer.task_id and not answer.is_settled:  # it went on without us
        await asyncio.sleep(_POLL_SECONDS)
        task = await client.get_task(GetTaskRequest(id=answer.task_id))
        if task != last:
            last = task
            yield StreamResponse(task=task)


async def _still_waits(client: Client, answer: Answer) -> bool:
    try:
        task = await client.get_task(GetTaskRequest(id=answer.task_id))
    except TaskNotFoundError:
        return False
    if is_waiting := state_of(task.status) in WAITING:
        answer.follow(task)
    return is_waiting


async def _call_off(client: Client, answer: Answer) -> None:
    """Nobody will read the rest. The agent is free to refuse, or to be gone."""
    if answer.state and answer.task_id and not answer.is_settled:
        with suppress(Exception):
            async with asyncio.timeout(_CANCEL_SECONDS):
                await client.cancel_task(CancelTaskRequest(id=answer.task_id))
