"""What the tools that list and search have in common."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TypeVar

from ..context.budget import size_of
from ..workspace.globs import matcher
from ..workspace.places import Places

_T = TypeVar("_T")
MOST_COLLECTED = 20_000
SECONDS_ALLOWED = 30


def listing(lines: Sequence[str], room: int, advice: str) -> str:
    """As many lines as fit in `room` bytes, and how many more there are."""
    for count, line in enumerate(lines):
        room -= size_of(line) + 1
        if room < 0:
            return "\n".join([*lines[:count], f"[{len(lines) - count:,} more. {advice}]"])
    return "\n".join(lines)


async def collect(found: AsyncGenerator[_T], wanted: Callable[[_T], bool]) -> tuple[list[_T], str]:
    """What a search gives within its limits, and a warning if it met one."""
    kept: list[_T] = []
    try:
        async with asyncio.timeout(SECONDS_ALLOWED), aclosing(found):
            async for item in found:
                if wanted(item):
                    kept.append(item)
                if len(kept) == MOST_COLLECTED:
                    return kept, f"\n[The search stopped at {MOST_COLLECTED:,} results.]"
    except TimeoutError:
        return kept, f"\n[The search stopped after {SECONDS_ALLOWED} s. Give a narrower path.]"
    return kept, ""


def glob_filter(pattern: str, folder: Path, places: Places) -> Callable[[str], bool]:
    """Whether an absolute path matches, as seen from `folder` or from the working directory.

    Globs are never handed to ripgrep, where one that matches an ignored file would include it.
    """
    matches = matcher(pattern.removeprefix("./"))
    prefixes = [""] if pattern.startswith("/") else {f"{folder}/", f"{places.start}/"}
    return lambda path: any(path.startswith(p) and matches(path[len(p) :]) for p in prefixes)
