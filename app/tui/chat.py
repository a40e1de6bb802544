"""The full screen's side of a chat: events to widgets, and questions to dialogs."""

import asyncio
import os
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from ...core import VERSION, events
from ...core.errors import Cancelled, PitonError, ProviderError
from ...core.messages import Image
from ...graph import Agent, Session
from ...nodes.pausing import Stride
from .. import clipboard, drawing
from ..approving import POLL_SECONDS, approve
from ..chat import Chat, Rows
from ..diagnostics import Diagnostics
from ..drafts import Draft
from ..options import Options
from ..slash import is_command
from .blocks import Message
from .conversation import Conversation
from .dialogs.approval import ApprovalDialog
from .dialogs.editor import Editor
from .dialogs.entry import Entry
from .dialogs.picker import Picker
from .dialogue import ScreenDialogue
from .sidebar.sidebar import Sidebar
from .viewer import Block
from .voice import ScreenSpeaker

if TYPE_CHECKING:
    from .app import PitonApp


class ScreenChat(Chat):
    def __init__(
        self,
        app: "PitonApp",
        agent: Agent,
        session: Session,
        options: Options,
        diagnostics: Diagnostics,
    ) -> None:
        super().__init__(agent, session, options, diagnostics)
        self.app, self.status = app, app.status
        self.conversation, self.sidebar = Conversation(app.viewer, agent.index.home), Sidebar(self)
        self.dialogue = self._dialogs = ScreenDialogue(app, self.say)
        self.speaker = ScreenSpeaker(self)
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns = 0  # under way; for a moment there are two, as one takes over
        self._last_in_line = self._being_handled = asyncio.Event()
        self._last_in_line.set()
        self._steering: list[Block] = []  # messages that the run has yet to read
        self._last_said = ""
        self._early: list[Draft] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._turns or self._work)

    def start(self, work: Coroutine[Any, Any, object], *, is_quiet: bool = False) -> None:
        """Beside whatever else is under way. Its failure is told, and ends nothing."""

        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                self.say(str(PitonError.of(error, "The session is saved.")), "bad")
            if not is_quiet:
                await self._catch_up()

        self._tasks.add(task := asyncio.create_task(guarded()))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # if it was cancelled before it began

    async def stop(self) -> None:
        self.cancel()
        if self.app.prompt.text.strip():
            self.app.prompt.remember(self.app.prompt.draft)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def begin(self, task: str | None, early: list[Draft]) -> None:
        """`early` is what was sent while the engine was loading."""
        self._early = early
        await self.take_up(task)

    def submit(self, draft: Draft) -> None:
        self.app.prompt.remember(draft)
        self.app.viewer.to_end()
        self._handle_in_order(draft)

    def run_line(self, line: str) -> None:
        """For a key. It is dropped if an earlier command is still at work."""
        if self._last_in_line.is_set():
            self._handle_in_order(Draft(line))

    def say(self, text: str, style: str = "") -> None:
        self._last_said = text
        self.conversation.say(text, style)

    def table(self, rows: Rows) -> None:
        self._last_said = "\n".join("  ".join(row) for row in rows)
        self.conversation.add(Block(drawing.table(rows)))

    def show(self, event: events.Event) -> None:
        self.conversation.show(event)
        match event:
            case events.NodeStarted():
                self.status.node = event.node
                self.sidebar.outdate()
            case events.AgentProgress():
                self.sidebar.outdate()
            case events.Planned():
                self.status.context_used, self.status.queued = event.tokens / event.window, 0
                self._steering = []
            case events.Retrying():
                self.status.retry = event, time.monotonic() + event.seconds
            case events.Done() if event.status == "done" and event.changed_files:
                self.sidebar.select("Diff")
            case _:
                pass

    def leave(self) -> None:
        self.app.leaving.set()

    def use_theme(self, name: str) -> None:
        self.app.use_theme(name)

    def expand_calls(self, is_expanded: bool) -> None:
        self.conversation.expand(is_expanded)

    async def paste(self) -> None:
        prompt, clip = self.app.prompt, await asyncio.to_thread(clipboard.paste)
        prompt.insert(prompt.drafts.clipped(clip, prompt.draft))

    async def dictate(self) -> None:
        self.start(self.speaker.start_or_stop(), is_quiet=True)  # later lines need not wait

    async def ask(self, question: str, if_backed_out: str = "n") -> str | None:
        answer = await Entry(question, about=self._last_said).ask(self.app)
        return if_backed_out if answer is None else answer

    async def pick(self, title: str, rows: Rows, current: int | None = None) -> int | None:
        return await Picker(title, rows, current).ask(self.app)

    async def edit_file(self, path: Path) -> None:
        path.write_text(await self._edited(path.name, path.read_text("utf-8")), "utf-8")

    async def greet(self) -> None:
        session = self.status.session = self.session
        await self._restore()
        if session.is_new:
            self.conversation.add(Block(_welcome(session)))
        if self.app.console.color_system in ("standard", "windows"):
            self.say("This terminal shows under 256 colours. Try TERM=xterm-256color.", "warning")
        await self._catch_up()
        while self._early:
            self.submit(self._early.pop(0))

    async def run_command_line(self, line: str) -> None:
        first = len(self.conversation.cards)
        try:
            await super().run_command_line(line)
        finally:
            self.conversation.open_cards(self.conversation.cards[first : first + 1])

    async def send(self, message: str, images: Sequence[Image] = ()) -> None:
        self.conversation.add(block := Message(message))
        if self._turns:
            self._steering.append(block)
            self.status.queued = len(self._steering)
            self.session.steer(message, images)
        else:
            await super().send(message, images)

    async def turn(
        self, message: str | None, stride: Stride | None = None, images: Sequence[Image] = ()
    ) -> None:
        session, self._turns = self.session, self._turns + 1
        self._being_handled.set()
        self.app.set_running(True)
        try:
            await super().turn(message, stride, images)
        finally:
            self._turns -= 1
            self.app.set_running(self._turns > 0)
            if not (self._turns or session.status == "paused"):
                self._give_back_steering()
        self.app.ring_if_unwatched()

    async def put(self, question: events.Question) -> bool:
        self.app.ring_if_unwatched()
        asking = asyncio.create_task(self._put_here(question))
        try:
            while not (await asyncio.wait([asking], timeout=POLL_SECONDS))[0]:
                if question not in await self.session.pending() and not asking.done():
                    self.say("Answered elsewhere.", "muted")
                    return True
        finally:
            asking.cancel()
        return asking.result()

    async def _put_here(self, question: events.Question) -> bool:
        await self.app.until_the_user_is_free()
        while choice := await ApprovalDialog(question, self.app.prompt).ask(self.app):
            try:
                if choice in ("no", "reason"):
                    why = Entry("Why not, or what instead?")
                    reason = await self._dialogs.answer_to(why) if choice == "reason" else ""
                    await self.session.deny(question.id, reason)
                else:
                    await approve(question, choice, self.session, self._edited)
                return True
            except Cancelled:
                pass
            except PitonError as error:
                self.app.notify(str(error), severity="error", markup=False)
        return False

    async def _edited(self, label: str, text: str) -> str:
        return await self._dialogs.answer_to(Editor(label, text))

    def _handle_in_order(self, draft: Draft) -> None:
        """After all earlier ones have ended, or become a turn: /new must not race a message."""
        earlier, own = self._last_in_line, asyncio.Event()
        self._last_in_line = own

        async def handle() -> None:
            try:
                await earlier.wait()
                self._being_handled = own
                await self._handle_draft(draft)
            finally:
                own.set()

        self.start(handle())

    def _give_back_steering(self) -> None:
        """A run that stopped early has not read it, and a later one should not."""
        if unheard := self.session.take_back_steering():
            prompt = self.app.prompt
            prompt.draft = Draft(f"{unheard.text}\n{prompt.text}".strip(), prompt.draft.pills)
            self.conversation.remove(self._steering)
        self._steering = []

    async def _handle_draft(self, draft: Draft) -> None:
        session, rewrites = self.session, self.session.debugger.rewrites
        try:
            line, images = self.app.prompt.drafts.expanded(draft)
            if is_command(line):
                self.conversation.add(Block(drawing.plain(f"> {draft.text}", "muted")))
            await self.handle(line, images)
        except PitonError:
            if not (self.app.prompt.text or draft.text.startswith(("/", "!"))):
                self.app.prompt.draft = draft  # it was not sent
            raise
        if session is self.session and rewrites != session.debugger.rewrites:
            await self._restore()
            self.say(self._last_said)

    async def _restore(self) -> None:
        self.conversation.restore(await self.session.messages(), self.session.timeline.diff_of)

    async def _catch_up(self) -> None:
        self.sidebar.outdate()
        self.app.refresh_status()
        if not (self._turns or self.session.is_new):
            with suppress(ProviderError):  # the next turn will say so
                self.status.context_used = await self.session.context.share_used()
            self.app.refresh_status()


def _welcome(session: Session) -> Text:
    where, folder = session.access.where_commands_run, session.directory
    if folder.is_relative_to(home := os.path.expanduser("~")) and home != "/":
        folder = "~" / folder.relative_to(home)
    return Text.assemble(
        ("▲ Piton ", "title"),
        (f"{VERSION}\n", "muted"),
        drawing.plain(f"{folder}\n"),
        (f"{where[0].upper()}{where[1:]}.\n\n", "muted"),
        ("Every move is a checkpoint. ", ""),
        ("Ctrl-T opens the timeline, and /undo takes a turn back.", "muted"),
    )
