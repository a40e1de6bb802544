"""Putting a question to the user. Anything but a clear yes is a no."""

import asyncio
from dataclasses import dataclass

from ...core.errors import UsageError
from ...core.events import Question
from ...graph import Session
from ..approving import POLL_SECONDS, Yes, approve
from .prompts import Prompts
from .transcript import Transcript


@dataclass(frozen=True)
class Approval:
    question: Question
    session: Session
    transcript: Transcript
    prompts: Prompts

    async def ask(self) -> None:
        """Until it is answered, here or by another process."""
        self.transcript.preview(self.question)
        asking = asyncio.create_task(self._ask_here())
        try:
            while not (await asyncio.wait([asking], timeout=POLL_SECONDS))[0]:
                if self.question not in await self.session.pending() and not asking.done():
                    break
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        if asking.cancelled():
            self.transcript.say("Answered elsewhere.", "muted")
        elif key := asking.result():
            raise key

    async def _ask_here(self) -> BaseException | None:
        """Returns the key that put it off, since a task must not raise KeyboardInterrupt."""
        always = "; a or p: always, in this session or project" if self.question.rules else ""
        choices = f"y: yes; n [reason]: no; e: edit first{always}"
        while True:
            self.transcript.say(choices, "muted")
            try:
                if await self._take(await self.prompts.answer("Allow? [y/N]")):
                    return None
            except (KeyboardInterrupt, EOFError) as key:
                return key
            except UsageError as error:
                self.transcript.say(str(error), "bad")

    async def _take(self, typed: str) -> bool:
        word, _, rest = typed.partition(" ")
        match word.lower().rstrip(",:"), rest.strip():
            case "y" | "yes", "":
                await self._approve("once")
            case "" | "n" | "no", reason:
                await self.session.deny(self.question.id, reason)
            case "e" | "edit", "":
                await self._approve("edited")
            case "a" | "always", "" if self.question.rules:
                await self._approve("session")
            case "p" | "project", "" if self.question.rules:
                await self._approve("project")
            case _:
                return False
        return True

    async def _approve(self, how: Yes) -> None:
        await approve(self.question, how, self.session, self.prompts.edit)
        if how == "edited":
            self.transcript.forget_preview(self.question)
