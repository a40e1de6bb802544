"""Dictation on the full screen. It goes on beside typing, and beside a turn."""

import asyncio
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .chat import ScreenChat

_SECONDS_TO_REPEAT = 0.7  # after which a key that is held down has begun to repeat


class ScreenSpeaker:
    def __init__(self, chat: "ScreenChat") -> None:
        self._chat, self._app = chat, chat.app
        self._task: asyncio.Task[Any] | None = None
        self._is_stopped = False
        self._last_press = 0.0

    async def press(self) -> None:
        """A terminal does not tell when a key is let go, so holding it counts as one press."""
        earlier, self._last_press = self._last_press, time.monotonic()
        if self._last_press - earlier > _SECONDS_TO_REPEAT:
            await self.start_or_stop()

    async def start_or_stop(self) -> None:
        from ..voice.dictation import dictated

        if self._task:
            return self._stop()
        self._task, self._is_stopped = asyncio.current_task(), False
        self._app.prompt.instead_of_sending = self._stop  # until the draft is whole
        try:
            configuration = self._chat.session.configuration
            self._app.prompt.insert_words(await dictated(configuration, self))
        finally:
            self._task = self._app.prompt.instead_of_sending = None
            self._show("")

    def discard(self) -> bool:
        """False if there is nothing to discard."""
        if self._task is None or self._task.cancelling():
            return False
        self._task.cancel()
        self._last_press = 0
        self._chat.say("The recording was discarded.", "muted")
        return True

    async def until_stopped(self, seconds: int) -> None:
        app, started = self._app, time.monotonic()
        # A dialog would hide that the microphone is on, and take the keys that end it.
        while not self._is_stopped and len(app.screen_stack) == 1:
            elapsed = int(time.monotonic() - started)
            self._show(f"● Recording · {elapsed} of {seconds} s · Enter stops · Esc discards")
            await asyncio.sleep(0.05)

    def show_transcribing(self) -> None:
        self._show("Transcribing… · Esc discards")

    def warn(self, text: str) -> None:
        self._chat.say(text, "warning")

    def _stop(self) -> None:
        self._is_stopped = True

    def _show(self, line: str) -> None:
        self._app.status.dictation = line
        self._app.refresh_status()
