"""The loop of line mode: read a message, run the turn, ask what must be asked."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Sequence
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from ...core import VERSION
from ...core.errors import Cancelled, PitonError
from ...core.events import Done, Question
from ...core.messages import Reply, Said
from ...core.text import counted, one_line
from ...graph import Agent, Session
from ...nodes.pausing import Stride
from ..diagnostics import Diagnostics
from ..drawing import MUTED
from ..options import Options
from ..setup.dialogue import Dialogue
from ..setup.terminal import TerminalDialogue
from ..signals import ENDING, on_signals
from ..slash import is_command, run_command
from .approval import Approval
from .prompts import Prompts
from .transcript import Transcript

_T = TypeVar("_T")


class LineChat:
    label = "> "

    def __init__(
        self, agent: Agent, session: Session, options: Options, diagnostics: Diagnostics
    ) -> None:
        self.agent, self.session = agent, session
        self.dialogue: Dialogue = TerminalDialogue(plain=options.plain)
        self._diagnostics = diagnostics
        self._transcript = Transcript(plain=options.plain or not sys.stdout.isatty())
        self._prompts = Prompts(plain=options.plain, label=self.label)
        self._first_stride: Stride | None = options.stride
        self._work: asyncio.Future[Any] | None = None
        self._is_leaving = False

    async def run(self, task: str | None) -> int:
        conversation = asyncio.create_task(self._converse(task))
        with (
            on_signals(conversation.cancel, *ENDING),
            on_signals(self._cancel, signal.SIGINT),
            on_signals(lambda: self.session.pause(), signal.SIGQUIT),
        ):
            await asyncio.wait([conversation])
        if not self.session.is_new:
            with suppress(OSError):  # the terminal may be gone
                self._transcript.say(f"Resume with: piton --resume {self.session.id}", MUTED)
        return 130 if conversation.cancelled() else conversation.result()

    def say(self, text: str) -> None:
        self._transcript.say(text)

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        self._transcript.table(rows)

    def leave(self) -> None:
        self._is_leaving = True

    async def turn(self, message: str | None, stride: Stride | None = None) -> None:
        transcript = self._transcript
        with transcript:
            async with aclosing(self.session.stream(message, stride=stride)) as events:
                async for event in events:
                    transcript.show(event)
                    self._diagnostics.see(event, lambda line: transcript.say(line, MUTED))
                    if isinstance(event, Question) and not await self._ask(event):
                        return
                    if isinstance(event, Done):
                        self._conclude(event)

    async def switch_to(self, session: Session) -> None:
        await self._settle_jobs()
        self.session = session
        await self.take_up(None)

    async def take_up(self, task: str | None) -> None:
        self.session.listen(
            lambda notice: self._prompts.above(lambda: self._transcript.show(notice))
        )
        await self._greet()
        status, stride, self._first_stride = self.session.status, self._first_stride, None
        if task or status not in ("done", "cancelled", "paused"):
            await self.turn(task, stride)
        elif status != "done":
            self._transcript.say(f"The last turn was {status}. /continue carries it on.", "yellow")
        else:
            self._first_stride = stride

    async def handle(self, line: str) -> None:
        if is_command(line):
            await run_command(self, line)
        elif line:
            stride, self._first_stride = self._first_stride, None
            await self.turn(line, stride)

    async def ask(self, question: str) -> str | None:
        try:
            return await self._prompts.answer(question)
        except (KeyboardInterrupt, EOFError):
            return "n"

    async def cancellable(self, work: Awaitable[_T]) -> _T:
        """Ctrl-C stops it, and not the chat."""
        self._work = asyncio.ensure_future(work)
        try:
            await asyncio.wait([self._work])
        finally:
            self._work.cancel()
        if self._work.cancelled():
            raise Cancelled("Cancelled.")
        return self._work.result()

    async def _converse(self, task: str | None) -> int:
        await self.take_up(task)
        while not self._is_leaving:
            try:
                await self.handle(await self._prompts.message())
            except KeyboardInterrupt:
                self._transcript.say("Ctrl-D or /exit leaves.", MUTED)
            except EOFError:
                self.leave()
            except PitonError as error:
                self._transcript.say(str(error), "red")
        await self._settle_jobs()
        return 0

    async def _settle_jobs(self) -> None:
        keeps = False
        if running := self.session.jobs.running():
            self.table([(job.id, one_line(job.command, 70)) for job in running])
            with suppress(KeyboardInterrupt, EOFError):
                question = f"Stop {counted(len(running), 'background job')}? [Y/n]"
                keeps = (await self._prompts.answer(question)).lower() in ("n", "no")
        await self.session.close(keep_jobs=keeps)

    async def _greet(self) -> None:
        session, say = self.session, self._transcript.say
        say(f"Piton {VERSION} · {session.model} · session {session.id}", "bold")
        say(f"{session.directory} · mode {session.settings.mode} · /help lists commands", MUTED)
        say(
            session.access.where_commands_run[0].upper() + session.access.where_commands_run[1:],
            MUTED,
        )
        history = await session.messages()
        if asked := [m for m in history if isinstance(m, Said) and m.by == "user"]:
            say(f"> {one_line(asked[-1].text, 300)}", MUTED)
        if history and isinstance(history[-1], Reply):
            self._transcript.prose(history[-1].text)

    async def _ask(self, question: Question) -> bool:
        """False if the user has put it off."""
        self._transcript.pause()
        try:
            await Approval(question, self.session, self._transcript, self._prompts).ask()
        except (KeyboardInterrupt, EOFError) as key:
            self._transcript.say(
                "The question waits. /continue asks it again; a new message drops it.", "yellow"
            )
            self._is_leaving = isinstance(key, EOFError)
            return False
        self._transcript.resume()
        return True

    def _cancel(self) -> None:
        self.session.cancel()
        if self._work:
            self._work.cancel()

    def _conclude(self, done: Done) -> None:
        self._transcript.pause()
        if done.error:
            self._transcript.say(f"{done.error.message} /continue carries on.", "red")
        elif done.status == "paused":
            self._transcript.say(f"{done.notices[-1]} /step, /state or /continue.", "yellow")
        elif done.status == "cancelled":
            self._transcript.say("Cancelled. Say what to do next, or /continue.", "yellow")
