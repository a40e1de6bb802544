"""Breakpoints as users write them."""

import re

NODES = ("plan", "llm", "approve", "execute", "compact", "verify")
_FORMS = re.compile(
    rf"{'|'.join(NODES)}|error|tool:\S+|path:.+|step:[1-9]\d{{0,8}}|cost:(\d++\.?\d*|\.\d+)"
)


def checked_breakpoint(text: str) -> str:
    text = text.strip()
    if not _FORMS.fullmatch(text):
        raise ValueError(
            f"{text!r} is not a breakpoint. Give a node ({', '.join(NODES)}), tool:NAME, "
            "path:GLOB, step:N, cost:DOLLARS or error."
        )
    return text
