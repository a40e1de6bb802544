"""Unified diffs, for people and for the model."""

import difflib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from ..core.text import storable
from .textfile import TextFile

_CONTEXT = 3
_MOST_LINES_FOR_DIFFLIB = 1000  # it is quadratic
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
    if min(len(old), len(new)) <= _MOST_LINES_FOR_DIFFLIB:
        lines = list(difflib.unified_diff(old, new, n=_CONTEXT))[2:]
    else:
        try:
            lines = _compared_by_git(old, new)
        except OSError:  # a full temporary folder must not stop an edit, or the screen
            lines = _as_one_hunk(old, new)
    for line in lines:
        if line.startswith("@@"):
            ranges = line.split(" @@")[0]
            line = _HUNK_START.sub(lambda start: str(int(start[0]) + skipped), ranges) + " @@\n"
        yield line


def _compared_by_git(old: list[str], new: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("old", old), ("new", new)):
            Path(folder, name).write_bytes("".join(lines).encode(errors="surrogateescape"))
        output = subprocess.run(
            ["git", "diff", "--no-index", "--text", "old", "new"],
            cwd=folder,
            # With no HOME either, so that nobody's settings change the format.
            env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
            capture_output=True,
        ).stdout.decode(errors="replace")
    return list(dropwhile(lambda line: not line.startswith("@@"), lines_of(output)))


def _as_one_hunk(old: list[str], new: list[str]) -> list[str]:
    """Right, but not the shortest."""
    start = min(_common_length(old, new), _CONTEXT)
    end = min(_common_length(old[::-1], new[::-1]), _CONTEXT)
    old_end, new_end = len(old) - end, len(new) - end
    parts = (old[:start], old[start:old_end], new[start:new_end], old[old_end:])
    body = (mark + line for mark, part in zip(" -+ ", parts, strict=True) for line in part)
    return [f"@@ -1,{len(old)} +1,{len(new)} @@\n", *body]


def _common_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((count for count, (was, now) in pairs if was != now), min(len(old), len(new)))
