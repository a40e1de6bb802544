import shlex

import typer

from ...core.errors import UsageError
from ...tools.mcp.managing import Manager
from ..cli.mcp import Order, group, shown
from .registry import Chat, command

_PATIENCE = 3  # seconds; a server that takes longer is shown as starting


@command("mcp", arguments="[list|get|tools|add|remove|reconnect|enable|disable|login|logout]")
async def mcp(chat: Chat, rest: str) -> None:
    """The MCP servers, as with `piton mcp`. add takes NAME URL, or NAME -- COMMAND."""
    order, servers = _order(rest), chat.session.mcp
    report = await chat.cancellable(order.work(Manager(servers.fleet, chat.say, _PATIENCE)))
    if order.is_change:
        await servers.offer_anew()
    chat.say(shown(report, order.as_json))


def _order(typed: str) -> Order:
    try:
        words = shlex.split(typed)
        return group(words, prog_name="/mcp", standalone_mode=False, help_option_names=[])
    except ValueError:
        raise UsageError("A quotation mark is not closed.") from None
    except typer.TyperException as error:
        raise UsageError(f"{error.format_message().rstrip('.')}. See /help.") from None
