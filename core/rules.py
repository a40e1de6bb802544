"""Permission rules as users write them: `bash(npm test *)`, `read(secrets/**)`, `delete`."""

import re
from typing import NamedTuple, Self


class Rule(NamedTuple):
    tool: str
    pattern: str | None = None  # None: every call of the tool

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([\w*-]+)(?:\((\s*+\S.*)\))?", text.strip(), re.DOTALL)
        if match is None:
            raise ValueError(
                f"{text!r} is not a rule. Write TOOL or TOOL(PATTERN), as in bash(make *)."
            )
        return cls(match[1].lower(), match[2] and match[2].strip())

    def __str__(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"


def tidied(text: str) -> str:
    return str(Rule.parse(text))
