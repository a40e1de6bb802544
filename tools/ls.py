import os

from ..core.errors import ToolError
from .effect import Effect
from .listing import listing
from .read import existing
from .tool import ToolContext, tool


@tool(effect=Effect.READ)
def ls(context: ToolContext, path: str = ".") -> str:
    """List a folder."""
    folder = existing(context, path)
    if not folder.is_dir():
        raise ToolError(f"{path} is a file. Show it with read.")
    with os.scandir(folder) as entries:
        names = sorted(map(_described, entries), key=str.casefold)
    return listing(names, context.output_bytes, "Narrow it with find.") or "The folder is empty."


def _described(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} -> {os.readlink(entry)}"
    return f"{entry.name}/" if entry.is_dir() else entry.name
