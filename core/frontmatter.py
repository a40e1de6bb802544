"""Markdown that starts with a few facts in YAML: memories, skills, commands and roles."""

import re
from contextlib import suppress
from pathlib import Path

from .data import Json
from .errors import UsageError
from .text import one_line, storable

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_BEFORE_A_NAME = re.compile(r"^(?=[\w-]+:)", re.MULTILINE)
_ENTRY = re.compile(r"([\w-]+):\s*(.*)", re.DOTALL)
_LONGEST = 20_000


def split_front_matter(text: str, path: Path) -> tuple[Json, str]:
    """The facts, by their names in lower case, and the rest. Every scalar is text."""
    text = storable(text).replace("\r", "\n")
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text.strip()
    if len(match[1]) > _LONGEST:
        raise UsageError(f"Mend the front matter of {path}: it is too long.")
    facts: Json = {}
    for entry in filter(str.strip, _BEFORE_A_NAME.split(match[1])):
        if (fact := _fact_in(entry)) is None:
            wrong = one_line(entry, 60)
            raise UsageError(f"Mend the front matter of {path}: {wrong!r} is not NAME: VALUE.")
        facts |= {name.lower().replace("_", "-"): value for name, value in fact.items()}
    return facts, text[match.end() :].strip()


def is_yes(fact: object) -> bool:
    return str(fact).lower() in ("true", "yes", "on")


def with_front_matter(facts: Json, text: str) -> str:
    import yaml

    listed = yaml.safe_dump(facts, sort_keys=False, allow_unicode=True, width=1000)
    return f"---\n{listed}---\n\n{text}\n"


def _fact_in(entry: str) -> Json | None:
    """People write "description: Use when: ..." unquoted, and other agents take it as it stands."""
    import yaml

    plain = _ENTRY.fullmatch(entry)
    as_it_stands = plain and {plain[1]: " ".join(plain[2].split())}
    if plain and plain[1].lower() == "description" and plain[2][:1] not in "\"'|>":
        return as_it_stands
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(entry)):
            return as_it_stands  # with aliases, a short text can expand without limit
        fact = yaml.load(entry, yaml.BaseLoader) or {}
        if isinstance(fact, dict):
            return fact
    return as_it_stands
