"""What line mode and the full screen share: from a line that was typed to a turn or a command."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import Cancelled, UsageError
from ..core.events import Done, Event, Question
from ..core.messages import Image
from ..core.text import counted, one_line
from ..graph import Agent, Session
from ..nodes.pausing import Stride
from ..workspace.images import image_of
from .diagnostics import Diagnostics
from .options import Options
from .setup.dialogue import Dialogue

_T = TypeVar("_T")
Rows = Sequence[Sequence[str]]


class Chat(ABC):
    """Slash commands are given one of these."""

    dialogue: Dialogue

    def __init__(
        self, agent: Agent, session: Session, options: Options, diagnostics: Diagnostics
    ) -> None:
        self.agent, self.session = agent, session
        self._diagnostics = diagnostics
        self._first_stride: Stride | None = options.stride
        self._inputs = options.inputs  # for the first message
        self._work: set[asyncio.Future[Any]] = set()

    @abstractmethod
    def say(self, text: str, style: str = "") -> None: ...

    @abstractmethod
    def table(self, rows: Rows) -> None: ...

    @abstractmethod
    def show(self, event: Event) -> None: ...

    @abstractmethod
    def leave(self) -> None: ...

    @abstractmethod
    def use_theme(self, name: str) -> None: ...

    @abstractmethod
    def expand_calls(self, is_expanded: bool) -> None: ...

    @abstractmethod
    async def paste(self) -> None:
        """From the clipboard into the next message."""

    @abstractmethod
    async def dictate(self) -> None:
        """From the microphone into the next message."""

    @abstractmethod
    async def ask(self, question: str, if_backed_out: str = "n") -> str | None: ...

    @abstractmethod
    async def pick(self, title: str, rows: Rows, current: int | None = None) -> int | None:
        """Line mode only lists them."""

    @abstractmethod
    async def edit_file(self, path: Path) -> None: ...

    @abstractmethod
    async def greet(self) -> None: ...

    @abstractmethod
    async def put(self, question: Question) -> bool:
        """Until it is answered. False if the user has put it off."""

    async def handle(self, line: str, images: dict[str, bytes] | None = None) -> None:
        from .slash import is_command, run_command

        if is_command(line):
            await run_command(self, line)
        elif line.startswith("!"):
            await self.run_command_line(line)
        elif line:
            await self.send(line, await asyncio.to_thread(_loaded, images or {}))

    async def send(self, message: str, images: Sequence[Image] = ()) -> None:
        stride, self._first_stride = self._first_stride, None
        await self.turn(message, stride, images)

    async def turn(
        self, message: str | None, stride: Stride | None = None, images: Sequence[Image] = ()
    ) -> None:
        inputs = ()
        if message:
            inputs, self._inputs = self._inputs, ()
        stream = self.session.stream(message, images=images, inputs=inputs, stride=stride)
        async with aclosing(stream) as events:
            async for event in events:
                self.show(event)
                self._diagnostics.see(event, lambda line: self.say(line, "muted"))
                if isinstance(event, Question) and not await self.put(event):
                    waits = "The question waits. /continue asks it again; a new message drops it."
                    self.say(waits, "warning")
                    return
                if isinstance(event, Done):
                    self._conclude(event)

    async def take_up(self, task: str | None) -> None:
        self.session.listen(self.show)
        await self.greet()
        status = self.session.status
        if task:
            await self.send(task)
        elif status in ("cancelled", "paused"):
            self.say(f"The last turn was {status}. /continue carries it on.", "warning")
        elif status != "done":
            stride, self._first_stride = self._first_stride, None
            await self.turn(None, stride)

    async def switch_to(self, session: Session) -> None:
        await self.close_session()
        self.session = session
        await self.take_up(None)

    async def close_session(self) -> None:
        keeps = False
        if running := self.session.jobs.running():
            self.table([(job.id, one_line(job.command, 70)) for job in running])
            answer = await self.ask(f"Stop {counted(len(running), 'background job')}? [Y/n]", "y")
            keeps = (answer or "").lower() in ("n", "no")
        await self.session.close(keep_jobs=keeps)

    async def cancellable(self, work: Awaitable[_T]) -> _T:
        """`cancel` stops it, and not the chat."""
        self._work.add(future := asyncio.ensure_future(work))
        try:
            await asyncio.wait([future])
        finally:
            future.cancel()
            self._work.discard(future)
        if future.cancelled():
            raise Cancelled("Cancelled.")
        return future.result()

    def cancel(self) -> None:
        self.session.cancel()
        for future in self._work:
            future.cancel()

    async def run_command_line(self, line: str) -> None:
        if not (command := line.lstrip("!").strip()):
            raise UsageError("Give a command after !. The model sees its output, except after !!.")
        is_shared = not line.startswith("!!")
        await self.cancellable(self.session.jobs.run(command, self.show, is_shared=is_shared))

    def _conclude(self, done: Done) -> None:
        if done.error and done.error.kind == "checks":
            self.say(f"{done.error.message} /continue runs them again.", "bad")
        elif done.error:
            self.say(f"{done.error.message} /continue carries on.", "bad")
        elif done.status == "paused":
            self.say(f"{done.notices[-1]} /step, /state or /continue.", "warning")
        elif done.status == "cancelled":
            self.say("Cancelled. Say what to do next, or /continue.", "warning")


def _loaded(images: dict[str, bytes]) -> list[Image]:
    try:
        return [image_of(data, pill.strip("[]")) for pill, data in images.items()]
    except ValueError as error:
        raise UsageError(str(error)) from None
