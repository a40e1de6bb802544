"""The full screen in this process, driven by Textual's pilot."""

import asyncio
import contextvars
import time
from contextlib import asynccontextmanager

from textual import events

from piton.app.launch import full_screen_app
from piton.app.options import Options


class Screen:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self._context = contextvars.copy_context()  # Textual draws only in its own

    @property
    def session(self):
        return self.app.chat.session

    @property
    def draft(self):
        return self.app.prompt.text

    def text(self):
        update = self._context.run(self.app.screen._compositor.render_full_update)
        return "\n".join("".join(strip.text for strip in row) for row in update.strips)

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, self.text()
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text() for text in texts))

    def _in_context(self, work):
        return asyncio.create_task(work, context=self._context.copy())

    async def resize(self, columns, rows):
        await self._in_context(self.pilot.resize_terminal(columns, rows))

    async def press(self, *keys):
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self._in_context(self.pilot.pause())

    async def type(self, text):
        await self.press(*text)
        await self._in_context(self.pilot.pause())

    async def send(self, text):
        await self.paste(text)
        await self.press("enter")

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self._in_context(self.pilot.pause())

    def _place_of(self, text):
        rows = self.text().split("\n")
        return next((row.index(text), y) for y, row in enumerate(rows) if text in row)

    async def click(self, text):
        await self._in_context(self.pilot.click(offset=self._place_of(text)))

    async def drag(self, start, end):
        await self._in_context(self.pilot.mouse_down(offset=self._place_of(start)))
        await self._in_context(self.pilot.hover(offset=self._place_of(end)))
        await self._in_context(self.pilot.mouse_up(offset=self._place_of(end)))

    async def answer(self, letter):
        """As a person would, having read the question."""
        await self.sees("Allow ")
        await asyncio.sleep(0.55)
        await self.press(letter, "enter")

    async def is_idle(self):
        await self.until(lambda: not self.app.chat.is_busy)


@asynccontextmanager
async def opened_screen(size=(80, 24), resume=None, theme="catppuccin", **settings):
    settings["theme"] = theme
    options = Options(headless=False, continues=bool(resume), resume=resume, settings=settings)
    app = full_screen_app(options, None, theme)
    async with app.run_test(size=size) as pilot:
        screen = Screen(pilot)
        await screen.until(lambda: app.status.session or app.failure)
        assert not app.failure
        try:
            yield screen
        finally:
            app.leaving.set()
            await screen.until(lambda: app.return_code is not None)
    assert not app.failure
