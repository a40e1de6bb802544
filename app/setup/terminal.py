"""The set-up dialogue on a plain terminal."""

import string
from collections.abc import Callable, Sequence
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import ColorDepth

from ...core.errors import Cancelled
from ...core.text import printable
from ..line.keyboard import discard_typed_keys
from .dialogue import run_interruptibly

_KEYS = string.digits[1:] + string.ascii_lowercase


class TerminalDialogue:
    def __init__(self, *, plain: bool) -> None:
        self._depth = ColorDepth.MONOCHROME if plain else None

    def say(self, text: str) -> None:
        print(printable(text), flush=True)

    async def choose(self, question: str, labels: Sequence[str]) -> int:
        by_key = dict(zip(_KEYS, labels, strict=False))
        discard_typed_keys()
        self.say("\n".join([question, *(f"  {key}  {label}" for key, label in by_key.items())]))
        keys = KeyBindings()

        @keys.add("<any>")
        @keys.add("enter")
        def _(event: KeyPressEvent) -> None:
            if (key := "1" if event.data in ("\r", "\n") else event.data) in by_key:
                event.current_buffer.text = key
                event.app.exit(result=key)

        return _KEYS.index(await self._prompt("Press a key (Enter for 1):", key_bindings=keys))

    async def ask(self, question: str, default: str = "", suggestions: Sequence[str] = ()) -> str:
        names = WordCompleter([*suggestions], ignore_case=True, sentence=True, match_middle=True)
        label = f"{question} [{default}]:" if default else f"{question}:"
        return await self._prompt(label, completer=names if suggestions else None) or default

    async def ask_secret(self, question: str) -> str:
        return await self._prompt(f"{question}:", is_password=True)

    async def wait_for(self, work: Callable[[], object]) -> None:
        run_interruptibly(work)

    async def _prompt(self, label: str, **style: Any) -> str:
        asked = FormattedText([("bold", f"{printable(label)} ")])
        prompt: PromptSession[str] = PromptSession(asked, color_depth=self._depth, **style)
        clear_typeahead(prompt.input)
        try:
            return (await prompt.prompt_async(handle_sigint=False)).strip()
        except (KeyboardInterrupt, EOFError):
            raise Cancelled("Cancelled. Nothing was saved.") from None
