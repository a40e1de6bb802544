from ...core.errors import UsageError
from .registry import Chat, command


@command("tools", arguments="[on|off NAME...]")
async def tools(chat: Chat, rest: str) -> None:
    """List the tools, or turn some (or all) on or off."""
    session = chat.session
    match rest.split():
        case []:
            chosen = None
            while (
                chosen := await chat.pick("Turn a tool on or off", _rows(chat), chosen)
            ) is not None:
                name, state = _rows(chat)[chosen]
                await (session.disable_tools if state == "on" else session.enable_tools)(name)
            return
        case [("on" | "off") as switch, *names] if names:
            change = session.enable_tools if switch == "on" else session.disable_tools
            await change(*(session.tools if names == ["all"] else names))
        case _:
            raise UsageError("Use /tools, /tools on NAME or /tools off NAME.")
    chat.table(_rows(chat))


def _rows(chat: Chat) -> list[tuple[str, str]]:
    return [(name, "on" if is_on else "off") for name, is_on in chat.session.tools.items()]
