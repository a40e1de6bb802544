from ...core.errors import UsageError
from .registry import Chat, command


@command("tools", arguments="[on|off NAME...]")
async def tools(chat: Chat, rest: str) -> None:
    """List the tools, or turn some (or all) on or off."""
    session = chat.session
    match rest.split():
        case []:
            pass
        case [("on" | "off") as switch, *names] if names:
            change = session.enable_tools if switch == "on" else session.disable_tools
            await change(*(session.tools if names == ["all"] else names))
        case _:
            raise UsageError("Use /tools, /tools on NAME or /tools off NAME.")
    chat.table([(name, "on" if is_on else "off") for name, is_on in session.tools.items()])
