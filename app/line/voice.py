"""Dictation in line mode."""

from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import ColorDepth

from ...core.errors import Cancelled


class LineSpeaker:
    def __init__(self, say: Callable[[str, str], None], *, plain: bool) -> None:
        self._say, self._depth = say, ColorDepth.MONOCHROME if plain else None

    async def until_stopped(self, seconds: int) -> None:
        label = f"Recording, for up to {seconds} s. Enter stops; Esc discards. "
        prompt: PromptSession[str] = PromptSession(
            [("bold ansired", label)], key_bindings=_keys(), color_depth=self._depth
        )
        await prompt.prompt_async(handle_sigint=False)

    def show_transcribing(self) -> None:
        self._say("Transcribing… Ctrl-C discards.", "muted")

    def warn(self, text: str) -> None:
        self._say(text, "warning")


def _keys() -> KeyBindings:
    keys = KeyBindings()
    keys.add("<any>")(lambda event: None)

    @keys.add("escape", eager=True)
    @keys.add("c-c")
    @keys.add("c-d")
    def _(event: KeyPressEvent) -> None:
        event.app.exit(exception=Cancelled("Cancelled."))

    return keys
