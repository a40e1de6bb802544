"""Putting a question to the user. Anything but a clear yes is a no."""

from ...core.events import Question
from ...graph import Session
from .prompts import Prompts
from .transcript import Transcript


async def ask(
    question: Question, session: Session, transcript: Transcript, prompts: Prompts
) -> None:
    transcript.preview(question)
    while True:
        word, _, rest = (await prompts.answer("Allow? [y/N]")).partition(" ")
        match word.lower().rstrip(",:"):
            case "y" | "yes" if not rest:
                return await session.approve(question.id)
            case "" | "n" | "no":
                return await session.deny(question.id, rest.strip())
            case _:
                transcript.say("Type y, or n, or n followed by what to do instead.")
