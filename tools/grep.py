import asyncio
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path

from ..context.budget import size_of
from ..core.text import counted, decode
from ..workspace.change import LARGEST_FILE
from ..workspace.places import Places
from ..workspace.search import Match, matches_under
from .effect import Effect
from .listing import collect, glob_filter, listing
from .read import existing
from .tool import ToolContext, tool

_LONGEST_LINE = 240
_MOST_AROUND = 50


@tool(effect=Effect.READ)
async def grep(
    context: ToolContext, pattern: str, path: str = ".", glob: str = "", around: int = 0
) -> str:
    """Search file contents for a regular expression; (?i) ignores case. around adds that many
    lines before and after each match. Skips ignored files and secrets."""
    target = existing(context, path)
    places = context.places
    is_chosen = glob_filter(glob or "*", target if target.is_dir() else target.parent, places)

    # A secret that is named as the path has been through approval.
    is_hidden = places.is_denied if places.is_secret(target) else places.is_hidden

    @cache
    def is_searched(file: str) -> bool:
        return is_chosen(file) and not is_hidden(Path(file))

    search = matches_under(target, pattern, places.root)
    found, warning = await collect(search, lambda match: is_searched(match.path))
    found.sort(key=lambda match: (match.path, match.line))
    around = min(max(around, 0), _MOST_AROUND)
    room = context.output_bytes if around else context.output_bytes // 2
    report = await asyncio.to_thread(_report, found, places, around, room)
    return (report or "No matches.") + warning


def _report(matches: list[Match], places: Places, around: int, room: int) -> str:
    """As many matches as there is room for, and then a count for each file."""
    shown: list[str] = []
    for count, passage in enumerate(_passages(matches, places, around)):
        room -= size_of(passage)
        if room < 0:
            return "".join(shown) + _counts(matches[count:], places)
        shown.append(passage)
    return "".join(shown).removesuffix("\n")


def _passages(matches: list[Match], places: Places, around: int) -> Iterator[str]:
    """What each match adds to the report: a file's name comes once, and so does any line."""
    for file, group in groupby(matches, lambda match: match.path):
        path = Path(file)
        last = 0
        lines = _lines_of(path) if around else []
        for match in group:
            first = max(match.line - around, last + 1)
            numbers = range(first, min(match.line + around, len(lines)) + 1)
            numbered = [(n, lines[n - 1]) for n in numbers] if lines else [(match.line, match.text)]
            if not last:
                heading = f"{places.shown(path)}\n"
            elif lines and first > last + 1:
                heading = "--\n"
            else:
                heading = ""
            yield heading + "".join(f"{number}\t{_cut(text)}\n" for number, text in numbered)
            last = match.line + around


def _lines_of(path: Path) -> list[str]:
    if path.stat().st_size > LARGEST_FILE:
        return []
    return decode(path.read_bytes()).removesuffix("\n").split("\n")


def _cut(line: str) -> str:
    return f"{line[:_LONGEST_LINE]}…" if len(line) > _LONGEST_LINE else line


def _counts(matches: list[Match], places: Places) -> str:
    by_file = Counter(match.path for match in matches).most_common()
    lines = [f"{places.shown(file)}: {count}" for file, count in by_file]
    counts = listing(lines, 1000, "Narrow the pattern, the path or the glob.")
    return f"[{counted(len(matches), 'more matching line')}, in:]\n{counts}"
