"""The parsers that Piton wrote itself, given what nobody meant them to get."""

import json
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rich.console import Console
from rich.theme import Theme

from piton.app.markdown import MarkdownStream, Prose
from piton.context.clipping import clipped, shortened_text
from piton.context.commands import without_far_mentions, words_in
from piton.context.digest import digest
from piton.core.breakpoints import checked_breakpoint
from piton.core.errors import PitonError
from piton.core.frontmatter import split_front_matter, with_front_matter
from piton.core.messages import Prompt
from piton.core.rules import Rule
from piton.graph.attaching import _mentions
from piton.providers.arguments import strict_arguments
from piton.providers.assembly import Assembly
from piton.providers.pieces import CallPart, Piece
from piton.storage.folder import SessionFolder
from piton.tools.mcp.config import entries_in
from piton.tools.mcp.naming import prefix_of, tool_alias
from piton.tools.mcp.schemas import adapted
from piton.tools.policy.browser import judge_browsing
from piton.tools.policy.ruling import Situation, Verdict
from piton.workspace.documents import notebook
from piton.workspace.documents.worker import answer
from piton.workspace.places import Places
from piton.workspace.scope import checked_scope, covers, is_within
from piton.workspace.web.address import Address

_fuzz = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
_TOOLS = [{"name": "read", "parameters": {"properties": {"path": {}, "n": {"type": "integer"}}}}]


def _made_of(tokens, most=14):
    """Text from a grammar's own tokens, which plain random text would never hit."""
    usual = st.sampled_from([*tokens.split(), " ", "\n"])
    return st.lists(st.one_of(usual, usual, st.characters(codec="utf-8")), max_size=most).map(
        "".join
    )


def _json(words):
    words = st.sampled_from(["", *words.split()])
    return st.recursive(
        st.none() | st.booleans() | st.integers(-1, 2) | words,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
        max_leaves=10,
    )


def _pieces(text, cuts):
    return [text[a:b] for a, b in pairwise([0, *sorted(cuts), None])]


def _reply(pieces):
    assembly = Assembly(Prompt("", [], _TOOLS, 100))
    for piece in pieces:
        assembly.add(piece)
    assembly.end()
    reply = assembly.reply()
    return reply.text, reply.thought, [(call.tool, call.arguments) for call in reply.calls]


def _places(root):
    return Places(root, root, root / "home", SessionFolder(root / "session"))


_cuts = st.lists(st.integers(0, 80), max_size=12)


@_fuzz
@given(
    _made_of(
        "<think> </think> <thinking> </thinking> <th < ``` ` <tool_call> </tool_call> [TOOL_CALLS] "
        "<function=read> </function> <parameter=n> </parameter> [ ] { } 1 "
        '{"name":"read","arguments":{"path":"a"}} {"name":"read","arguments":'
    ),
    _cuts,
)
def test_any_split_of_a_text_gives_the_same_reply(text, cuts):
    assert _reply(Piece(text=each) for each in _pieces(text, cuts)) == _reply([Piece(text=text)])


@_fuzz
@given(st.dictionaries(st.text(max_size=3), _json('} { " \\ é 😀')), _cuts, st.booleans())
def test_any_split_of_a_call_gives_its_arguments(arguments, cuts, repeats_name):
    first, *rest = _pieces(whole := json.dumps(arguments), cuts)
    later = (CallPart(0, None, "read" if repeats_name else None, each) for each in rest if each)
    parts = [CallPart(0, "a", "read", first), *later]
    assert _reply(Piece(calls=[part]) for part in parts)[2] == [("read", whole)]


@_fuzz
@given(_made_of("{ } {'a': {a: [ ] ( ) , : ' \" \\ \\ud800 # ```json ``` true 1e999 1j b'' ... -"))
def test_arguments_become_an_object_or_are_refused(text):
    with suppress(ValueError):
        assert isinstance(json.loads(strict_arguments(text)), dict)


@_fuzz
@given(st.dictionaries(st.text(), st.text()))
def test_arguments_that_are_cut_short_are_never_mended(arguments):
    whole = json.dumps(arguments)
    for end in range(1, min(len(whole), 12)):
        with pytest.raises(ValueError, match="arguments"):
            strict_arguments(whole[:-end])


