from collections import Counter
from functools import cache
from itertools import groupby
from pathlib import Path

from ..context.budget import size_of
from ..core.text import counted
from ..workspace.places import Places
from ..workspace.search import Match, matches_under
from .listing import collect, glob_filter, listing
from .read import existing
from .tool import Effect, ToolContext, tool

_LONGEST_LINE = 240


@tool(effect=Effect.READ)
async def grep(context: ToolContext, pattern: str, path: str = ".", glob: str = "") -> str:
    """Search file contents for a regular expression; (?i) ignores case. Skips ignored files."""
    target, places = existing(context, path), context.places
    folder = target if target.is_dir() else target.parent
    is_chosen = glob_filter(glob or "*", folder, places)

    @cache
    def is_searched(file: str) -> bool:
        # A secret that is named as the path has been through approval.
        return is_chosen(file) and (file == str(target) or not places.is_secret(Path(file)))

    found, warning = await collect(
        matches_under(target, pattern, places.root), lambda m: is_searched(m.path)
    )
    found.sort(key=lambda match: (match.path, match.line))
    return (_report(found, places, context.output_bytes // 2) or "No matches.") + warning


def _report(matches: list[Match], places: Places, room: int) -> str:
    """The matches under their files' names; past the room for them, a count for each file."""
    lines: list[str] = []
    shown = 0
    for file, group in groupby(matches, lambda match: match.path):
        heading = f"{places.shown(Path(file))}\n"
        for match in group:
            text = match.text[:_LONGEST_LINE] + "…" * (len(match.text) > _LONGEST_LINE)
            line = f"{heading}{match.line}\t{text}"
            if (room := room - size_of(line) - 1) < 0:
                return "\n".join([*lines, _counts(matches[shown:], places)])
            lines.append(line)
            heading, shown = "", shown + 1
    return "\n".join(lines)


def _counts(matches: list[Match], places: Places) -> str:
    by_file = Counter(match.path for match in matches).most_common()
    lines = [f"{places.shown(Path(file))}: {count}" for file, count in by_file]
    counts = listing(lines, 1000, "Narrow the pattern, the path or the glob.")
    return f"[{counted(len(matches), 'more matching line')}, in:]\n{counts}"
