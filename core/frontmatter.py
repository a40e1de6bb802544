"""Markdown that starts with a few facts in YAML: memories, skills, commands and roles."""

import re
from pathlib import Path

from .errors import UsageError
from .messages import Json
from .text import one_line, storable

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^([\w-]+:)[ \t\xa0]+([^\s\"'|>].*?)[ \t]*$", re.MULTILINE)
_LONGEST = 20_000


def split_front_matter(text: str, path: Path) -> tuple[Json, str]:
    """The facts, by their names in lower case, and the rest. Every scalar is text."""
    import yaml

    if not (match := _FRONT_MATTER.match(text := storable(text).replace("\r", "\n"))):
        return {}, text.strip()
    # People write "description: Use when: ..." unquoted, and other agents take it.
    source = _PLAIN_VALUE.sub(_quoted_if_need_be, match[1])
    try:
        if len(source) > _LONGEST or re.search(r"[:\-\[,]\s*&\w", source):
            raise yaml.YAMLError("it is too long, or has anchors")
        facts = yaml.load(source, yaml.BaseLoader) or {}
        if not isinstance(facts, dict):
            raise yaml.YAMLError("it is not a list of NAME: VALUE")
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"Mend the front matter of {path}: {one_line(str(error), 160)}.") from None
    return {name.lower(): value for name, value in facts.items()}, text[match.end() :].strip()


def with_front_matter(facts: Json, text: str) -> str:
    import yaml

    listed = yaml.safe_dump(facts, sort_keys=False, allow_unicode=True, width=1000)
    return f"---\n{listed}---\n\n{text}\n"


def _quoted_if_need_be(line: re.Match[str]) -> str:
    escaped = line[2].replace("'", "''")
    is_collection = line[2][0] + line[2][-1] in ("[]", "{}")
    is_prose = line[1].lower() == "description:" and " #" in line[2]
    is_odd = is_prose or ": " in line[2] or line[2][0] in "`[{*&!%@"
    return f"{line[1]} '{escaped}'" if is_odd and not is_collection else f"{line[1]} {line[2]}"