@_fuzz
@given(
    _made_of('name: description: a - ? : [ ] { } , \' " | > *a &a !!int % # --- "\\U \\x FFFFFFFF')
)
def test_front_matter_is_read_or_refused(inside):
    with suppress(PitonError):
        facts, rest = split_front_matter(f"---\n{inside}\n---\nBody", Path("a.md"))
        assert rest.endswith("Body")
        assert all(name == name.lower() for name in facts)


@_fuzz
@given(_made_of("a b: - , [ ' \" # | > --- é &a *a").map(lambda text: " ".join(text.split())))
def test_front_matter_reads_back_as_written(text):
    if text.isprintable():
        written = with_front_matter({"description": text}, "Body")
        assert split_front_matter(written, Path("a.md")) == ({"description": text}, "Body")


@_fuzz
@given(_made_of("bash Read bash( ( ) * - \\", 6))
def test_a_rule_reads_back_as_written(text):
    try:
        rule = Rule.parse(text)
    except ValueError:
        return
    assert Rule.parse(str(rule)) == rule


@_fuzz
@given(st.sampled_from(["step:", "cost:"]), _made_of("0 1 9 . - e ² ٣", 4))
def test_a_breakpoints_number_is_one(kind, text):
    try:
        number = checked_breakpoint(kind + text).removeprefix(kind)
    except ValueError:
        return
    assert (int if kind == "step:" else float)(number) >= 0


_logs = st.lists(
    st.tuples(
        _made_of("ok FAILED error \x1b[31m \x1b é 😀 ===== \0"), st.integers(1, 150), st.booleans()
    ),
    max_size=12,
).map(lambda runs: "".join((text + "\r\n" * ends) * times for text, times, ends in runs))


@_fuzz
@given(_logs, st.binary(max_size=9), st.integers(500, 8000))
def test_a_digest_keeps_to_its_room(log, ending, room):
    data = log.encode() + ending
    text = digest(lambda at, size: data[at : at + size], len(data), room)
    assert len(text.encode()) <= room + 60  # the tally of failures comes on top


@_fuzz
@given(_logs, st.sampled_from(["", "diff "]), st.integers(1000, 8000))
def test_shortened_text_keeps_to_its_room(log, start, room):
    for text in (clipped(start + log, room), shortened_text(start + log, room, Path("whole"))):
        assert len(text.encode()) <= room + 80  # the line that says what is left out


@_fuzz
@given(_made_of("a b ' \" \\ #"))
def test_typed_words_lose_only_quotes_and_spaces(typed):
    assert re.sub(r"[\s'\"]", "", "".join(words_in(typed))) == re.sub(r"[\s'\"]", "", typed)


@_fuzz
@given(_made_of('@ @ @" " ( [ ) . , / ../far ../far in @in ~ ~nobody ``` <stdin> </stdin>', 7))
def test_anothers_text_mentions_only_what_is_inside(tmp_path, text):
    (root := tmp_path / "root").mkdir(exist_ok=True)
    for path in (root / "in", tmp_path / "far"):
        path.touch()
    places = _places(root)
    names = _mentions(without_far_mentions(text, ""), places)
    assert all(places.is_inside(places.resolve(name)) for name in names)


_markdown = _made_of("# - 1. > ``` ```py |a|b| |-|-| ** __ [a](b) ![a](b) &#27; \x1b[2J [/x] a", 20)


@_fuzz
@given(_markdown, _cuts)
def test_streamed_markdown_loses_nothing(text, cuts):
    stream, blocks = MarkdownStream(), []
    for piece in _pieces(text, cuts):
        stream._parsed_at = 0
        blocks.append(stream.add(piece))
    assert "".join([*blocks, stream.take_rest()]).replace("\n", "") == text.replace("\n", "")


@_fuzz
@given(_markdown, st.integers(4, 80))
def test_drawn_markdown_holds_no_escape(text, width):
    theme = Theme(dict.fromkeys(["thought", "accent", "primary", "warning", "good", "bad"], "none"))
    console = Console(width=width, theme=theme)
    assert "\x1b" not in "".join(segment.text for segment in console.render(Prose(text)))


