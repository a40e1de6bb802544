"""A long log in a few lines: its start, its end, and what stands out in between.

A line's shape is the set of the log's common words that it has. The one line that lacks PASSED, or
ok, or a tick, has a rare shape, so nothing here knows any tool's format.
"""

import math
import re
import string
from bisect import bisect
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..core.text import counted, without_terminal_codes
from .budget import size_of

Read = Callable[[int, int], bytes]  # so many bytes from a position
Line = tuple[int, bytes]  # its number, and its start
# A shape: the line's first word, if it has none of the commonest words; and its common words.
Key = tuple[bytes, frozenset[bytes]]

USUAL_BYTES = 1900
_COMMON = 0.1  # of the lines have a common word
_COMMONEST = 0.4
_FEW_ALARMS, _FEW_ODD = 20, 8
_NEAR = 5  # lines from an alarm
_LONGEST_LINE = 200  # characters, as shown
_LONGEST_KEPT = 4000  # bytes of a line
_HEAD_BYTES, _TAIL_BYTES = 160, 520  # in a digest of the usual size
_GAP_BYTES = 14
_MOST_KEPT_OF_A_SHAPE = 100
_MOST_LINES = 4_000_000  # about 3 s; beyond them, only the end is looked at
_MOST_SHAPES = 20_000
_BLOCK = 1 << 20  # bytes that are read at once
_SAMPLES, _SAMPLE = 64, 1 << 13  # how many, and of how many bytes

_PUNCTUATION = string.punctuation.replace("_", "").encode()
_AS_WORDS = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
# A line may have all the common words, and one of these as well.
_FAILURES = frozenset(
    "FAIL FAILED FATAL ERROR CRITICAL PANIC fatal not_ok ✕ ✖ ✗ ✘".encode().split()
)
_VERDICTS = _FAILURES | frozenset(b"500 502 503 504".split())
# These only order the rare lines, when there is no room for all.
_ALARM = re.compile(
    r"(?<![\w/.-])(\w*(error|exception)s?|fail(ed|ures?|ing|s)?|fatal|panic(ked)?|abort(ed)?|not ok"
    r"|assert(ion)?|expected|undefined|cannot|denied|traceback)(?![\w/-])|✕|✖|✗|✘|❌".encode(),
    re.IGNORECASE,
)


@dataclass(slots=True)
class _Shape:
    count: int = 0
    lines: list[Line] = field(default_factory=list)
    next_line: Line | None = None  # after the first of them; in a trace, the place of the error


