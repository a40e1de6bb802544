"""Where a message is typed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import TextArea

from ...core.errors import UsageError
from ..drafts import PILL, Draft, Drafts

if TYPE_CHECKING:
    from .completions import Completions


class Prompt(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [("shift+enter,alt+enter,ctrl+j", "new_line")]

    @dataclass
    class Submitted(Message):
        draft: Draft

    def __init__(self, drafts: Drafts) -> None:
        super().__init__(placeholder="Ask for anything. / commands, @ files, ! shell, F1 help")
        self.cursor_blink = self.highlight_cursor_line = False
        self.completions: Completions | None = None
        self.instead_of_sending: Callable[[], None] | None = None  # commands are still sent
        self.drafts = drafts
        self._pills: dict[str, str] = {}
        self.earlier = drafts.history()
        self._position = len(self.earlier)
        self._set_aside = Draft()  # what was being typed, while the history is browsed

    @property
    def draft(self) -> Draft:
        return Draft(self.text, self._pills)

    @draft.setter
    def draft(self, draft: Draft) -> None:
        self.text, self._pills = draft.text, dict(draft.pills)
        self.move_cursor(self.document.end)

    def take_paste(self, text: str) -> None:
        try:
            self.replace(
                self.drafts.pasted(text, self.draft),
                *self.selection,
                maintain_selection_offset=False,
            )
        except UsageError as error:
            self.notify(str(error), severity="error", markup=False)

    def insert_words(self, words: str) -> None:
        """At the cursor, and apart from the words on either side."""
        row, column = self.cursor_location
        before, after = self.document[row][:column][-1:], self.document[row][column:][:1]
        if before.strip():
            words = f" {words}"
        if after.strip():
            words = f"{words} "
        self.insert(words)

    def remember(self, draft: Draft) -> None:
        if self.earlier[-1:] != [draft]:
            self.earlier.append(draft)
            self.drafts.remember(draft)
        self._position = len(self.earlier)

    def action_new_line(self) -> None:
        if self.completions is None:  # an Enter typed before the terminal was set up arrives so
            self._submit()
        else:
            self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if self.completions and self.completions.display:
            self.completions.action_move(-1)
        elif self.navigator.is_first_wrapped_line(self.cursor_location) and not select:
            self._browse(-1)
        else:
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if self.completions and self.completions.display:
            self.completions.action_move(1)
        elif self.navigator.is_last_wrapped_line(self.cursor_location) and not select:
            self._browse(1)
        else:
            super().action_cursor_down(select)

    def action_delete_left(self) -> None:
        row, column = self.cursor_location
        pills = [m for m in PILL.finditer(self.document[row][:column]) if m.end() == column]
        if pills and self.selection.is_empty:
            self.delete((row, pills[0].start()), (row, column))
        else:
            super().action_delete_left()

    async def _on_key(self, event: events.Key) -> None:
        """Textual runs a binding only when the key has bubbled up, after later keys have been
        typed. A quick typist's, or those that a slow link delivers together, must keep order."""
        bindings = self._bindings.key_to_bindings.get(event.key)
        if event.is_printable or not (bindings or event.key in ("enter", "tab")):
            return
        event.stop()
        event.prevent_default()
        if bindings and event.key not in ("enter", "tab"):
            await self.run_action(bindings[0].action)
        else:
            self._enter_or_tab(event)

    def _enter_or_tab(self, event: events.Key) -> None:
        if self.completions and self.completions.accept(only_if_unfinished=event.key == "enter"):
            return
        row, column = self.cursor_location
        if event.key == "enter" and self.document[row][:column].endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column))
        elif event.key == "enter":
            self._submit()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.take_paste(event.text)

    def _submit(self) -> None:
        if self.instead_of_sending and not self.text.startswith("/"):
            self.instead_of_sending()
        elif self.text.strip():
            self.post_message(self.Submitted(Draft(self.text.strip(), self._pills)))
            self.draft = Draft()

    def _browse(self, step: int) -> None:
        if 0 <= (position := self._position + step) <= len(self.earlier):
            if self._position == len(self.earlier):
                self._set_aside = self.draft
            self._position = position
            self.draft = [*self.earlier, self._set_aside][position]
            if self.completions:
                self.completions.hold_for(self.text)