@_fuzz
@given(_json("command url args env type stdio timeout oauth disabled ${A} ${B} ${B:-c} ${"))
def test_an_mcp_server_is_usable_or_says_why_not(written):
    for server in (written, {"command": "x"} | (written if isinstance(written, dict) else {})):
        (entry,) = entries_in(Path("m"), json.dumps({"mcpServers": {"s": server}}), {"A": "a"})
        assert entry.problem if entry.obstacle == "invalid" else entry.spec


@_fuzz
@given(_made_of('{ } {"mcpServers": "s": [ ] , // /* */ \' " \\u NaN 0x a:'))
def test_an_mcp_file_is_read_or_refused(text):
    with suppress(PitonError):
        assert all(entry.spec or entry.problem for entry in entries_in(Path("m"), text, {}))


@_fuzz
@given(_json("type object properties required allOf anyOf oneOf $ref $defs # #/$defs/a a"))
def test_a_schema_becomes_a_plain_object_or_is_refused(schema):
    with suppress(ValueError):
        plain = adapted(schema)
        assert (plain["type"], plain.keys() - {"required"}) == ("object", {"type", "properties"})


_names = _made_of(f"a _ __ - . {'long' * 8}", 5)


@_fuzz
@given(_names, _names, _names)
def test_tool_names_suit_every_provider_and_stay_apart(server, one, other):
    assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", alias := tool_alias(server, one))
    assert alias.startswith(prefix_of(server))
    assert (alias == tool_alias(server, other)) == (one == other)


@_fuzz
@given(
    st.sampled_from(["open", "tab", "batch", "screenshot", "upload", "eval", "diff", "record"]),
    st.lists(
        _made_of("open -i --label file: // [ ] http:// a.example ' ~ .. %00 @e1", 4), max_size=3
    ),
)
def test_a_browser_call_with_no_rule_never_runs_unasked(tmp_path, action, words):
    situation = Situation("default", (), (), _places(tmp_path), tmp_path, {}, "none", list)
    with suppress(PitonError):
        assert judge_browsing([action, *words], situation).verdict is not Verdict.RUN


_globs = _made_of("a b a/ / * ** ? [ ] { } , . .. ! \\ ~", 5)


@_fuzz
@given(_globs, _globs, st.lists(st.sampled_from("ab"), min_size=1, max_size=3))
def test_a_scope_within_another_covers_no_more(one, other, parts):
    root = Path("/project")
    with suppress(PitonError):
        inner, outer, path = checked_scope([one]), checked_scope([other]), root.joinpath(*parts)
        if covers(inner, path, root):
            assert covers(outer, path, root) or not is_within(inner, outer, root)


@_fuzz
@given(_made_of("http:// https:// a A . : :80 / ? # @ [ ] ::1 0x7f 1 % \\ é ß 。 xn-- *", 7))
def test_an_address_has_one_spelling(url):
    try:
        address = Address.parse(url)
    except PitonError:
        return
    again = Address.parse(str(address))
    assert (again.endpoint, again.is_private) == (address.endpoint, address.is_private)


@_fuzz
@given(st.lists(_made_of('"text": "image/png": "text/html": [ ] { } "a",', 4)))
def test_a_notebooks_folds_are_in_order_and_inside_it(lines):
    numbers = [number for fold in notebook.folds(lines) for number in fold]
    assert numbers == sorted({*numbers} & {*range(1, len(lines) + 1)})


@_fuzz
@given(
    st.sampled_from(["pdb", "stl", "obj", "gltf", "glb", "ipynb"]),
    _made_of("ATOM TITLE v vertex f 1 -1e9 nan")
    | _json("asset version generator nodes cells cell_type source outputs").map(json.dumps),
)
def test_a_document_gives_a_page_or_a_problem(tmp_path, ending, content):
    (path := tmp_path / f"a.{ending}").write_bytes(content.encode())
    fields = answer("notebook" if ending == "ipynb" else "shapes", path, 1, 100, 2000)
    assert fields.get("problem") or fields["text"]
