from ..core.messages import Result
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.READ)
def recall(context: ToolContext, id: str) -> Result:
    """Show a hidden result again, by its number; or a memory, by its name."""
    name = id.strip()
    message = next((entry.message for entry in context.history() if str(entry.id) == name), None)
    if isinstance(message, Result):  # a file that has changed since is still noticed
        seen = message.seen if message.tool == "read" else {}
        return Result(message.text, images=message.images, seen=seen)
    return Result(message.text if message else context.memories.find(name).text)
