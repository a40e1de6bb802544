"""Unified diffs, for people and for the model."""

import difflib
import re
from collections.abc import Iterator

from ..core.text import storable
from .textfile import TextFile

_CONTEXT = 3
_MOST_LINES_COMPARED = 3000  # difflib is quadratic; beyond this a region is shown as replaced
_HUNK_START = re.compile(r"(?<= [-+])\d+")


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, a form feed or U+2028 does not end a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def unified_diff(name: str, before: bytes | None, after: bytes | None) -> str:
    old_name = "/dev/null" if before is None else f"a/{name}"
    new_name = "/dev/null" if after is None else f"b/{name}"
    header = f"--- {old_name}\n+++ {new_name}\n"
    old, new = TextFile.of(before or b""), TextFile.of(after or b"")
    if old is None or new is None:
        return f"{header}Binary: {len(before or b''):,} bytes become {len(after or b''):,}.\n"
    body = (
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in _hunks(lines_of(old.text), lines_of(new.text))
    )
    return storable(header + "".join(body))


def tally(diff: str) -> tuple[int, int]:
    """Lines added and removed."""
    body = diff.split("\n", 2)[-1]
    return body.count("\n+"), body.count("\n-")


def first_changed_line(diff: str) -> int:
    hunk = re.search(r"^@@ \S+ \+(\d+).*\n((?: .*\n)*)", diff, re.MULTILINE)
    return max(int(hunk[1]), 1) + hunk[2].count("\n") if hunk else 1


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    # Only the region that differs is compared, so a small edit to a huge file stays quick.
    skipped = max(_common_length(old, new) - _CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    if tail := max(_common_length(old[::-1], new[::-1]) - 2 * _CONTEXT, 0):
        old, new = old[:-tail], new[:-tail]
    if min(len(old), len(new)) <= _MOST_LINES_COMPARED:
        lines = list(difflib.unified_diff(old, new, n=_CONTEXT))[2:]
    elif len(old) == len(new):
        lines = _line_by_line(old, new)
    else:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@\n"]
        lines += [f"-{line}" for line in old] + [f"+{line}" for line in new]
    for line in lines:
        is_header = line.startswith("@@")
        yield _HUNK_START.sub(lambda n: str(int(n[0]) + skipped), line) if is_header else line


def _line_by_line(old: list[str], new: list[str]) -> list[str]:
    return [
        line
        for number, (was, now) in enumerate(zip(old, new, strict=True), 1)
        if was != now
        for line in (f"@@ -{number} +{number} @@\n", f"-{was}", f"+{now}")
    ]


def _common_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((count for count, (was, now) in pairs if was != now), min(len(old), len(new)))
