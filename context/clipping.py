"""Shortening a text that is too long to send whole."""

from pathlib import Path

from ..core.text import without_terminal_codes
from .budget import size_of
from .digest import Read, digest

_LONGEST_USUAL_LINE = 2000


def shortened(read: Read, size: int, room: int, whole: Path, *, is_wanted: bool | None) -> str:
    """A tool's output of `size` bytes, in about `room`. All of it is in the file `whole`.

    Output that the model asked to see, as with `cat`, is given a page at a time, and any other is
    digested. If `is_wanted` is None, only a diff counts as asked for. A text with few line ends
    suits neither, and loses its middle.
    """

    def part(start: int, length: int) -> str:
        return without_terminal_codes(read(start, length).decode(errors="replace"))

    if size <= room:
        return part(0, size).rstrip()
    start = part(0, room)
    if is_wanted is None:
        is_wanted = start.startswith(("diff ", "--- a/"))
    few_lines = room // _LONGEST_USUAL_LINE
    if is_wanted and (lines := start.count("\n")) > few_lines:
        page = start.rpartition("\n")[0]
        return f"{page}\n[{size:,} bytes in all; read {whole} with offset={lines + 1} continues]"
    samples = [*range(0, size, max(size // 8, room)), size - room]
    if any(read(at, room).count(b"\n") > few_lines for at in samples):
        return f"{digest(read, size, room // 2)}\n[A digest. For all of it, grep or read {whole}]"
    side = room // 4
    rest = f"To see them, grep or read {whole}"
    return _with_gap(part(0, side), size - 2 * side, part(size - side, side).rstrip(), rest)


def shortened_text(text: str, room: int, whole: Path, *, is_wanted: bool | None = None) -> str:
    data = text.encode()

    def read(start: int, length: int) -> bytes:
        return data[start : start + length]

    return shortened(read, len(data), room, whole, is_wanted=is_wanted)


def clipped(text: str, limit: int, rest: str = "") -> str:
    """Its start and its end, in about `limit` bytes. `rest` says where the whole can be read."""
    if size_of(text) <= limit:
        return text
    data = text.encode(errors="replace")
    start = data[: limit // 3].decode(errors="ignore")
    end = data[len(data) - limit * 2 // 3 :].decode(errors="ignore")
    return _with_gap(start, len(data) - limit, end, rest)


def _with_gap(start: str, left_out: int, end: str, rest: str) -> str:
    """Cut at line ends, unless that would lose most of a side."""
    first_lines, last_lines = start.rpartition("\n")[0], end.partition("\n")[2]
    if 2 * len(first_lines) > len(start):
        start = first_lines
    if 2 * len(last_lines) > len(end):
        end = last_lines
    advice = f" {rest}" if rest else ""
    return f"{start}\n[About {left_out:,} bytes left out.{advice}]\n{end}"
