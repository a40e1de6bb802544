from ..core.errors import ToolError
from ..core.messages import Result
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.NOTE)
async def skill(context: ToolContext, name: str) -> Result:
    """Activate a skill that suits the task, before you begin it."""
    found = context.skills.find(name)
    if not found.is_for_the_model:
        raise ToolError(f"Only the user can activate {found.name}.", "refused")
    return Result(f"The instructions of {found.name} follow.", skill=found.name)
