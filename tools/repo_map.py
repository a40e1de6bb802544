import asyncio
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..context.budget import bytes_in, size_of
from ..core.errors import ToolError
from ..core.text import counted, printable
from ..workspace.places import Places
from ..workspace.symbols.tags import Definition, Tags
from .effect import Effect
from .listing import SECONDS_ALLOWED
from .read import existing
from .tool import ToolContext, tool

_FEWEST_TOKENS = 100
_NO_SYMBOLS = (
    "No definitions found in Python, JavaScript, TypeScript, Go, Rust, Java, C or C++. "
    "Use find and grep."
)


@tool(effect=Effect.READ)
async def repo_map(context: ToolContext, seeds: list[str] | None = None, tokens: int = 1500) -> str:
    """Outline the code: the most used files and their definitions, with line numbers. Give files
    or folders as seeds to centre it on them."""
    targets = [_target(context, seed) for seed in seeds or ()]
    room = min(bytes_in(max(tokens, _FEWEST_TOKENS)), context.output_bytes)
    return await map_of(context.places, targets, room)


async def map_of(places: Places, targets: list[Path], room: int) -> str:
    from ..workspace.symbols.index import index_of

    files, unread = await index_of(places, SECONDS_ALLOWED)
    prefixes = tuple(f"{target}/" for target in targets)
    seeds = {path for path in files if f"{path}/".startswith(prefixes)}
    notes = ""
    if targets and not seeds:
        notes += "\n[The seeds hold no code that is mapped, so this is the whole workspace.]"
    if unread:
        notes += f"\n[There was no time to read {counted(unread, 'file')}. Call again to go on.]"
    return await asyncio.to_thread(_report, files, seeds, places, room - size_of(notes)) + notes


def _target(context: ToolContext, seed: str) -> Path:
    target = context.places.resolve(seed)
    if not target.is_relative_to(context.places.root):
        raise ToolError(f"{seed} is outside the workspace. Leave it out of the seeds.")
    if context.places.is_hidden(target):
        raise ToolError(f"{seed} is secret or denied. Leave it out of the seeds.", "refused")
    return existing(context, seed)


def _report(files: Mapping[str, Tags], seeds: set[str], places: Places, room: int) -> str:
    from ..workspace.symbols.ranking import ranked

    total = sum(bool(tags.defined) for tags in files.values())
    if not total:
        return _NO_SYMBOLS
    room -= size_of(_footer(total, total))
    chosen, is_all = _chosen(ranked(files, seeds), files, places, room)
    lines = [
        line
        for path in sorted(chosen, key=lambda path: path not in seeds)
        for line in (_heading(path, places), *(text for _, text in sorted(chosen[path].items())))
    ]
    return "\n".join(lines) + ("" if is_all else _footer(len(chosen), total))


def _chosen(
    ranking: Iterable[tuple[str, int]], files: Mapping[str, Tags], places: Places, room: int
) -> tuple[dict[str, dict[int, str]], bool]:
    """The best lines that fit, by file and line number, and whether all of them did."""
    chosen: dict[str, dict[int, str]] = {}
    outlines: dict[str, list[Definition]] = {}
    for path, position in ranking:
        if path not in outlines:
            outlines[path] = files[path].definitions()
            room -= size_of(_heading(path, places)) + 1
        outline = outlines[path]
        shown = chosen.get(path, {})
        with_its_classes = [outline[n] for n in (position, *reversed(outline[position].enclosing))]
        new = {d.line: _line(d) for d in with_its_classes if d.line not in shown}
        room -= sum(size_of(line) + 1 for line in new.values())
        if room < 0:
            return chosen, False
        chosen[path] = shown | new
    return chosen, True


def _heading(path: str, places: Places) -> str:
    return printable(places.shown(path))


def _line(definition: Definition) -> str:
    return f"{definition.line}\t{' ' * len(definition.enclosing)}{definition.text}"


def _footer(shown: int, total: int) -> str:
    return (
        f"\n[The main definitions of {shown:,} of {counted(total, 'file')}. Give seeds for more.]"
    )
