from ..context.memory import Kind, Reach
from .effect import Effect
from .tool import ToolContext, tool


# It asks, since every later session would obey it.
@tool(effect=Effect.OTHER, is_on_demand=True, changes_files=False)
def save_memory(
    context: ToolContext, name: str, text: str, type: Kind = "project", scope: Reach = "project"
) -> str:
    """Remember for later sessions what the code does not show. The first line sums it up."""
    first_line = text.strip().partition("\n")[0]
    saved = context.memories.save(text, name=name, description=first_line, type=type, scope=scope)
    return f"Saved as {saved.name}."
