"""The loop of line mode: read a message, run the turn, ask what must be asked."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...core import VERSION
from ...core.errors import PitonError, UsageError
from ...core.events import Done, Event, Notice, Question
from ...core.messages import Image, Reply, Said
from ...core.text import one_line
from ...graph import Agent, Session
from ...nodes.pausing import Stride
from .. import clipboard
from ..amending import run_editor
from ..chat import Chat, Rows
from ..diagnostics import Diagnostics
from ..drafts import Draft, Drafts
from ..options import Options
from ..setup.terminal import TerminalDialogue
from ..signals import ENDING, on_signals
from ..slash import commands_of
from .approval import Approval
from .prompts import Prompts
from .transcript import Transcript


class LineChat(Chat):
    label = "> "

    def __init__(
        self, agent: Agent, session: Session, options: Options, diagnostics: Diagnostics
    ) -> None:
        super().__init__(agent, session, options, diagnostics)
        self.dialogue = TerminalDialogue(plain=options.plain)
        self._transcript = Transcript(
            plain=options.plain or not sys.stdout.isatty(), theme=session.settings.theme
        )
        self._prompts = Prompts(
            plain=options.plain,
            label=self.label,
            commands=lambda: {name: c.help for name, c in commands_of(self).items()},
        )
        self._drafts = Drafts(session.home, session.configuration.project.folder)
        self._draft = Draft()
        self._is_plain, self._is_leaving = options.plain, False

    async def run(self, task: str | None) -> int:
        conversation = asyncio.create_task(self._converse(task))
        with (
            on_signals(conversation.cancel, *ENDING),
            on_signals(self.cancel, signal.SIGINT),
            on_signals(lambda: self.session.pause(), signal.SIGQUIT),
        ):
            await asyncio.wait([conversation])
        if not self.session.is_new:
            with suppress(OSError):  # the terminal may be gone
                self.say(f"Resume with: piton --resume {self.session.id}", "muted")
        return 130 if conversation.cancelled() else conversation.result()

    def say(self, text: str, style: str = "") -> None:
        self._transcript.say(text, style)

    def table(self, rows: Rows) -> None:
        self._transcript.table(rows)

    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._prompts.above(lambda: self._transcript.show(event))
        elif isinstance(event, Done):
            self._transcript.pause()
        else:
            self._transcript.show(event)

    def leave(self) -> None:
        self._is_leaving = True

    def use_theme(self, name: str) -> None:
        self._transcript.use_theme(name)

    def expand_calls(self, is_expanded: bool) -> None:
        self._transcript.is_expanded = is_expanded

    async def paste(self) -> None:
        self._draft.text += self._drafts.clipped(
            await asyncio.to_thread(clipboard.paste), self._draft
        )

    async def dictate(self) -> None:
        from ..voice.dictation import dictated
        from .voice import LineSpeaker

        if not sys.stdin.isatty():
            raise UsageError("/voice needs a terminal.")
        configuration = self.session.configuration
        speaker = LineSpeaker(self.say, plain=self._is_plain)
        self._draft.text += await self.cancellable(dictated(configuration, speaker))
        self._prompts.forget_typed_keys()  # a second Enter would send it unread

    async def ask(self, question: str, if_backed_out: str = "n") -> str | None:
        try:
            return await self._prompts.answer(question)
        except (KeyboardInterrupt, EOFError):
            return if_backed_out

    async def pick(self, title: str, rows: Rows, current: int | None = None) -> int | None:
        self.table([("*" if n == current else "", *row) for n, row in enumerate(rows)])
        return None

    async def edit_file(self, path: Path) -> None:
        await run_editor(path)

    async def turn(
        self, message: str | None, stride: Stride | None = None, images: Sequence[Image] = ()
    ) -> None:
        with self._transcript:
            await super().turn(message, stride, images)

    async def greet(self) -> None:
        session, where = self.session, self.session.access.where_commands_run
        self.say(f"Piton {VERSION} · {session.model} · session {session.id}", "bold")
        self.say(
            f"{session.directory} · mode {session.settings.mode} · /help lists commands", "muted"
        )
        self.say(where[0].upper() + where[1:], "muted")
        history = await session.messages()
        if asked := [m for m in history if isinstance(m, Said) and m.by == "user"]:
            self.say(f"> {one_line(asked[-1].text, 300)}", "muted")
        if history and isinstance(history[-1], Reply):
            self._transcript.prose(history[-1].text)

    async def put(self, question: Question) -> bool:
        self._transcript.pause()
        try:
            await Approval(question, self.session, self._transcript, self._prompts).ask()
        except (KeyboardInterrupt, EOFError) as key:
            self._is_leaving = isinstance(key, EOFError)
            return False
        self._transcript.resume()
        return True

    async def _converse(self, task: str | None) -> int:
        await self.take_up(task)
        while not self._is_leaving:
            try:
                draft, self._draft = self._draft, Draft()
                draft.text = await self._prompts.message(draft.text)
                await self.handle(*self._drafts.expanded(draft))
            except KeyboardInterrupt:
                self.say("Ctrl-D or /exit leaves.", "muted")
            except EOFError:
                self.leave()
            except PitonError as error:
                self.say(str(error), "bad")
        await self.close_session()
        return 0
