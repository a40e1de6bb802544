import re

import typer

from ...core.errors import UsageError
from ..cli.memory import group
from .registry import Chat, command

_ADDING = re.compile(r"add((?:\s+--(?:global|(?:type|name)[= ]\s*\S+))*+)\s+((?!--).+)", re.DOTALL)


@command("memory", arguments="[add TEXT|list|show NAME|forget NAME|refresh]")
async def memory(chat: Chat, rest: str) -> None:
    """What lasts between sessions. add takes --global, --type and --name first."""
    words = rest.split()
    if adding := _ADDING.fullmatch(rest):  # the text may have flags of its own: "run pytest -x"
        words = ["add", *adding[1].split(), "--", adding[2]]
    try:
        group(words, prog_name="/memory", standalone_mode=False, obj=chat)
    except typer.TyperException as error:
        raise UsageError(f"{error.format_message().rstrip('.')}. See /help.") from None
    if words[:1] in (["add"], ["forget"], ["refresh"]):
        await chat.session.context.refresh()
