"""Reading a program's arguments by a list of the flags that are known to be harmless."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Depth(Enum):
    """How much of its paths a program shows."""

    NAMES = auto()
    CONTENTS = auto()
    TREE = auto()  # the contents of every file below them
    HISTORY = auto()  # of every file that git tracks below them


@dataclass(frozen=True)
class Reading:
    """All that a harmless command does."""

    paths: list[str] = field(default_factory=list)
    depth: Depth = Depth.NAMES
    limited_to: list[str] = field(default_factory=list)  # git shows only these, if they are paths


@dataclass(frozen=True)
class Arguments:
    flags: dict[str, list[str]]  # each with the values that it was given
    operands: list[str]

    def has(self, flags: str) -> bool:
        return any(flag in self.flags for flag in flags.split())


@dataclass(frozen=True)
class Usage:
    """`short` is as for getopt: a colon follows each letter that takes a value. In `long`, a
    name ends in `=` if its value may be the next word. No flag listed takes a file or a program."""

    short: str = ""
    long: str = ""
    joins_values: bool = True  # as in -n5, which a program without getopt may read otherwise

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.short + other.short, f"{self.long} {other.long}")

    def parse(self, words: list[str]) -> Arguments | None:
        """None if any flag is not listed, even as an abbreviation."""
        parsed = Arguments({}, [])
        rest = words[::-1]
        long = self.long.split()
        while rest:
            word = rest.pop()
            if word == "--":
                parsed.flags["--"] = []
                parsed.operands.extend(reversed(rest))
                break
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                if name not in long and f"{name}=" not in long:
                    return None
                takes_next_word = not equals and name not in long
                if takes_next_word and rest:
                    value = rest.pop()
                parsed.flags.setdefault(f"--{name}", []).append(value)
            elif word.startswith("-") and word != "-":
                if not self._take_letters(word[1:], rest, parsed):
                    return None
            else:
                parsed.operands.append(word)
        return parsed

    def _take_letters(self, letters: str, rest: list[str], parsed: Arguments) -> bool:
        for index, letter in enumerate(letters):
            if letter == ":" or not (letter in self.short or letter.isdigit()):
                return False
            values = parsed.flags.setdefault(f"-{letter}", [])
            if f"{letter}:" in self.short:
                if len(letters) > 1 and not self.joins_values:
                    return False
                values.append(letters[index + 1 :] or (rest.pop() if rest else ""))
                break
        return True
