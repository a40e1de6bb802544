import typer

from ...core.errors import UsageError
from ..cli.memory import group
from .registry import Chat, command


@command("memory", arguments="[add TEXT|list|show NAME|forget NAME|refresh]")
async def memory(chat: Chat, rest: str) -> None:
    """What lasts between sessions. add takes --global, --type and --name first."""
    words = rest.split(" ") if rest else []
    if words[:1] == ["add"]:  # the text may have flags of its own, such as "run pytest -x"
        start = 1
        while words[start : start + 1] in (["--global"], ["--type"], ["--name"]):
            start += 1 if words[start] == "--global" else 2
        words.insert(start, "--")
    try:
        group(words, prog_name="/memory", standalone_mode=False, obj=chat)
    except typer.TyperException as error:
        raise UsageError(f"{error.format_message().rstrip('.')}. See /help.") from None
    if words[:1] in (["add"], ["forget"], ["refresh"]):
        await chat.session.context.refresh()
