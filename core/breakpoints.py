"""Breakpoints as users write them. Whether a name is a node's, only `nodes` can tell."""

import re

OWN_NODES = ("plan", "llm", "approve", "execute", "compact", "verify")
_FORMS = re.compile(r"\w+|tool:\S+|path:.+|step:[1-9]\d{0,8}|cost:(\d++\.?\d*|\.\d+)")


def checked_breakpoint(text: str) -> str:
    text = text.strip()
    if not _FORMS.fullmatch(text):
        raise ValueError(
            f"{text!r} is not a breakpoint. Give a node's name, tool:NAME, "
            "path:GLOB, step:N, cost:DOLLARS or error."
        )
    return text


def needs_an_added_node(text: str) -> bool:
    return ":" not in text and text not in (*OWN_NODES, "error")
