from ..core.errors import ToolError
from ..workspace.change import Change
from .effect import Effect
from .tool import ToolContext, tool


@tool(effect=Effect.DELETE)
def delete(context: ToolContext, path: str) -> Change:
    """Delete one file."""
    # As with rm, deleting a symlink removes the link and spares its target.
    target = context.places.entry(path)
    if (before := context.files.current(target)) is None:
        raise ToolError(f"{path} does not exist.")
    return Change(target, context.places.shown(target), before, None)
