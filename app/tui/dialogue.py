"""Set-up's questions, as dialogs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from textual.app import App

from ...core.errors import Cancelled
from ..setup.dialogue import run_interruptibly
from .dialogs.dialog import Dialog
from .dialogs.entry import Entry
from .dialogs.picker import Picker

_T = TypeVar("_T")


class ScreenDialogue:
    def __init__(self, app: App[int], say: Callable[[str], None]) -> None:
        self._app, self._say = app, say
        self._said: list[str] = []  # since the last question, which a dialog would cover

    def say(self, text: str) -> None:
        self._said.append(text)
        self._say(text)

    async def choose(self, question: str, labels: Sequence[str]) -> int:
        return await self.answer_to(Picker(question, [(label,) for label in labels]))

    async def ask(self, question: str, default: str = "", suggestions: Sequence[str] = ()) -> str:
        about = "\n".join(self._said)
        return await self.answer_to(Entry(question, default, about=about, suggestions=suggestions))

    async def ask_secret(self, question: str) -> str:
        return await self.answer_to(Entry(question, is_secret=True))

    async def wait_for(self, work: Callable[[], object]) -> None:
        failure = None
        with self._app.suspend():
            try:
                run_interruptibly(work)
            except Exception as error:  # raised inside, it would leave the screen suspended
                failure = error
        if failure:
            raise failure

    async def answer_to(self, dialog: Dialog[_T]) -> _T:
        self._said = []
        if (answer := await dialog.ask(self._app)) is None:
            raise Cancelled("Cancelled.")
        return answer
