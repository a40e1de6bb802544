"""Finding the tags of a file. Run as a program, this is one of the processes in `workers`."""

import json
import marshal
import re
import signal
import sys
from functools import cache
from importlib import import_module
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ...core.disk import open_unfollowed
from ...core.text import decode, encoding_of, one_line, printable
from .grammars import Grammar, grammar_of
from .tags import Definition, Tags, keys_of

_LARGEST_PARSED = 1_000_000
_MINIFIED_LINE = 250  # bytes, on average
_LONGEST_SHOWN = 110
_CPU_SECONDS_A_FILE = 3
_WORD = re.compile(rb"[\w-]+")
# As in `class DLL_EXPORT Widget {`, which would be parsed as a function.
_MACRO_IN_CLASS = re.compile(rb"(class|struct)( [A-Z][A-Z\d_]+)(?= \w+(?: final)?\s*[:{])")


class _Found(NamedTuple):
    kind: str
    name: Node | None  # a function's body has none
    whole: Node


def tags_of(path: str) -> Tags:
    grammar = grammar_of(path)
    source = _source_of(path) if grammar else b""
    if not (grammar and source):
        return Tags()
    parser, query = _loaded(grammar)
    tree = parser.parse(_without_macros(source) if grammar.name == "cpp" else source)
    found: dict[int, _Found] = {}  # by position, since several patterns may match one definition
    uses: list[Node] = []
    imported: set[bytes] = set()
    for _, captures in QueryCursor(query).matches(tree.root_node):
        for label, (node, *_) in captures.items():
            if label == "name":
                uses.append(node)
            elif label == "import":
                imported.update(_WORD.findall(node.text or b""))
            elif label == "body":
                found[node.start_byte] = _Found("function", None, node)
            elif label.startswith("definition."):
                name = captures["name"][0]
                kind = label.removeprefix("definition.")
                if kind != "constant" or name.start_byte not in found:
                    found[name.start_byte] = _Found(kind, name, node)
    used = {source[node.start_byte : node.end_byte] for node in uses}
    names, definitions = _outline([found[start] for start in sorted(found)], source)
    return Tags(
        keys_of(_once_each(names), grammar.family),
        keys_of(sorted(used - set(names)), grammar.family),  # its own definition is the one meant
        keys_of(sorted(imported)),
        json.dumps(definitions, separators=(",", ":")),
    )


def _source_of(path: str) -> bytes:
    """As UTF-8. Nothing, if the file is unreadable, huge, binary or minified."""
    try:
        with open_unfollowed(path) as file:
            data = file.read(_LARGEST_PARSED + 1)
    except OSError:
        return b""
    if len(data) > min(_LARGEST_PARSED, _MINIFIED_LINE * (data.count(b"\n") + 1)):
        return b""
    text = data.decode("utf-8-sig", "replace")
    if "\0" in text or "\ufffd" in text:  # detecting an encoding takes longer than parsing
        text = decode(data) if encoding_of(data) else ""
    return text.encode(errors="replace")


def _without_macros(source: bytes) -> bytes:
    return _MACRO_IN_CLASS.sub(lambda match: match[1] + b" " * len(match[2]), source)


@cache
def _loaded(grammar: Grammar) -> tuple[Parser, Query]:
    package = import_module(f"tree_sitter_{grammar.name}")
    language = Language(getattr(package, grammar.entry)())
    own = package.TAGS_QUERY if grammar.adds_to_own_tags else ""
    return Parser(language), Query(language, own + grammar.query)


def _outline(found: list[_Found], source: bytes) -> tuple[list[bytes], list[Definition]]:
    """The definitions and their names, without those that are local to a function."""
    lines = source.split(b"\n")
    names: list[bytes] = []
    definitions: list[Definition] = []
    around: list[tuple[int, int]] = []  # the end and the position of each enclosing definition
    end_of_locals = 0
    for kind, name, whole in found:
        start = (name or whole).start_byte
        if start < end_of_locals:
            continue
        if kind in ("function", "method", "constant"):
            end_of_locals = whole.end_byte
        if name is None:
            continue
        around = [(end, position) for end, position in around if end > start]
        row, column = name.end_point
        # A constant's value is left out: it is long more often than telling, and may be a key.
        line = lines[row][:column] if kind == "constant" else lines[row]
        text = printable(one_line(line.decode(errors="replace"), _LONGEST_SHOWN).rstrip(" {"))
        definitions.append(Definition(row + 1, text, [position for _, position in around]))
        # `impl Trait for String` is a heading for its methods, and does not define String.
        names.append(b"" if kind == "impl" else name.text or b"")
        around.append((whole.end_byte, len(definitions) - 1))
    return names, definitions


def _once_each(names: list[bytes]) -> list[bytes]:
    """Constructors and overloads are left nameless, so that they do not rival the first."""
    firsts = {name: position for position, name in reversed(list(enumerate(names)))}
    return [name if firsts[name] == position else b"" for position, name in enumerate(names)]


def _serve() -> None:
    """Each line of input is a path as JSON. Each answer is its length on a line, then the tags."""
    for request in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_A_FILE)  # its signal ends the process
        answer = marshal.dumps(tuple(tags_of(json.loads(request))))
        sys.stdout.buffer.write(b"%d\n%b" % (len(answer), answer))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
