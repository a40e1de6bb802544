"""The list over the prompt that completes /commands and @paths."""

import re
from collections.abc import Awaitable, Callable

from rich.text import Text

from ..drawing import plain
from ..slash import Chat, commands_of
from .prompt import Prompt
from .rows import Rows

_MOST = 50
_MENTION = re.compile(r"(?:^|\s)(@\S*)$")


class Completions(Rows, can_focus=False):
    def __init__(
        self, prompt: Prompt, chat: Chat, list_files: Callable[[], Awaitable[list[str]]]
    ) -> None:
        super().__init__()
        self.display = False
        self._prompt, self._chat, self._list_files = prompt, chat, list_files
        self._files: list[str] | None = None  # kept for as long as one mention is being typed
        self._offers: list[tuple[str, str]] = []
        self._typed = self._held_for = ""

    async def follow_the_prompt(self) -> None:
        self._offer()
        if self._typed.startswith("@") and self._files is None:
            self._files = []
            self._files = await self._list_files()
            self._offer()

    def hold_for(self, text: str) -> None:
        """Stay shut until the prompt holds something else."""
        self._held_for, self.display = text, False

    def accept(self, *, only_if_unfinished: bool = False) -> bool:
        self._offer()  # keys may have come faster than the list followed them
        if not self.display or (only_if_unfinished and self._offers[self.index][0] == self._typed):
            return False
        word = self._offers[self.index][0]
        word = f'@"{word[1:]}"' if " " in word else word
        row, column = self._prompt.cursor_location
        ending = "" if word.endswith("/") else " "
        self._prompt.replace(word + ending, (row, column - len(self._typed)), (row, column))
        return True

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        self.accept()

    def _offer(self) -> None:
        text, (row, column) = self._prompt.text, self._prompt.cursor_location
        mention, was = _MENTION.search(self._prompt.document[row][:column]), self._offers
        if re.fullmatch(r"/[\w:-]*", text) and column == len(text):
            self._typed, self._offers = text, _commands(text[1:].lower(), self._chat)
        elif mention:
            self._typed, self._offers = mention[1], _paths(mention[1][1:], self._files or [])
        else:
            self._typed, self._offers, self._files = "", [], None
        self.display = bool(self._offers) and text != self._held_for
        self.show(len(self._offers), self._row, self.index if self._offers == was else 0)

    def _row(self, index: int) -> Text:
        word, meaning = self._offers[index]
        return Text.assemble(plain(word.ljust(14)), " ", plain(meaning, "muted"))


def _commands(typed: str, chat: Chat) -> list[tuple[str, str]]:
    commands = sorted(commands_of(chat).items())
    return [(f"/{name}", command.help) for name, command in commands if name.startswith(typed)]


def _paths(typed: str, files: list[str]) -> list[tuple[str, str]]:
    """Those that start with it, then those whose name does, then any that has it."""
    wanted = typed.lower()

    def rank(path: str) -> tuple[bool, bool, int, str]:
        name = path.rstrip("/").rpartition("/")[2]
        return not path.startswith(typed), not name.lower().startswith(wanted), len(path), path

    matching = [path for path in files if wanted in path.lower()]
    return [(f"@{path}", "") for path in sorted(matching, key=rank)[:_MOST]]
