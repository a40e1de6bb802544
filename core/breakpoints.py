"""Breakpoints as users write them. Whether a name is a node's, only `nodes` can tell."""

import re

_FORMS = re.compile(r"\w+|tool:\S+|path:.+|step:[1-9]\d{0,8}|cost:(\d++\.?\d*|\.\d+)")


def checked_breakpoint(text: str) -> str:
    text = text.strip()
    if not _FORMS.fullmatch(text):
        raise ValueError(
            f"{text!r} is not a breakpoint. Give a node's name, tool:NAME, "
            "path:GLOB, step:N, cost:DOLLARS or error."
        )
    return text
