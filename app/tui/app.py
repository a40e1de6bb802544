"""The screen and its keys. It is drawn before the engine is imported, so that typing can begin."""

import asyncio
import signal
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from textual import constants, events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from ..drafts import Draft, Drafts
from ..signals import ENDING, on_signals
from ..startup import end_of_startup, importing_engine
from ..themes import PALETTES
from .line import Line
from .look import Look
from .prompt import Prompt
from .status import Status
from .viewer import Viewer

if TYPE_CHECKING:
    from .chat import ScreenChat

Opening = Callable[["PitonApp"], AbstractAsyncContextManager["ScreenChat"]]
_SECONDS_FOR_A_DIALOG = 0.15
_WIDE = 100  # columns, from which the sidebar stands beside the conversation
_SECONDS_FOR_A_SECOND_PRESS = 1.5
_SECONDS_UNTIL_UNWATCHED = 30


class PitonApp(App[int], inherit_bindings=False):
    CSS_PATH = "piton.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Prompt, Input, TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, action, priority=True)
        for keys, action in {
            "escape": "escape",
            "ctrl+c": "interrupt",
            "ctrl+d": "leave",
            "ctrl+backslash": "pause",
            "ctrl+z": "suspend_process",
            "ctrl+l": "clear",
            "pageup": "page(-1)",
            "pagedown": "page(1)",
            "ctrl+b": "toggle_sidebar",
            "ctrl+t": "next_tab",
            "ctrl+o": "open_tab('Files')",
            "f1": "with_chat('show_help')",
            "ctrl+p": "with_chat('palette')",
            "ctrl+r": "with_chat('search_history')",
            "shift+tab": "with_chat('next_mode')",
            "ctrl+y": "with_chat('retry')",
            "ctrl+v": "with_chat('paste')",
            "ctrl+g": "with_chat('dictate')",
        }.items()
    ]

    def __init__(self, opening: Opening, drafts: Drafts, theme: str, task: str | None) -> None:
        super().__init__()
        self.status, self.viewer, self.prompt = Status(), Viewer(follows=True), Prompt(drafts)
        self.chat: ScreenChat | None = None
        self.leaving = asyncio.Event()
        self.failure: Exception | None = None  # that ended the screen, to be told after it
        self._opening, self._first_task = opening, task
        self._early: list[Draft] = []  # sent while the engine was loading
        self._held_keys: list[events.Event] | None = None  # typed while a dialog was opening
        self._is_sidebar_wanted: bool | None = None  # None: if there is room
        self._last_key, self._last_interrupt = time.monotonic(), 0.0
        self.use_theme(theme)
        # With a longer one, a key soon after Esc makes it into Alt.
        constants.ESCAPE_DELAY = 0.03

    def compose(self) -> ComposeResult:
        with Horizontal(id="body"):
            yield self.viewer
        with Vertical(id="foot"):
            yield Line(self.status.activity, id="activity")
            yield self.prompt
            yield Line(self.status.summary, id="status")

    def on_mount(self) -> None:
        asyncio.get_running_loop().set_task_factory(None)  # Textual's starts tasks out of turn
        self._ticker = self.set_interval(0.1, self.refresh_status, pause=True)
        self.call_after_refresh(lambda: self.run_worker(self._live()))

    def use_theme(self, name: str) -> None:
        if name in PALETTES:
            self.look = Look(name)
            self.register_theme(self.look.textual)
            self.theme = self.look.textual.name

    def set_running(self, is_running: bool) -> None:
        self.status.retry = None
        if is_running:
            self.status.started = self.status.started or time.monotonic()
            self._ticker.resume()
        else:
            self.status.started, self.status.node = None, ""
            self._ticker.pause()
        self.refresh_status()

    def refresh_status(self) -> None:
        if self.screen_stack:
            self.screen_stack[0].query("#activity, #status").refresh()

    def tell_progress(self, line: str) -> None:
        self.status.hint = line
        self.refresh_status()

    def ring_if_unwatched(self) -> None:
        if not self.app_focus or time.monotonic() - self._last_key > _SECONDS_UNTIL_UNWATCHED:
            self.bell()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._last_key = time.monotonic()
        if isinstance(event, events.Key | events.Paste) and self._held_keys is not None:
            return self._held_keys.append(event)
        if isinstance(event, events.Key) and event.key != "ctrl+c":
            self._last_interrupt = 0
        if isinstance(event, events.Key) and event.key in self._bindings.key_to_bindings:
            caught_up = asyncio.Event()  # these keys jump the queue, and ask what has been typed
            if self.prompt.call_later(caught_up.set):
                await caught_up.wait()
        return await super().on_event(event)

    async def until_the_user_is_free(self) -> None:
        """No question opens over a list that the arrows are moving through, or a dictation."""
        while (
            len(self.screen_stack) > 1
            or self.status.dictation
            or (self.prompt.completions and self.prompt.completions.display)
        ):
            self.tell_progress("A question is waiting.")
            await asyncio.sleep(0.1)
        self.tell_progress("")

    async def _release_keys(self) -> None:
        held, self._held_keys = self._held_keys, None
        for event in held or ():
            await self.on_event(event)

    def on_paste(self, event: events.Paste) -> None:
        if len(self.screen_stack) == 1:  # a file was dropped while the prompt had no focus
            self.prompt.take_paste(event.text)

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if self.chat:
            self.chat.submit(event.draft)
        else:
            self._early.append(event.draft)

    def on_text_area_changed(self, event: Prompt.Changed) -> None:
        if event.text_area is self.prompt:
            self.prompt.set_class(self.prompt.text.startswith("!"), "shell")
            if self.chat and self.prompt.completions:
                self.chat.start(self.prompt.completions.follow_the_prompt(), is_quiet=True)

    def on_text_selected(self) -> None:
        if self.chat and (text := self.screen.get_selected_text()):
            from .. import clipboard

            self.chat.start(asyncio.to_thread(clipboard.copy, text), is_quiet=True)
            self._hint("Copied.")

    def on_print(self, event: events.Print) -> None:
        if self.chat and event.text.strip():  # a command's --help
            self.chat.say(event.text)

    def on_resize(self, event: events.Resize) -> None:
        if self._is_sidebar_wanted and event.size.width < _WIDE:
            self._is_sidebar_wanted = None
        self._arrange(event.size.width)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A dialog has its own keys, and so has a tab, and a prompt with text in it."""
        if action == "suspend_process":
            return True
        is_typing = len(self.screen_stack) == 1 and self.focused in (self.prompt, None)
        if action in ("leave", "page"):
            return is_typing and not (action == "leave" and self.prompt.text)
        return len(self.screen_stack) == 1

    def action_with_chat(self, name: str) -> None:
        if self.chat:
            from . import keys

            if name in ("palette", "search_history"):  # what is typed next is for its dialog
                self._held_keys = []
                self.set_timer(_SECONDS_FOR_A_DIALOG, self._release_keys)
            self.chat.start(getattr(keys, name)(self.chat))

    def action_escape(self) -> None:
        if self.chat and self.chat.speaker.discard():
            return
        if (completions := self.prompt.completions) and completions.display:
            completions.hold_for(self.prompt.text)
        elif self.focused is not self.prompt:
            self._show_sidebar(self._is_sidebar_wanted if self.size.width >= _WIDE else None)
        elif self.chat:
            self.chat.cancel()

    def action_interrupt(self) -> None:
        if time.monotonic() - self._last_interrupt < _SECONDS_FOR_A_SECOND_PRESS:
            self.leaving.set()
            return
        self._last_interrupt = time.monotonic()
        if self.chat and self.chat.speaker.discard():
            pass
        elif self.chat and self.chat.is_busy:
            self.chat.cancel()
        elif self.prompt.text.strip():
            self.prompt.remember(self.prompt.draft)  # so that Up brings it back
            self.prompt.draft = Draft()
        self._hint("Ctrl-C again leaves.")

    def action_leave(self) -> None:
        self.leaving.set()

    def action_pause(self) -> None:
        if self.chat:
            self.chat.session.pause()

    def action_clear(self) -> None:
        if self.chat:
            self.chat.conversation.clear()

    def action_page(self, pages: int) -> None:
        self.viewer.page(pages)

    def action_toggle_sidebar(self) -> None:
        if self.chat:
            self._show_sidebar(not self.chat.sidebar.display)

    def action_next_tab(self) -> None:
        if self.chat and self.chat.sidebar.has_focus_within:
            self.chat.sidebar.select_next()
        elif self.chat:
            self.action_open_tab(self.chat.sidebar.current.title)

    def action_open_tab(self, title: str) -> None:
        if self.chat:
            self.chat.sidebar.select(title)
            self._show_sidebar(True)
            self._focus(self.chat.sidebar.current.rows)

    async def _live(self) -> None:
        with on_signals(lambda: self.exit(130), signal.SIGINT, *ENDING):
            try:
                await asyncio.to_thread(_import_engine)
                async with self._opening(self) as chat:
                    await self._converse(chat)
            except Exception as error:
                self.failure = error
        self.exit(0)

    async def _converse(self, chat: "ScreenChat") -> None:
        from .completions import Completions
        from .keys import files_of

        self.prompt.completions = Completions(self.prompt, chat, lambda: files_of(chat))
        await self.query_one("#foot").mount(self.prompt.completions, before=self.prompt)
        await self.query_one("#body").mount(chat.sidebar)
        self.chat = chat
        self.use_theme(chat.session.settings.theme)
        self._arrange(self.size.width)
        self.begin_capture_print(self, stderr=False)
        self.tell_progress("")
        end_of_startup()
        try:
            chat.start(chat.begin(self._first_task, self._early))
            await self.leaving.wait()
            await chat.stop()
            await chat.close_session()
        finally:
            await chat.stop()

    def _fatal_error(self) -> None:
        """Textual's own prints a traceback with every local variable, and so perhaps a key."""
        self.failure = self._exception
        self.panic()

    def _show_sidebar(self, is_wanted: bool | None) -> None:
        self._is_sidebar_wanted = is_wanted
        self._arrange(self.size.width)
        self._focus(self.prompt)

    def _focus(self, widget: Widget) -> None:
        """At once, since the next key may already be on its way."""
        self.screen_stack[0].set_focus(widget)

    def _arrange(self, width: int) -> None:
        """On a narrow screen the sidebar, when asked for, takes the conversation's place."""
        if self.chat:
            sidebar, wanted = self.chat.sidebar, self._is_sidebar_wanted
            sidebar.display = width >= _WIDE if wanted is None else wanted
            self.viewer.display = width >= _WIDE or not sidebar.display
            sidebar.set_class(width < _WIDE, "alone")
            sidebar.outdate()
            if not sidebar.display:
                self._focus(self.prompt)

    def _hint(self, text: str) -> None:
        self.tell_progress(text)
        self.set_timer(_SECONDS_FOR_A_SECOND_PRESS, lambda: self.tell_progress(""))


def _import_engine() -> None:
    with importing_engine():
        for module in ("chat", "keys", "completions"):
            import_module(f".{module}", __package__)
