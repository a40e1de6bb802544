"""Noticing that a change broke a file's syntax, so that the model hears of it at once."""

import ast
import json
import sys
import tomllib
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..core.text import decode, one_line

_LARGEST_CHECKED = 1_000_000
_PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"


class _Fault(NamedTuple):
    line: int
    message: str


def new_syntax_error(path: Path, before: bytes | None, after: bytes | None) -> str:
    """A sentence about it, or nothing. Faults that the file already had are not the change's."""
    check = _CHECKS.get(path.suffix.lower())
    if check is None or not after or len(after) > _LARGEST_CHECKED:
        return ""
    try:
        faults = check(decode(after))
        known = [fault.message for fault in check(decode(before))] if faults and before else []
    except (RecursionError, MemoryError):
        return ""
    for fault in faults:
        if fault.message not in known:
            return f"It now has a syntax error at line {fault.line}: {fault.message}"
        known.remove(fault.message)
    return ""


def _python(text: str) -> list[_Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        message = error.msg.partition(" (detected at")[0].partition(" on line")[0]
        return [_Fault(error.lineno or 1, f"{message} (as {_PYTHON} reads it)")]
    return []


def _json(text: str) -> list[_Fault]:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return [_Fault(error.lineno, error.msg)]
    return []


def _toml(text: str) -> list[_Fault]:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).partition(" (at ")
        line = place.removeprefix("line ").partition(",")[0]
        return [_Fault(int(line) if line.isdigit() else text.count("\n") + 1, message)]
    return []


def _yaml(text: str) -> list[_Fault]:
    import yaml

    try:
        for _ in yaml.parse(text, yaml.CSafeLoader):
            pass
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        return [_Fault(mark.line + 1 if mark else 1, getattr(error, "problem", "bad character"))]
    return []


def _grammar(name: str, entry: str, text: str) -> list[_Fault]:
    from tree_sitter import Language, Parser

    language = Language(getattr(import_module(f"tree_sitter_{name}"), entry)())
    faults, waiting = [], [Parser(language).parse(text.encode()).root_node]
    while waiting:
        node = waiting.pop()
        if node.is_missing:
            faults.append(_Fault(node.start_point.row + 1, f"missing {node.type}"))
        elif node.is_error:
            near = one_line((node.text or b"").decode(errors="replace"), 40)
            faults.append(_Fault(node.start_point.row + 1, f"cannot parse `{near}`"))
        elif node.has_error:
            waiting += reversed(node.children)
    return faults


# C and C++ are left out: a grammar cannot see through their macros, and would cry wolf.
_CHECKS: dict[str, Callable[[str], list[_Fault]]] = {
    **dict.fromkeys([".py", ".pyi"], _python),
    **dict.fromkeys([".json", ".ipynb"], _json),
    ".toml": _toml,
    **dict.fromkeys([".yaml", ".yml"], _yaml),
    **dict.fromkeys([".sh", ".bash"], partial(_grammar, "bash", "language")),
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], partial(_grammar, "javascript", "language")),
    **dict.fromkeys([".ts", ".mts"], partial(_grammar, "typescript", "language_typescript")),
    ".tsx": partial(_grammar, "typescript", "language_tsx"),
    ".go": partial(_grammar, "go", "language"),
    ".rs": partial(_grammar, "rust", "language"),
    ".java": partial(_grammar, "java", "language"),
}
