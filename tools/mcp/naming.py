"""Tool names that every provider takes. Each depends on its own name alone, so it is stable."""

import re

from ...core.digests import digest_of_json

_LONGEST_NAME = 64
_LONGEST_SERVER = 30
_ODD = re.compile(r"[^a-zA-Z0-9_-]")
_PLAIN_SERVER = re.compile(r"[a-zA-Z0-9-]+(_[a-zA-Z0-9-]+)*")  # `__` ends a server's name


def server_alias(server: str) -> str:
    if _PLAIN_SERVER.fullmatch(server) and len(server) <= _LONGEST_SERVER:
        return server
    plain = re.sub(r"[^a-zA-Z0-9]+", "-", server)
    return f"{plain[: _LONGEST_SERVER - 7]}-{digest(server)[:6]}"


def prefix_of(server: str) -> str:
    return f"mcp__{server_alias(server)}__"


def tool_alias(server: str, tool: str) -> str:
    name = prefix_of(server) + tool
    if len(name) <= _LONGEST_NAME and not _ODD.search(name):
        return name
    return f"{_ODD.sub('_', name)[: _LONGEST_NAME - 9]}_{digest(tool)[:8]}"


def digest(value: object) -> str:
    return digest_of_json(value)[:24]
