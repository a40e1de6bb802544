"""Putting a question to the editor. Anything but a clear yes is a no."""

import asyncio

from acp import RequestError, schema
from pydantic import ValidationError

from ...core.errors import UsageError
from ...core.events import Question
from ...core.text import printable
from ...graph import Session
from ..approving import POLL_SECONDS
from . import calls
from .thread import Thread


async def put(
    question: Question, session: Session, thread: Thread, cancelled: asyncio.Event
) -> None:
    """Until it is answered, there or by another process, or its turn is cancelled."""
    if cancelled.is_set():
        return
    asking = asyncio.create_task(_ask(question, session, thread))
    try:
        while not (await asyncio.wait([asking], timeout=POLL_SECONDS))[0]:
            if cancelled.is_set() or question not in await session.pending():
                return
    finally:
        asking.cancel()
    if (outcome := asking.result()) is None or cancelled.is_set():
        return
    if outcome.outcome == "cancelled":
        cancelled.set()
        session.cancel()
        return
    is_allowed = outcome.option_id in ("once", "always")
    try:
        if is_allowed:
            always = question.rules if outcome.option_id == "always" else ()
            await session.approve(question.id, always=always)
        else:
            await session.deny(question.id)
    except UsageError as error:  # another process was quicker
        await thread.tell(str(error))
        return
    if not question.id.startswith(f"{session.id}-"):  # a sub-agent's call sends no events here
        await thread.show_call(calls.closed(question.id, has_failed=not is_allowed))


async def _ask(
    question: Question, session: Session, thread: Thread
) -> schema.AllowedOutcome | schema.DeniedOutcome | None:
    card, options = calls.asking(question, session.directory), _options_for(question)
    try:
        await thread.show_call(card)
        return (await thread.editor.request_permission(session.id, card, options)).outcome
    except (RequestError, ValidationError, ConnectionError):  # so the question is parked
        return None


def _options_for(question: Question) -> list[schema.PermissionOption]:
    always = printable(f"Allow {', '.join(question.rules)} in this session")
    options = [
        schema.PermissionOption(option_id="once", name="Allow", kind="allow_once"),
        schema.PermissionOption(option_id="always", name=always, kind="allow_always"),
        schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
    ]
    return [option for option in options if question.rules or option.kind != "allow_always"]
