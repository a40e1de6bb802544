"""Shortening a text that is too long to send whole."""

from .budget import size_of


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
