from pathlib import Path

from ..core.errors import ToolError
from ..workspace.search import files_under
from .listing import collect, glob_filter, listing
from .read import existing
from .tool import Effect, ToolContext, tool


@tool(effect=Effect.READ)
async def find(context: ToolContext, pattern: str, path: str = ".") -> str:
    """List the files that match a glob, such as *.py or src/**/test_*. Skips ignored files."""
    folder = existing(context, path)
    if not folder.is_dir():
        raise ToolError(f"{path} is a file. Give a folder as path.")
    paths, warning = await collect(
        files_under(folder, context.places.root), glob_filter(pattern, folder, context.places)
    )
    names = [context.places.shown(Path(found)) for found in sorted(paths)]
    shown = listing(names, context.output_bytes // 2, "Narrow the pattern or the path.")
    return (shown or "No files match.") + warning
