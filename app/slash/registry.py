"""One declaration feeds dispatch, completion and help."""

import difflib
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ...context.commands import CustomCommand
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


def commands_of(chat: Chat) -> dict[str, Command]:
    """With the session's own, which cannot take the place of Piton's."""

    def declared(custom: CustomCommand) -> Command:
        async def send(chat: Chat, typed: str) -> None:
            await chat.send(await chat.cancellable(custom.message_for(typed)))

        return Command((custom.name,), custom.arguments or "[ARGUMENTS]", custom.help, send)

    return {c.name.lower(): declared(c) for c in chat.session.context.commands()} | COMMANDS


def is_command(line: str) -> bool:
    """A message may also begin with a slash, as in "/usr/bin/python is missing"."""
    match = re.match(r"/([\w:-]*)(\s|$)", line)
    return bool(match) and (match[1] in ("", *COMMANDS) or not os.path.exists(f"/{match[1]}"))


async def run_command(chat: Chat, line: str) -> None:
    name, *rest = line.split(maxsplit=1)
    name, commands = name.removeprefix("/").lower() or "help", commands_of(chat)
    if name not in commands:
        similar = difflib.get_close_matches(name, commands, n=1)
        advice = f"Did you mean /{similar[0]}?" if similar else "/help lists them."
        raise UsageError(f"There is no command /{name}. {advice}")
    if rest and not commands[name].arguments:
        raise UsageError(f"/{name} takes no arguments.")
    await commands[name].handler(chat, "".join(rest).strip())
