"""One declaration feeds dispatch, completion and help."""

import difflib
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ...core.errors import UsageError
from ..chat import Chat

Handler = Callable[[Chat, str], Awaitable[None]]


@dataclass(frozen=True)
class Command:
    names: tuple[str, ...]
    arguments: str
    help: str
    handler: Handler


COMMANDS: dict[str, Command] = {}


def command(*names: str, arguments: str = "") -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        COMMANDS.update(
            dict.fromkeys(names, Command(names, arguments, handler.__doc__ or "", handler))
        )
        return handler

    return declare


def is_command(line: str) -> bool:
    """A message may also begin with a slash, as in "/usr/bin/python is missing"."""
    match = re.match(r"/([\w-]*)(\s|$)", line)
    return bool(match) and (match[1] in ("", *COMMANDS) or not os.path.exists(f"/{match[1]}"))


async def run_command(chat: Chat, line: str) -> None:
    name, _, rest = line.partition(" ")
    name = name.removeprefix("/").lower() or "help"
    if name not in COMMANDS:
        similar = difflib.get_close_matches(name, COMMANDS, n=1)
        advice = f"Did you mean /{similar[0]}?" if similar else "/help lists them."
        raise UsageError(f"There is no command /{name}. {advice}")
    if rest.strip() and not COMMANDS[name].arguments:
        raise UsageError(f"/{name} takes no arguments.")
    await COMMANDS[name].handler(chat, rest.strip())
