import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from ..core.errors import ToolError
from ..workspace.search import files_under
from .effect import Effect
from .listing import collect, glob_filter, listing
from .read import existing
from .tool import ToolContext, tool


@tool(effect=Effect.READ)
async def find(context: ToolContext, pattern: str, path: str = ".") -> str:
    """List files and folders that match a glob, such as *.py or src/**/test_*. Skips ignored
    files."""
    folder = existing(context, path)
    places = context.places
    if not folder.is_dir():
        raise ToolError(f"{path} is a file. Give a folder as path.")
    everything = _with_their_folders(files_under(folder, places.root), folder)
    matches = glob_filter(pattern, folder, places)
    paths, warning = await collect(
        everything, lambda p: matches(p) and not places.is_hidden(Path(p))
    )
    names = [f"{places.shown(p)}/" if p.endswith("/") else places.shown(p) for p in sorted(paths)]
    shown = listing(names, context.output_bytes // 2, "Narrow the pattern or the path.")
    return (shown or "Nothing matches.") + warning


async def _with_their_folders(files: AsyncGenerator[str], top: Path) -> AsyncGenerator[str]:
    met = {str(top), "/"}
    async with aclosing(files):
        async for path in files:
            yield path
            while (path := os.path.dirname(path)) not in met:
                met.add(path)
                yield f"{path}/"
