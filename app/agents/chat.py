"""`piton agents chat`. The answer goes to stdout, and all else to stderr."""

import asyncio
import json
import signal
import sys

from ...core.data import Json
from ...core.errors import Cancelled, PitonError, UsageError
from ...core.text import printable
from ...tools.a2a.answer import WAITING, Answer
from ...tools.a2a.chats import Chat
from ..outcome import tell
from ..signals import ENDING, on_signals

_WAITING_FOR_A_PERSON = 3
_COMMANDS = {"new": "Start a new conversation.", "exit": "Leave."}


def converse(chat: Chat, text: str | None, is_new: bool, as_json: bool) -> int:
    if text is None and not sys.stdin.isatty():
        text = sys.stdin.buffer.read().decode(errors="replace")
    if not (text or "").strip() and (text is not None or as_json):
        raise UsageError(f"Give a message, as in: piton agents chat {chat.name} hello")
    if is_new:
        chat.start_afresh()
    if text is None:
        asyncio.run(_at_the_prompt(chat))
        return 0
    answer = asyncio.run(_turn(chat, text, _Screen(is_quiet=as_json), *ENDING))
    if as_json:
        print(json.dumps(_summary(chat, answer)))
    return _WAITING_FOR_A_PERSON if answer.state in WAITING else 0


async def _at_the_prompt(chat: Chat) -> None:
    from ..line.prompts import Prompts

    prompts = Prompts(plain=True, commands=lambda: _COMMANDS)
    doing = "Carrying on with" if chat.has_begun else "Talking to"
    tell(f"{doing} {chat.name} at {chat.agent.url}. /new starts afresh, and Ctrl-D leaves.")
    while True:
        try:
            match await prompts.message():
                case "/exit" | "/quit":
                    return
                case "/new":
                    chat.start_afresh()
                    tell("Started a new conversation.")
                case text if text:
                    await _turn(chat, text, _Screen(is_quiet=False))
                case _:
                    pass
        except EOFError:
            return
        except KeyboardInterrupt:
            continue
        except PitonError as error:
            tell(str(error))


async def _turn(chat: Chat, text: str, screen: "_Screen", *stoppers: signal.Signals) -> Answer:
    saying = asyncio.create_task(chat.say(text, screen.write, screen.note))
    try:
        with on_signals(saying.cancel, signal.SIGINT, *stoppers):
            answer = await saying
    except asyncio.CancelledError:
        raise Cancelled("Cancelled.") from None
    finally:
        screen.end_line()
    if answer.cost:
        screen.note(str(answer.cost))
    if answer.state in WAITING:
        screen.note(f"{answer.state}: your next message is taken as the answer")
    elif not answer.text:
        screen.note("It finished, and said nothing.")
    return answer


def _summary(chat: Chat, answer: Answer) -> Json:
    return {
        "agent": chat.name,
        "status": answer.state,
        "response": answer.text,
        "context_id": answer.context_id or None,
        "task_id": answer.task_id or None,
        "cost": answer.cost and answer.cost.model_dump(),
        "tool_calls": [call.model_dump() for call in answer.tool_calls],
    }


class _Screen:
    def __init__(self, *, is_quiet: bool) -> None:
        self._is_quiet, self._is_mid_line = is_quiet, False

    def write(self, text: str) -> None:
        if not self._is_quiet:
            print(printable(text) if sys.stdout.isatty() else text, end="", flush=True)
            self._is_mid_line = not text.endswith("\n")

    def note(self, line: str) -> None:
        if self._is_mid_line and sys.stdout.isatty():
            self.end_line()
        if not self._is_quiet:
            tell(f"[{line}]")

    def end_line(self) -> None:
        if self._is_mid_line:
            self.write("\n")
