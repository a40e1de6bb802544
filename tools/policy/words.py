"""One word of a shell command: what it will be when bash has expanded it, as far as is knowable."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass

from tree_sitter import Node

UNKNOWN = "\ufffd"
WORD_TYPES = {
    "word",
    "number",
    "string",
    "raw_string",
    "ansi_c_string",
    "concatenation",
    "brace_expression",
    "simple_expansion",
    "expansion",
    "command_substitution",
    "process_substitution",
    "arithmetic_expansion",
    "extglob_pattern",
    "test_operator",
}
_PLAIN_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+|[?$#!]))")
_VARIABLE_WITH_DEFAULT = re.compile(r"\$\{(\w+)(?::?\?[^{}]*|:?-([^{}$`]*))\}")
_UNQUOTED_PIECE = re.compile(r"\\(.)|(.)", re.DOTALL)
# What the grammar took for plain text, and bash would not.
_ACTIVE_IN_QUOTES = re.compile(r"`|\$[\w({\[@*#?!$-]")
_ACTIVE_UNQUOTED = re.compile(r"[\s`'\";|&<>()\\]|\$.", re.ASCII)
# Bash expands these, and Python's glob does not, or not in the same way.
_BRACES = r"\A[^{]*+\{(?>.*?(,|\.\.)).*\}"
_BEYOND_GLOB = re.compile(_BRACES + r"|\[[\^:]|\[.*\[|(^|/)\.[^/]*[*?\[]", re.DOTALL)


@dataclass(frozen=True)
class Word:
    source: str
    text: str  # if it is not exact, the best guess
    is_exact: bool = True
    pattern: str | None = None  # if it is a glob
    variables: tuple[str, ...] = ()  # that it would reveal
    is_understood: bool = True  # if not, expanding it might run something that we do not see


def literal(text: str) -> Word:
    return Word(text, text)


def source_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


class WordReader:
    def __init__(self, script: str, environment: Mapping[str, str]) -> None:
        self._script, self._environment = script, environment
        self.assigned: dict[str, str] = {}  # by the script so far

    def read(self, node: Node) -> Word:
        self._text = ""
        self._pattern = ""  # the same as a glob, in which what was quoted is escaped
        self._bare = ""  # the same with _ for each character that was quoted
        self._is_exact = self._is_understood = True
        self._variables: list[str] = []
        pieces = node.children if node.type == "concatenation" else [node]
        for piece in pieces:
            self._add(piece, is_first=piece == pieces[0], is_last=piece == pieces[-1])
        is_glob = any(character in self._bare for character in "*?[")
        is_beyond = _BEYOND_GLOB.search(self._bare) or (
            is_glob and _BEYOND_GLOB.search(self._pattern)
        )
        return Word(
            source_of(node),
            self._text,
            self._is_exact and self._is_understood and not is_beyond,
            self._pattern if is_glob else None,
            tuple(self._variables),
            self._is_understood,
        )

    def _add(self, node: Node, *, is_first: bool, is_last: bool) -> None:
        source = source_of(node)
        if node.type == "raw_string":
            self._quoted(source[1:-1])
        elif node.type == "string":
            self._double_quoted(node)
        elif node.children or node.type == "ansi_c_string":
            self._expansion(node)
        else:
            self._is_understood &= is_last or not source.endswith("$")
            self._unquoted(source, is_first=is_first, is_last=is_last)

    def _unquoted(self, source: str, *, is_first: bool, is_last: bool) -> None:
        if is_first and (source.startswith("~/") or (source == "~" and is_last)):
            self._quoted(self._environment.get("HOME", UNKNOWN))
            source = source[1:]
        self._is_exact &= not re.search(r"(^|[=:])~", source)
        self._is_understood &= not _ACTIVE_UNQUOTED.search(re.sub(r"\\[^\n]", "_", source))
        for escaped, plain in _UNQUOTED_PIECE.findall(source):
            if escaped:
                self._quoted(escaped)
            else:
                self._text += plain
                self._pattern += plain
                self._bare += plain

    def _double_quoted(self, node: Node) -> None:
        data = node.text or b""
        position = 1
        self._is_understood &= data.startswith(b'"')
        for child in node.named_children:
            if child.type != "string_content":
                self._in_double_quotes(data[position : child.start_byte - node.start_byte])
                self._expansion(child)
                position = child.end_byte - node.start_byte
        self._in_double_quotes(data[position:-1])

    def _in_double_quotes(self, data: bytes) -> None:
        text = data.decode(errors="replace")
        joined = re.sub(r"\\(.)", lambda m: "" if m[1] == "\n" else "\\", text, flags=re.DOTALL)
        self._is_understood &= not _ACTIVE_IN_QUOTES.search(joined) and '"' not in joined
        self._quoted(re.sub(r'\\([$`"\\])|\\\n', r"\1", text))

    def _expansion(self, node: Node) -> None:
        source = source_of(node)
        self._is_exact = False
        if variable := _PLAIN_VARIABLE.fullmatch(source.strip()):
            name = variable[1] or variable[2]
            self._variables.append(name)
            self._quoted(self._likely_value(name))
            return
        if with_default := _VARIABLE_WITH_DEFAULT.fullmatch(source.strip()):
            name, default = with_default.groups()
            self._is_understood = False
            self._quoted(self._likely_value(name) or (UNKNOWN if default is None else default))
            return
        is_substitution = node.type in ("command_substitution", "process_substitution")
        is_in_backticks = source.lstrip().startswith("`")
        is_nested = is_in_backticks and bool(re.search(r"[\\'\"#`]", source.strip()[1:-1]))
        is_inert = node.type in ("brace_expression", "ansi_c_string") and "\\'" not in source
        self._is_understood &= (is_substitution and not is_nested) or is_inert
        self._quoted(UNKNOWN)

    def _likely_value(self, name: str) -> str:
        """Variables do not last from one command to the next, so one that is not set is empty."""
        if name in self.assigned:
            return self.assigned[name]
        is_set_otherwise = re.search(
            rf"\b(for|read|select|mapfile)\b[^;\n$]* {re.escape(name)}\b", self._script
        )
        if is_set_otherwise or name == "PWD" or not name.isidentifier():
            return UNKNOWN
        return self._environment.get(name, "")

    def _quoted(self, text: str) -> None:
        self._text += text
        self._pattern += glob.escape(text)
        self._bare += "_" * len(text)