def digest(read: Read, size: int, room: int) -> str:
    """About `USUAL_BYTES` of a log that repeats itself, and up to `room` of any other text."""
    shares = _common_words(read, size)
    common = frozenset(shares) | _VERDICTS
    commonest = frozenset(word for word, share in shares.items() if share >= _COMMONEST)
    shapes: dict[Key, _Shape] = {}
    head: list[Line] = []
    tail: deque[Line] = deque(maxlen=room // 20)
    for lines in _blocks_of_lines(read, size):
        head = head or lines[: room // 20]
        tail.extend(lines[-room // 20 :])
        _sort_into(shapes, lines, common, commonest)
    total = tail[-1][0]

    odd, rare, usual = _by_rarity(shapes, commonest | _VERDICTS, total)
    alarms = sorted(line for shape in odd for line in shape.lines if _is_alarm(line))
    repeats_itself = 2 * sum(shape.count for shape in (*rare, *usual)) > total
    if repeats_itself and len(alarms) <= _FEW_ALARMS:
        room = min(room, USUAL_BYTES)

    chosen = _Choice(room)
    chosen.take(reversed(tail), _TAIL_BYTES * room // USUAL_BYTES, in_a_row=True)
    chosen.take(iter(head), _HEAD_BYTES * room // USUAL_BYTES, in_a_row=True)
    chosen.take(_by_interest(odd, alarms, rare, usual), room, in_a_row=False)
    failures = sum(shape.count for (_, words), shape in shapes.items() if words & _FAILURES)
    text = chosen.text(total)
    if failures > _FEW_ALARMS:
        text += f"\n[{failures:,} lines in all name a failure.]"
    if total > _MOST_LINES:
        text += f"\n[Of the lines after {_MOST_LINES:,}, only the last were looked at.]"
    return text


def _by_rarity(
    shapes: dict[Key, _Shape], telling: frozenset[bytes], total: int
) -> tuple[list[_Shape], list[_Shape], list[_Shape]]:
    """The odd shapes, the rare and the usual, among `total` lines.

    Words that merely often occur make rare shapes by chance. A shape is odd only if it is still
    rare when all but the `telling` words are ignored, or if it names a failure and is a minority.
    """
    alike: Counter[Key] = Counter()
    for (first, words), shape in shapes.items():
        alike[first, words & telling] += shape.count
    few = max(5, min(total // 50, _MOST_KEPT_OF_A_SHAPE))
    odd, rare, usual = [], [], []
    for (first, words), shape in shapes.items():
        count = alike[first, words & telling]
        if count <= few or (count <= total // 3 and words & _FAILURES):
            odd.append(shape)
        elif shape.count <= few:
            rare.append(shape)
        else:
            usual.append(shape)
    return odd, rare, usual


def _common_words(read: Read, size: int) -> dict[bytes, float]:
    """With the share of the lines that have each, going by samples."""
    starts = range(0, size, max(size // _SAMPLES, _SAMPLE))
    sample = b"\n".join(read(start, _SAMPLE) for start in starts)
    lines = [line for line in _words_of(sample).split(b"\n") if line.strip()]
    counts = Counter(word for line in lines for word in set(line.split()))
    return {word: n / len(lines) for word, n in counts.items() if n >= _COMMON * len(lines)}


def _words_of(data: bytes) -> bytes:
    plain = _COLOUR.sub(b"", data) if b"\x1b" in data else data
    return plain.replace(b"not ok", b"not_ok").translate(_AS_WORDS)


def _blocks_of_lines(read: Read, size: int) -> Iterator[list[Line]]:
    number, unfinished = 1, b""
    for start in range(0, size, _BLOCK):
        if number > _MOST_LINES and start + _BLOCK < size - _BLOCK:
            number = number + read(start, _BLOCK).count(b"\n")
            unfinished = b""
            continue
        *lines, rest = (unfinished + read(start, min(_BLOCK, size - start))).split(b"\n")
        unfinished = rest[:_LONGEST_KEPT]
        lines = [
            line.rstrip(b"\r").rpartition(b"\r")[2] if b"\r" in line else line for line in lines
        ]
        if lines:
            yield list(enumerate(lines, number))
            number += len(lines)
    if unfinished or number == 1:
        yield [(number, unfinished)]


def _sort_into(
    shapes: dict[Key, _Shape],
    lines: list[Line],
    common: frozenset[bytes],
    commonest: frozenset[bytes],
) -> None:
    worded = _words_of(b"\n".join(text for _, text in lines)).split(b"\n")
    for line, words in zip(lines, map(bytes.split, worded), strict=True):
        has = common.intersection(words)
        first = words[0].rstrip(b"0123456789")[:40] if words and commonest.isdisjoint(has) else b""
        key = first, has
        if (shape := shapes.get(key)) is None:
            if len(shapes) >= _MOST_SHAPES * (2 if _is_alarm(line) else 1):
                continue
            shape = shapes[key] = _Shape()
            following = line[0] - lines[0][0] + 1  # its index in this block
            if following < len(lines) and _is_alarm(line):
                number, text = lines[following]
                shape.next_line = number, text[:_LONGEST_KEPT]
        shape.count += 1
        if shape.count <= _MOST_KEPT_OF_A_SHAPE:
            shape.lines.append((line[0], line[1][:_LONGEST_KEPT]))


def _is_alarm(line: Line) -> bool:
    return bool(_ALARM.search(_COLOUR.sub(b"", line[1][:_LONGEST_KEPT])))


def _by_interest(
    odd: list[_Shape], alarms: list[Line], rare: list[_Shape], usual: list[_Shape]
) -> Iterator[Line]:
    """Odd lines that sound alarming, and those near them; then, rarest first, all that may be."""
    numbers = [number for number, _ in alarms]

    def distance(line: Line) -> float:
        after = bisect(numbers, line[0])
        near = numbers[max(after - 1, 0) : after + 1]
        return min((abs(line[0] - number) for number in near), default=math.inf)

    def rarest_first(shapes: list[_Shape]) -> list[Line]:
        return [line for shape in sorted(shapes, key=lambda s: s.count) for line in shape.lines]

    odd_lines = rarest_first(odd)
    yield from sorted((line for line in odd_lines if distance(line) <= _NEAR), key=distance)
    yield from [shape.next_line for shape in odd if shape.next_line][:_FEW_ODD]
    yield from odd_lines[:_FEW_ODD]
    suspects = list(filter(_is_alarm, rarest_first(rare)))
    if not alarms or len(suspects) <= _FEW_ODD:
        yield from suspects
    yield from [shape.lines[0] for shape in usual if _is_alarm(shape.lines[0])][:2]
    yield from odd_lines
    if not alarms:
        yield from rarest_first(rare)[:_FEW_ODD]


class _Choice:
    """The lines that the digest shows, and the room that is left."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._lines: dict[int, str] = {}
        self._texts: set[str] = set()

    def take(self, lines: Iterator[Line], most: int, *, in_a_row: bool) -> None:
        """Up to `most` bytes. Unless `in_a_row`, blank, repeated and overlong lines are skipped."""
        floor = max(self._room - most, 0)
        for number, data in lines:
            text = _shown(data)
            says_nothing_new = not text or text in self._texts
            if number in self._lines or (says_nothing_new and not in_a_row):
                continue
            has_neighbour = number - 1 in self._lines or number + 1 in self._lines
            cost = size_of(text) + 1 + (0 if has_neighbour else _GAP_BYTES)
            if self._room - cost >= floor:
                self._lines[number] = text
                self._room = self._room - cost
                self._texts.add(text)
            elif in_a_row or self._room - floor < 2 * _GAP_BYTES:
                return

    def text(self, total: int) -> str:
        parts, last = [], 0
        for number, text in [*sorted(self._lines.items()), (total + 1, "")]:
            if gap := number - last - 1:
                parts.append(f"[{counted(gap, 'line')}]")
            parts.append(text)
            last = number
        return "\n".join(parts).strip("\n")


def _shown(data: bytes) -> str:
    text = without_terminal_codes(data[:_LONGEST_KEPT].decode(errors="replace")).rstrip()
    text = re.sub(r"([ =_.*#~-])\1{8,}", r"\1\1\1\1", text)  # padding and rules
    if len(text) <= _LONGEST_LINE:
        return text
    alarm = _ALARM.search(text.encode())
    at = len(text.encode()[: alarm.start()].decode(errors="ignore")) if alarm else 0
    if at < _LONGEST_LINE // 2:
        return f"{text[: _LONGEST_LINE - 1]}…"
    return f"{text[:60]}…{text[at - 40 : at + _LONGEST_LINE]}…"
