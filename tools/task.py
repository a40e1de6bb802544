from ..core.briefs import Brief
from ..core.errors import ToolError
from ..workspace.scope import checked_scope
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.DELEGATE)
async def task(
    context: ToolContext,
    prompt: str,
    role: str = "general",
    scope: list[str] | None = None,
    board_id: int | None = None,
) -> Brief:
    """Give work to a sub-agent that sees only prompt. Several in one reply run at once. scope: the
    globs it may change."""
    if not prompt.strip():
        raise ToolError("Say in prompt what the sub-agent should do.", "bad_arguments")
    return Brief(context.roles.find(role), prompt, checked_scope(scope or []), board_id)


@tool(effect=Effect.DELEGATE, is_hidden=True)
async def team_member(context: ToolContext, name: str, role: str, prompt: str) -> Brief:
    """Piton itself calls this, for each member of the team that the user has started."""
    if not context.team_name:
        raise ToolError("No team has been started. Use task.", "refused")
    return Brief(context.roles.find(role), prompt, member=name)
