"""`piton approve` and `piton deny`: store the answer, and see that somebody runs on."""

import time
from contextlib import suppress

from ..core.briefs import root_of
from ..core.errors import SessionInUse
from ..core.events import Done
from ..graph import Agent, Session
from ..storage.answers import Answers
from .options import Answering

_PATIENCE_SECONDS = 5


async def answered_session(
    agent: Agent, answering: Answering, *, keep_files: bool
) -> Session | Done:
    """The session, to be run on; or, if another Piton has it open, the outcome so far."""
    ids, session_id = answering.ids, root_of(answering.ids[0])
    await agent.questions(ids)
    session = None
    with suppress(
        SessionInUse
    ):  # opened first, so that a wrong workspace does not use up the answer
        session = await agent.resume(session_id, keep_files=keep_files)
    await agent.answer(
        ids, allow=answering.allow, arguments=answering.arguments, reason=answering.reason
    )

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while session is None:
        asked = (await agent.index.find(session_id)).pending
        if ids[0] not in [question.id for question in asked]:
            return Done(
                session_id, "done", notices=("The Piton that has the session open has gone on.",)
            )
        waiting = await Answers(agent.index.database, session_id).unanswered(asked)
        if waiting or time.monotonic() > deadline:
            stored = "The answer is stored, for the Piton that has the session open."
            return Done(session_id, "needs_approval", pending=tuple(waiting), notices=(stored,))
        with suppress(SessionInUse):  # its holder may only have been answering too
            session = await agent.resume(session_id, keep_files=keep_files)
    return session
