import asyncio
from typing import ClassVar, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from ....core.text import one_line, printable

_T = TypeVar("_T")


class Dialog(ModalScreen[_T | None]):
    """Its answer is None if the user backs out."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "back_out", priority=True)]
    keys = "Enter accepts · Esc closes"

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading
        self._answer: asyncio.Future[_T | None] = asyncio.get_running_loop().create_future()

    async def ask(self, app: App[int]) -> _T | None:
        await app.push_screen(self)
        try:
            return await self._answer
        finally:
            if app.screen_stack and self.is_active:
                await self.dismiss()

    def answer(self, answer: _T | None) -> None:
        if not self._answer.done():
            self._answer.set_result(answer)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Content(printable(one_line(self._heading, 200)))
            box.border_subtitle = Content(self.keys)
            yield from self.body()

    def body(self) -> ComposeResult:
        yield from ()

    def action_back_out(self) -> None:
        self.answer(None)

    def on_screen_resume(self) -> None:
        if self._answer.done() and self.is_active:  # it was given up while another lay over it
            self.dismiss()
