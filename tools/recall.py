from ..core.errors import ToolError
from ..core.messages import Result
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.READ)
def recall(context: ToolContext, id: str) -> Result:
    """Show a hidden result again, by its number; or a memory, by its name."""
    name = id.strip()
    if not name.isdecimal():
        return Result(context.memories.find(name).text)
    if not 0 < int(name) <= context.log.newest or not isinstance(
        result := context.log[int(name)].message, Result
    ):
        raise ToolError(f"There is no result {name}. Use the number after 'recall' in a stub.")
    return Result(result.text, images=result.images)
