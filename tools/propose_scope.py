from ..core.data import Json
from ..core.errors import ToolError
from ..workspace.scope import checked_scope, is_within
from .effect import Effect
from .policy.ruling import RUN, Ruling, Situation, ask
from .tool import ToolContext, tool


@tool(effect=Effect.NOTE, is_on_demand=True)
async def propose_scope(context: ToolContext, paths: list[str], criteria: str = "") -> str:
    """Agree which files or globs may change, and what counts as done."""
    if not paths:
        raise ToolError("Give at least one path.", "bad_arguments")
    # The user's own criteria stand.
    acceptance = context.settings.acceptance or criteria
    await context.configure(scope=list(checked_scope(paths)), acceptance=acceptance)
    return "That is now the scope."


@propose_scope.is_judged_by
def _only_the_user_widens(arguments: Json, situation: Situation) -> Ruling:
    root = situation.places.root
    if all(is_within(arguments["paths"], scope, root) for scope in situation.scopes):
        return RUN
    return ask("widens the scope")
