"""Calls that a model wrote as text, because its server did not recognise them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..core.data import Json
from .arguments import lenient
from .pieces import CallPart

_CODE = re.compile(
    r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`|^(?: {4}|\t|>)[^\n]*", re.DOTALL | re.MULTILINE
)
_START = (
    r"<tool_call>\s*([{<]|\w+\s*<)|<function=[\w.-]+>\s*[{<]|<invoke name="
    r"|\[TOOL_CALLS\] ?[\[\w]+[\[{]|<\|tool_call\w*begin"
)
_START_OR_CODE = re.compile(f"(?:{_CODE.pattern})|(?P<call>{_START})", _CODE.flags)
_WRAPPER = re.compile(r"\s*(?:</?(?:tool_calls?|function_calls)>\s*|\[TOOL_CALLS\]\s*)*")
_TAGGED = re.compile(
    r'<function=([\w.-]+)>(.*?)</function>|<invoke name="([\w.-]+)">(.*?)</invoke>', re.DOTALL
)
_PARAMETER = re.compile(
    r'\s*<parameter(?:=| name=")([\w-]+)"?>\n?(.*?)\n?</parameter>\s*', re.DOTALL
)
_UNTAGGED = re.compile(r"([\[{].*?)(?=</tool_call>|<tool_call>|\Z)", re.DOTALL)


def start_of_leak(text: str) -> int | None:
    """An example that is fenced, indented, quoted or between backticks is not one."""
    return next((m.start() for m in _START_OR_CODE.finditer(text) if m["call"]), None)


def leaked_calls(text: str, tools: list[Json]) -> tuple[str, list[CallPart]]:
    """The text before them, and the calls: all of them, or none if any is in doubt."""
    start = start_of_leak(text)
    if start is None and not text.lstrip().startswith("{"):  # Llama's are bare JSON
        return text, []
    schemas = {tool["name"]: tool["parameters"].get("properties", {}) for tool in tools}
    try:
        found = list(_calls(text[start or 0 :], schemas))
        parts = [CallPart(n, None, name, json.dumps(each)) for n, (name, each) in enumerate(found)]
    except (KeyError, TypeError, ValueError):
        return text, []
    before = re.sub(r"<(tool_calls|function_calls)>\s*$", "", text[: start or 0])
    return (before.rstrip() if parts else text), parts


def _calls(text: str, schemas: dict[str, Json]) -> Iterator[tuple[str, Any]]:
    position = 0
    while (position := _end_of(_WRAPPER.match(text, position))) < len(text):
        if match := _TAGGED.match(text, position):
            name, inside = match[1] or match[3], match[2] or match[4] or ""
            yield name, _parameters(inside, schemas[name])
        elif match := _UNTAGGED.match(text, position):
            value = lenient(match[1])
            for call in value if isinstance(value, list) else [value]:
                if call["name"] not in schemas:
                    raise KeyError(call["name"])
                yield call["name"], call["arguments" if "arguments" in call else "parameters"]
        position = _end_of(match)


def _parameters(inside: str, schema: Json) -> Json:
    if inside.lstrip().startswith("{"):
        return dict(lenient(inside))
    arguments, position = {}, 0
    while inside[position:].strip():
        match = _PARAMETER.match(inside, position)
        if match is None:
            raise ValueError("not a parameter")
        name, text = match.groups()
        is_text = schema.get(name, {}).get("type", "string") == "string"
        value = None if is_text else lenient(text)
        arguments[name] = text if value is None else value
        position = match.end()
    return arguments


def _end_of(match: re.Match[str] | None) -> int:
    if match is None:
        raise ValueError("not a call")
    return match.end()
