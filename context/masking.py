"""Old output shrinks to a stub that can be recalled. The log keeps it whole."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..core.messages import Result, SeenFiles
from ..core.text import counted, one_line
from ..storage.log import ROOT, Entry

Reason = Literal["old output", "read again later", "the window pressed"]
RESULTS_KEPT = 10

_SHORT = 200  # characters, which a stub would hardly shorten
_URL = re.compile(r"https?://[^\s\"'<>()\[\]]{4,200}")
_MOST_URLS = 5
_FILE_TOOLS = ("read", "recall", "write", "delete")
_PAGE_END = re.compile(r"offset=(\d+) continues\]$")


class Gist(NamedTuple):
    """All that a step needs of a result, so that a masked one need not stay in memory."""

    stub: Result
    may_be_masked: bool
    seen: SeenFiles
    page: tuple[str, int, float] | None


def reasons_to_mask(entries: Sequence[Entry], masked: int, pressed: int) -> dict[int, Reason]:
    """By entry. Nothing after `masked` has a say, so the prompt only grows until that moves."""
    reasons: dict[int, Reason] = {}
    if not masked:
        return reasons
    later: dict[str, list[tuple[int, float]]] = {}  # each file's pages in newer results
    for entry in reversed(entries):
        if entry.id > masked or entry.kind != "result":
            continue
        reason: Reason | None = "old output"
        gist = gist_of(entry)
        if gist.page:
            path, first, end = gist.page
            pages = later.setdefault(path, [])
            if any(start <= first and end <= stop for start, stop in pages):
                reason = "read again later"
            else:
                pages.append((first, end))
                reason = "the window pressed" if entry.id <= pressed else None
        if reason and gist.may_be_masked:
            reasons[entry.id] = reason
    return reasons


def before_the_kept(entries: Sequence[Entry]) -> int:
    """The newest entry that is neither among the last ten results nor unseen by the model."""
    results, is_seen = 0, False
    for entry in reversed(entries):
        is_result = entry.kind == "result"
        is_seen = is_seen or entry.kind == "reply"
        results += is_result
        if is_result and is_seen and results > RESULTS_KEPT:
            return entry.id
    return ROOT


def stub_of(entry: Entry) -> Result:
    return gist_of(entry).stub


def gist_of(entry: Entry) -> Gist:
    if not isinstance(entry.memo, Gist):
        result = entry.message
        assert isinstance(result, Result)
        may_be_masked = not result.is_lasting and (len(result.text) > _SHORT or bool(result.images))
        entry.memo = Gist(_stub(entry.id, result), may_be_masked, result.seen, _page_of(result))
    return entry.memo


def _stub(entry_id: int, result: Result) -> Result:
    text, failure = result.text, result.failure
    lines = counted(text.count("\n") + 1, "line")
    ending = one_line(text.rpartition("\n")[2].strip("[]"), 40) if failure else ""
    urls = " ".join(list(dict.fromkeys(_URL.findall(text)))[:_MOST_URLS])
    facts = "; ".join(filter(None, [f"{lines} hidden: recall {entry_id}", ending, urls]))
    return Result(f"[{facts}]", failure, call_id=result.call_id, tool=result.tool)


def _page_of(result: Result) -> tuple[str, int, float] | None:
    """The file and the lines that it gives the model. Writing or deleting one gives them all."""
    if result.failure or not result.seen or result.tool not in _FILE_TOOLS:
        return None
    first = result.text[:12].partition("\t")[0]
    more = _PAGE_END.search(result.text[-40:])
    return (
        next(iter(result.seen)),
        int(first) if first.isdecimal() else 1,
        int(more[1]) if more else math.inf,
    )
