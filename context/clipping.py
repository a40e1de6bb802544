"""Shortening a text that is too long to send whole."""

from pathlib import Path

from ..core.text import without_terminal_codes
from .budget import size_of
from .digest import Read, digest

_LONGEST_USUAL_LINE = 2000


def shortened(read: Read, size: int, room: int, whole: Path, *, is_wanted: bool | None) -> str:
    """A tool's output, which is all in the file `whole`. What the model asked to see is paged;
    with None, that goes for a diff."""

    def part(start: int, length: int) -> str:
        return without_terminal_codes(read(start, length).decode(errors="replace"))

    if size <= room:
        return part(0, size).rstrip()
    start = part(0, room)
    is_paged = is_wanted or (is_wanted is None and start.startswith(("diff ", "--- a/")))
    if is_paged and (lines := start.count("\n")) > room // _LONGEST_USUAL_LINE:
        page = start.rpartition("\n")[0]
        return f"{page}\n[{size:,} bytes in all; read {whole} with offset={lines + 1} continues]"
    samples = (read(at, room) for at in range(0, size, max(size // 8, room)))
    if (
        max(sample.count(b"\n") for sample in (*samples, read(size - room, room)))
        > room // _LONGEST_USUAL_LINE
    ):
        return f"{digest(read, size, room // 2)}\n[A digest. For all of it, grep or read {whole}]"
    side, rest = room // 4, f"To see them, grep or read {whole}"
    return with_gap(part(0, side), size - 2 * side, part(size - side, side).rstrip(), rest)


def shortened_text(text: str, room: int, whole: Path) -> str:
    data = text.encode()
    return shortened(lambda at, size: data[at : at + size], len(data), room, whole, is_wanted=None)


def clipped(text: str, limit: int, rest: str = "") -> str:
    """Its start and its end, in about `limit` bytes. `rest` says where the whole can be read."""
    if size_of(text) <= limit:
        return text
    data = text.encode(errors="replace")
    start, end = data[: limit // 3], data[len(data) - limit * 2 // 3 :]
    return with_gap(
        start.decode(errors="ignore"), len(data) - limit, end.decode(errors="ignore"), rest
    )


def with_gap(start: str, left_out: int, end: str, rest: str) -> str:
    """Cut at line ends, unless that would lose most of a side."""
    whole_lines = start.rpartition("\n")[0], end.partition("\n")[2]
    start, end = (
        lines if 2 * len(lines) > len(side) else side
        for lines, side in zip(whole_lines, (start, end), strict=True)
    )
    return f"{start}\n[About {left_out:,} bytes left out.{rest and ' ' + rest}]\n{end}"
