"""The answers to a question, which every interactive front end offers."""

from collections.abc import Awaitable, Callable
from typing import Literal

from ..core.events import Question
from ..core.text import printable
from ..graph import Session

Yes = Literal["once", "edited", "session", "project"]
Edit = Callable[[str, str], Awaitable[str]]  # from a label and a text to the text that is wanted
POLL_SECONDS = 0.3  # for an answer from another process


async def approve(question: Question, how: Yes, session: Session, edit: Edit) -> None:
    if how == "once":
        await session.approve(question.id)
    elif how == "edited":
        arguments = {
            name: await edit(f"{printable(name)}:", value)
            for name, value in question.arguments.items()
            if isinstance(value, str)
        }
        await session.approve(question.id, arguments=arguments)
    else:
        rules = [await edit("Always allow:", rule) for rule in question.rules]
        await session.approve(question.id, always=list(filter(None, rules)), scope=how)
