"""The tags of every source file that the model may see. Only changed files are parsed again."""

import asyncio
import os
import stat
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import ToolError
from ...core.home import folder_of_project
from ..places import Places
from ..search import files_under
from . import cache
from .grammars import grammar_of
from .tags import Tags
from .workers import parse_all


class Index(NamedTuple):
    files: dict[str, Tags]  # by absolute path, sorted
    unread: int  # how many files there was no time for


async def index_of(places: Places, seconds: float) -> Index:
    folder = folder_of_project(places.home, places.root)
    stamps = await asyncio.to_thread(_stamps, await _sources(places.root, seconds), places)
    cached = await asyncio.to_thread(cache.load, folder)
    entries = {path: entry for path, entry in cached.items() if entry[0] == stamps.get(path)}
    stale = [path for path in stamps if path not in entries]

    def receive(path: str, tags: Tags) -> None:
        entries[path] = stamps[path], tags

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await parse_all(stale, receive)
    if stale or len(entries) < len(cached):
        await asyncio.to_thread(cache.save, folder, entries)
    files = {path: entries[path][1] for path in stamps if path in entries}
    return Index(files, len(stamps) - len(files))


async def _sources(root: Path, seconds: float) -> list[str]:
    try:
        async with asyncio.timeout(seconds), aclosing(files_under(root, root)) as paths:
            return sorted([path async for path in paths if _is_source(path)])
    except TimeoutError:
        raise ToolError("The workspace has too many files to map. Use find and grep.") from None


def _is_source(path: str) -> bool:
    return grammar_of(path) is not None and not path.endswith((".min.js", ".min.mjs"))


def _stamps(paths: list[str], places: Places) -> dict[str, cache.Stamp]:
    """Of the regular files that are not hidden, and that no link leads to."""
    # git's index goes on listing the files of a folder that has been replaced by a link.
    folders = {f for f in set(map(os.path.dirname, paths)) if os.path.realpath(f) == f}
    stamps: dict[str, cache.Stamp] = {}
    for path in paths:
        if os.path.dirname(path) in folders and not places.is_hidden(Path(path)):
            with suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    stamps[path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps
