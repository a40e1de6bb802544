"""Reading from the keyboard: messages, and answers to questions."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app_or_none, run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.history import DummyHistory
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import ColorDepth

from .keyboard import discard_typed_keys

Commands = Callable[[], dict[str, str]]  # each one's help, by its name


class Prompts:
    """Both raise KeyboardInterrupt on Ctrl-C, and EOFError on Ctrl-D."""

    def __init__(self, *, plain: bool, label: str = "> ", commands: Commands = dict) -> None:
        if not os.isatty(0):
            return
        depth = ColorDepth.MONOCHROME if plain else None
        self._messages: PromptSession[str] = PromptSession(
            [("bold ansicyan", label)],
            completer=_CommandNames(commands),
            key_bindings=_newline_keys(),
            prompt_continuation="  ",
            reserve_space_for_menu=0 if plain else 4,
            complete_while_typing=not plain,
            color_depth=depth,
        )
        self._answers: PromptSession[str] = PromptSession(
            history=DummyHistory(), key_bindings=_newline_keys(), color_depth=depth
        )

    async def message(self, start: str = "") -> str:
        if not os.isatty(0):
            return await _next_line()
        return (await self._messages.prompt_async(default=start, handle_sigint=False)).strip()

    async def answer(self, question: str) -> str:
        if not os.isatty(0):
            print(question)
            return await _next_line()
        self.forget_typed_keys()
        return (await self.edit(question, "")).strip()

    def forget_typed_keys(self) -> None:
        discard_typed_keys()
        clear_typeahead(self._answers.input)

    def above(self, draw: Callable[[], None]) -> None:
        """Print without spoiling what is being typed."""
        if get_app_or_none():
            run_in_terminal(draw)
        else:
            draw()

    async def edit(self, label: str, text: str) -> str:
        asked = FormattedText([("bold", f"{label} ")])
        return await self._answers.prompt_async(asked, default=text, handle_sigint=False)


async def _next_line() -> str:
    """The debugger can be driven by a script."""
    if line := await asyncio.to_thread(sys.stdin.readline):
        return line.strip()
    raise EOFError


class _CommandNames(Completer):
    def __init__(self, commands: Commands) -> None:
        self._commands = commands

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if not typed.startswith("/"):
            return
        for name, meaning in sorted(self._commands().items()):
            if f"/{name}".startswith(typed):
                yield Completion(f"/{name}", -len(typed), display_meta=meaning)


def _newline_keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys
