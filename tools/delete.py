from pathlib import Path

from ..core.errors import ToolError
from ..workspace.change import Change
from .tool import Effect, ToolContext, tool


@tool(effect=Effect.CHANGE)
def delete(context: ToolContext, path: str) -> Change:
    """Delete one file."""
    # As with rm, deleting a symlink removes the link and spares its target.
    target = context.places.resolve(str(Path(path).parent)) / Path(path).name
    if (before := context.files.current(target)) is None:
        raise ToolError(f"{path} does not exist.")
    return Change(target, context.places.shown(target), before, None)
