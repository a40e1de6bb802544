"""Taking a shell script apart into the commands and redirections that it would perform.

The grammar is not bash, and sometimes reads a script otherwise. Wherever it might have, and for
every construct not listed here, the script gets a doubt, and a script with a doubt asks.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .words import WORD_TYPES, Word, WordReader, literal, source_of

_DEEPEST = 200
_PLAIN_STRUCTURE = {
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "command_substitution",
    "process_substitution",
}
# A keyword is one only when it stands alone.
_PLAIN_TOKEN = re.compile(
    rb"[&|()`]|;(?![;&])|[$<>]\(|(!|\{|if|then|elif|else)\s|(\}|fi)([\s;&|)<>]|$)"
)
_REDIRECTION = re.compile(r"\d*[<>]|&>")
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0b-\x1f]")
# What may stand between two nodes. The grammar skips more than bash does.
_NOTHING = re.compile(b"")
_BLANKS = re.compile(rb"[ \t]*")
_BETWEEN_WORDS = re.compile(rb"[ \t]([ \t]|\\\n)*")
_BETWEEN_STATEMENTS = re.compile(rb"([ \t\n]([ \t\n]|\\\n)*)?")


@dataclass
class Command:
    words: list[Word]
    assignments: list[tuple[str, Word]] = field(default_factory=list)
    is_certain: bool = False  # it always runs, and in the script's own shell
    fed: str = ""  # a here-document or here-string

    @property
    def program(self) -> str:
        return self.words[0].text.rpartition("/")[2] if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]


@dataclass(frozen=True)
class Redirection:
    target: Word
    writes: bool


@dataclass
class Script:
    parts: list[Command | Redirection] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def parse(source: str, environment: Mapping[str, str]) -> Script:
    root = Parser(_bash()).parse(source.encode(errors="replace")).root_node
    reader = _Reader(source, environment)
    nodes = root.children or [root]
    outside = reader.data[: nodes[0].start_byte] + reader.data[nodes[-1].end_byte :]
    if root.has_error or outside.strip(b" \t\n") or _CONTROL_CHARACTER.search(source):
        reader.script.doubts.append("cannot be parsed")
    reader.visit(root, is_certain=True, depth=0)
    if root.has_error:  # bash may still run some of it, so denials get a rough reading as well
        pieces = (piece.split() for piece in re.split(r"[;&|()`\n]", source))
        reader.script.parts += [Command(list(map(literal, words))) for words in pieces if words]
    return reader.script


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


class _Reader:
    def __init__(self, source: str, environment: Mapping[str, str]) -> None:
        self.script = Script()
        self.data = source.encode(errors="replace")
        self._words = WordReader(source, environment)
        self._newest: Command | None = None  # the one that a redirection would belong to

    def visit(self, node: Node, *, is_certain: bool, depth: int) -> None:
        if depth > _DEEPEST:
            self._doubt("is nested too deeply")
        elif node.type == "comment":
            self._doubt_unless(self.data[node.start_byte - 1 : node.start_byte] in b" \t\n;")
        elif node.type == "command":
            self._command(node, is_certain, depth + 1)
        elif node.type == "variable_assignment":
            self.script.parts.append(Command([], [self._assignment(node, depth + 1)]))
        elif node.type == "test_command" and node.children[0].type == "[":
            self._test(node, depth + 1)
        elif node.type.endswith("_redirect"):
            self._redirection(node, depth + 1)
        else:
            self._structure(node, is_certain, depth + 1)

    def _structure(self, node: Node, is_certain: bool, depth: int) -> None:
        if node.type not in (*_PLAIN_STRUCTURE, "redirected_statement"):
            self._doubt(f"uses shell syntax that is not judged ({node.type.replace('_', ' ')})")
        self._check_gaps(node.children, _BETWEEN_STATEMENTS)
        for before, child in zip([None, *node.children], node.children, strict=False):
            if not child.is_named:
                self._doubt_unless(_PLAIN_TOKEN.match(self.data, child.start_byte) is not None)
                self._doubt_unless(source_of(child) == child.type)
                continue
            may_follow_at_once = child.type in ("comment", "elif_clause", "else_clause")
            if before and before.is_named and not may_follow_at_once:
                # Two statements need a line break between them, and a redirection must have none.
                is_apart = b"\n" in self._gap(before, child).replace(b"\\\n", b"")
                self._doubt_unless(is_apart != child.type.endswith("_redirect"))
            is_first = before is None and node.type in ("list", "redirected_statement")
            is_waited_for = not child.next_sibling or child.next_sibling.type != "&"
            certain = is_certain and (is_first or node.type == "program") and is_waited_for
            self.visit(child, is_certain=certain, depth=depth)
        if node.type not in ("list", "pipeline", "negated_command"):
            self._newest = None

    def _command(self, node: Node, is_certain: bool, depth: int) -> None:
        command = Command([], is_certain=is_certain)
        redirections = []
        for before, child in pairwise(node.children):
            gap = self._gap(before, child)
            is_attached = child.type.endswith("_redirect") and not gap
            self._doubt_unless(is_attached or bool(_BETWEEN_WORDS.fullmatch(gap)))
        for child in node.children:
            if child.type == "variable_assignment":
                command.assignments.append(self._assignment(child, depth))
            elif child.type.endswith("_redirect"):
                redirections.append(child)
            elif child.type == "command_name":
                command.words.append(self._word(child.child(0) or child, depth))
            else:
                command.words.append(self._word(child, depth))
        self.script.parts.append(command)
        for redirection in redirections:
            self._newest = command
            self._redirection(redirection, depth)
        self._newest = command

    def _test(self, node: Node, depth: int) -> None:
        leaves = []
        waiting = node.children[::-1]
        while waiting:
            child = waiting.pop()
            if child.type in ("unary_expression", "binary_expression"):
                waiting += child.children[::-1]
            else:
                leaves.append(child)
        self._check_gaps(leaves, _BETWEEN_WORDS)
        words = [self._word(leaf, depth) for leaf in leaves[1:-1]]
        self.script.parts.append(Command([literal("test"), *words]))
        self._newest = None

    def _assignment(self, node: Node, depth: int) -> tuple[str, Word]:
        name = source_of(node).partition("=")[0]
        value = node.child_by_field_name("value")
        self._doubt_unless(name.isidentifier() and name.isascii())
        self._check_gaps(node.children, _NOTHING)
        word = self._word(value, depth) if value else literal("")
        self._words.assigned[name] = word.text
        return name, word

    def _redirection(self, node: Node, depth: int) -> None:
        command = self._newest
        self._doubt_unless(all(c.is_named or source_of(c) == c.type for c in node.children))
        self._doubt_unless(bool(_REDIRECTION.match(source_of(node))))
        if node.type == "heredoc_redirect":
            self._here_document(node, command, depth)
            return
        tokens = [child for child in node.children if child.type != "file_descriptor"]
        self._doubt_unless(all(source_of(c).isdigit() for c in node.children if c not in tokens))
        self._check_gaps(tokens[:2], _BLANKS)
        self._check_gaps(tokens[1:], _BETWEEN_WORDS)
        operator = tokens[0].type
        words = [self._word(child, depth) for child in tokens[1:]]
        if words and not operator.endswith("-"):
            target = words.pop(0)
            if operator == "<<<":
                if command:
                    command.fed = target.text
                self.script.parts.append(Command([literal("echo"), target]))  # it reveals as much
            elif not (operator.endswith("&") and target.source.isdigit()):
                self.script.parts.append(Redirection(target, writes=">" in operator))
        self._doubt_unless(command is not None or not words)
        if command:  # the grammar takes the arguments that follow a redirection for more targets
            command.words += words
        self._newest = command

    def _here_document(self, node: Node, command: Command | None, depth: int) -> None:
        """Judged only in its plainest form: one line, and then text that expands to itself."""
        start = next((child for child in node.children if child.type == "heredoc_start"), node)
        first_line, *lines = self.data[start.start_byte : node.end_byte].decode().split("\n")
        delimiter = re.fullmatch(r"""(['"]?)(\w+)\1""", source_of(start))
        body = "\n".join(lines[:-1])
        self._doubt_unless(
            delimiter is not None
            and [line.strip() for line in lines].count(delimiter[2]) == 1
            and lines[-1] == delimiter[2]
            and self.data[node.end_byte : node.end_byte + 1] in (b"", b"\n")
            and bool(delimiter[1] or not re.search(r"[`$\\]", body))
            and "\\" not in first_line
        )
        if command:
            command.fed = body
        for child in node.named_children:
            if child.type in WORD_TYPES:
                self._doubt("cannot be parsed")
            elif child.type == "heredoc_body":
                self._substitutions(child, depth)
            elif child.type not in ("heredoc_start", "heredoc_end", "file_descriptor"):
                self.visit(child, is_certain=False, depth=depth)

    def _word(self, node: Node, depth: int) -> Word:
        word = self._words.read(node)
        if not word.is_understood or (node.is_named and node.type not in WORD_TYPES):
            self._doubt("uses an expansion that is not judged")
        if node.type == "concatenation":
            self._check_gaps(node.children, _NOTHING)
        self._substitutions(node, depth)
        return word

    def _substitutions(self, node: Node, depth: int) -> None:
        waiting = [node]
        while waiting:
            inner = waiting.pop()
            if inner.type in ("command_substitution", "process_substitution"):
                self.visit(inner, is_certain=False, depth=depth)
            else:
                waiting += inner.named_children[::-1]

    def _check_gaps(self, nodes: list[Node], allowed: re.Pattern[bytes]) -> None:
        self._doubt_unless(all(allowed.fullmatch(self._gap(a, b)) for a, b in pairwise(nodes)))

    def _gap(self, before: Node, after: Node) -> bytes:
        return self.data[before.end_byte : after.start_byte]

    def _doubt_unless(self, is_sure: bool) -> None:
        if not is_sure:
            self._doubt("cannot be parsed")

    def _doubt(self, doubt: str) -> None:
        self.script.doubts.append(doubt)
