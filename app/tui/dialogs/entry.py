from collections.abc import Sequence

from textual.app import ComposeResult
from textual.suggester import SuggestFromList
from textual.widgets import Input

from ...drawing import plain
from ..blocks import text_blocks
from ..viewer import Viewer
from .dialog import Dialog


class Entry(Dialog[str]):
    """One line of text. `about` is what led up to the question."""

    def __init__(
        self,
        question: str,
        default: str = "",
        *,
        about: str = "",
        suggestions: Sequence[str] = (),
        is_secret: bool = False,
    ) -> None:
        super().__init__(question)
        self._about = about
        suggester = SuggestFromList(suggestions, case_sensitive=False) if suggestions else None
        self._input = Input(
            placeholder=default, password=is_secret, suggester=suggester, compact=True
        )
        self._input.cursor_blink = False

    def body(self) -> ComposeResult:
        if self._about:
            yield (viewer := Viewer())
            viewer.blocks = text_blocks(self._about, plain)
            viewer.styles.height = self._about.count("\n") + 2
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.answer(event.value.strip() or self._input.placeholder)
