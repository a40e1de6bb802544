"""Mail between the members of a team. Only they are offered these."""

from ..core.errors import ToolError
from .effect import Effect
from .tool import Mailbox, ToolContext, tool


@tool(effect=Effect.NOTE, is_hidden=True)
async def mailbox_send(context: ToolContext, to: str, message: str) -> str:
    """Send mail to a member of your team, by name. It wakes one who is waiting."""
    await _mailbox(context).send(context.id, to, message)
    return "Sent."


@tool(effect=Effect.NOTE, is_hidden=True)
async def mailbox_receive(context: ToolContext) -> str:
    """Wait for mail. It also arrives by itself, between your steps."""
    if await _mailbox(context).wait():
        return "Your mail follows."
    return "No mail yet, and nobody else is working now. End your reply: mail will wake you."


def _mailbox(context: ToolContext) -> Mailbox:
    if context.mailbox is None:
        raise ToolError("You are in no team, so there is nobody to write to.", "refused")
    return context.mailbox
