"""Replacing a passage of text while every character around it stays as it was."""

import difflib
import re
from collections import Counter
from dataclasses import dataclass

from ..core.errors import ToolError
from .textfile import with_line_ends

_LINES_SUGGESTED = 12


@dataclass(frozen=True)
class Replaced:
    text: str
    remark: str = ""


def replace(text: str, old: str, new: str, *, everywhere: bool) -> Replaced:
    """Line ends match either way. With no exact match, a unique one may differ in indentation."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        raise ToolError("old_string is empty. Quote the text to replace, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    exact = re.compile(r"\r?\n".join(map(re.escape, old.split("\n"))))
    first = exact.search(text)
    if first and not _is_under_indented(first, old, new):
        if not everywhere:
            _require_unique(exact, first, text, "Include a neighbouring line, or set replace_all.")
        result, count = exact.subn(lambda match: _with_line_ends_of(match, new), text)
        return Replaced(result, f"Replaced {count} occurrences." if count > 1 else "")
    loose = _ignoring_indentation(old)
    first = loose and loose.search(text)
    if not (loose and first):
        raise ToolError(f"old_string is not in the file. {_nearest(text, old)}")
    _require_unique(loose, first, text, "Quote it with its exact indentation.")
    fitted = _with_line_ends_of(first, _reindented(new, old, first[0].replace("\r\n", "\n")))
    remark = "The indentation differed; the file's own was kept."
    return Replaced(text[: first.start()] + fitted + text[first.end() :], remark)


def _is_under_indented(match: re.Match[str], old: str, new: str) -> bool:
    """It matches only the end of a line's indentation, and new lines would land too far left."""
    missed = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.start()]
    if not missed.isspace() or not _indentation(old) or "\n" in old.rstrip("\n"):
        return False
    return any(
        line.strip() and _indentation(line) == _indentation(old) for line in new.split("\n")[1:]
    )


def _require_unique(pattern: re.Pattern[str], first: re.Match[str], text: str, advice: str) -> None:
    starts = [first.start()]
    while len(starts) < 8:
        # Past a CRLF, whose second half would match again; overlapping matches still count.
        step = 2 if text.startswith("\r\n", starts[-1]) else 1
        match = pattern.search(text, starts[-1] + step)
        if match is None:
            break
        starts.append(match.start())
    if len(starts) > 1:
        lines = text.replace("\r\n", "\n").split("\n")
        height = first[0].count("\n")
        numbers = [text.count("\n", 0, start) for start in starts]
        places = [_numbered(lines, n - 2, n + min(height, 6) + 3) for n in dict.fromkeys(numbers)]
        raise ToolError(
            f"old_string matches at lines {', '.join(str(n + 1) for n in numbers)}. "
            f"{advice}\n" + "\n--\n".join(places[:3])
        )


def _with_line_ends_of(match: re.Match[str], new: str) -> str:
    """New lines end as the line does on which the match begins."""
    if "\n" not in new:
        return new
    text = match.string
    nearest = text.find("\n", match.start())
    nearest = nearest if nearest >= 0 else text.rfind("\n")
    local = "\r\n" if nearest > 0 and text[nearest - 1] == "\r" else "\n"
    return with_line_ends(new, like=match[0], usual=local)


def _ignoring_indentation(old: str) -> re.Pattern[str] | None:
    """Matches the same whole lines, with any blanks at their start and end."""
    if not old.strip():
        return None
    lines = [line.strip(" \t") for line in old.removesuffix("\n").split("\n")]
    body = r"\r?\n".join(rf"[ \t]*+{re.escape(line)}[ \t]*+" for line in lines)
    return re.compile(rf"^{body}" + (r"\r?\n" if old.endswith("\n") else r"(?=\r?$)"), re.MULTILINE)


def _reindented(new: str, old: str, found: str) -> str:
    """`new`, with each indentation that the model used turned into the file's."""
    pairs = list(zip(old.split("\n"), found.split("\n"), strict=True))
    actual = {_indentation(sent): _indentation(line) for sent, line in pairs if sent.strip()}
    uses = Counter(sent for sent, _ in pairs)
    unchanged = {sent: line for sent, line in pairs if uses[sent] == 1 and sent.strip()}
    if any(s.strip() and actual[_indentation(s)] != _indentation(line) for s, line in pairs):
        raise ToolError(f"old_string is indented differently from the file, which has:\n{found}")
    # Where the model wrote spaces for tabs, that many spaces are one tab at any depth.
    spaces = next((len(s) // len(a) for s, a in actual.items() if set(a) == {"\t"} and s), 0)

    def fit(line: str) -> str:
        if line in unchanged or not line.strip():
            return unchanged.get(line, line)
        sent = _indentation(line)
        known = max((known for known in actual if sent.startswith(known)), key=len, default="")
        extra = sent[len(known) :].replace(" " * spaces, "\t") if spaces else sent[len(known) :]
        return actual.get(known, "") + extra + line[len(sent) :]

    return "\n".join(map(fit, new.split("\n")))


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _nearest(text: str, old: str) -> str:
    lines = text.replace("\r\n", "\n").split("\n")
    wanted = old.strip("\n").split("\n")
    offset, anchor = max(enumerate(wanted), key=lambda numbered: len(numbered[1].strip()))
    words = sorted(set(re.findall(r"\w+", anchor)), key=len)[-6:]
    # Shared words pick a few candidates cheaply; difflib, which is slow, ranks only those.
    by_words = sorted(range(len(lines)), key=lambda n: -sum(word in lines[n] for word in words))
    candidates = by_words[:40]

    def likeness(number: int) -> float:
        passage = "\n".join(lines[max(number - offset, 0) :][: len(wanted)])
        return difflib.SequenceMatcher(None, passage[:600], old[:600], autojunk=False).ratio()

    best = max(candidates, key=likeness)
    if likeness(best) < 0.5:
        return "Read the file and quote it exactly."
    start = max(best - offset, 0)
    passage = lines[start : start + len(wanted)]
    pairs = zip(passage, wanted, strict=False)
    differing = (number for number, (found, sent) in enumerate(pairs) if found != sent)
    first = start + max(next(differing, 0) - _LINES_SUGGESTED // 2, 0)
    last = min(first + _LINES_SUGGESTED, start + len(wanted))
    return f"The nearest text is:\n{_numbered(lines, first, last)}"


def _numbered(lines: list[str], start: int, end: int) -> str:
    numbers = range(max(start, 0), min(end, len(lines)))
    return "\n".join(f"{number + 1}\t{lines[number][:300]}" for number in numbers)
