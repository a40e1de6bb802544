"""A call's arguments, as strict JSON. Slips of form are mended, and nothing is made up."""

import ast
import io
import json
import re
import tokenize
import warnings
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic_core import from_json

_FENCED = re.compile(r"```\w*\s*(\{.*\})\s*```", re.DOTALL)
# JSON and Python read these differently, so a guess could corrupt a file.
_AMBIGUOUS_ESCAPE = re.compile(r"(?<!\\)(\\\\)*\\[/0-7abvxN\n]")
_CONSTANTS = {"true": True, "false": False, "null": None}
_FAILURES = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError)


def strict_arguments(text: str) -> str:
    """The text of a JSON object. Raises ValueError with what to tell the model."""
    try:
        value = from_json(text, allow_inf_nan=False)
        json.dumps(value, allow_nan=False)  # 1e999 would go back as Infinity
    except ValueError as error:
        value = text
        problem = f"The arguments are not valid JSON: {error}."
    else:
        if isinstance(value, dict):
            return text
        problem = "The arguments must be a JSON object."
    with suppress(*_FAILURES):  # a string may be an object that was encoded twice
        if isinstance(value, str) and isinstance(mended := lenient(value), dict):
            text = json.dumps(mended, ensure_ascii=False, allow_nan=False)
            from_json(text)
            return text
    raise ValueError(problem)


def lenient(text: str) -> Any:
    """JSON with a fence, raw line ends, single quotes, bare keys or trailing commas; or None."""
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    with suppress(*_FAILURES):
        return json.loads(text, strict=False)
    with suppress(*_FAILURES), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python keeps the backslash of \d, as the model meant
        if not (_AMBIGUOUS_ESCAPE.search(text) or _has_neighbouring_strings(text)):
            return ast.literal_eval(_Names().visit(ast.parse(text, mode="eval")))
    return None


def _has_neighbouring_strings(text: str) -> bool:
    """As unescaped quotes leave them. Python would join them, or take a # between for a comment."""
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    kinds = [token.type for token in tokens if token.type != tokenize.NL]
    return tokenize.COMMENT in kinds or (tokenize.STRING, tokenize.STRING) in pairwise(kinds)


class _Names(ast.NodeTransformer):
    """Turns bare keys, and JSON's true, false and null, into Python's constants."""

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        node.keys = [ast.Constant(k.id) if isinstance(k, ast.Name) else k for k in node.keys]
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_CONSTANTS[node.id]) if node.id in _CONSTANTS else node
