"""The manual agrees with the code, and its examples work."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import pytest
from test_served import address  # noqa: F401 - a fixture
from typer.main import get_command

from piton.app.cli.common import command_help, commands
from piton.app.cli.run import runner
from piton.app.slash.registry import COMMANDS
from piton.core.events import Done, Question, as_json
from piton.core.layers import Layer, combine
from piton.core.settings import Settings, Voice
from piton.tools.mcp.config import entries_in
from support.machine import CHECKOUT, PITON, needs
from support.script import call, say, together

DOCS = CHECKOUT / "docs"
PAGES = [*sorted(CHECKOUT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
PACKAGES = [path.parent for path in CHECKOUT.glob("*/py.typed")]
_EXCERPT = re.compile(r"# (\S+\.py)\n(.*)", re.DOTALL)
_NEW_FILE = re.compile(r"# A new file, (\S+)\n(.*)", re.DOTALL)


def blocks(language):
    """Each with the name of its page."""
    fenced = re.compile(rf"^```(?:{language})\n(.*?)^```", re.DOTALL | re.MULTILINE)
    found = [(page.name, block) for page in PAGES for block in fenced.findall(page.read_text())]
    assert found
    return found


def rows(page, header):
    """The cells of each table whose first column has this header."""
    table = re.compile(rf"^\| {re.escape(header)} \|.*\n.*\n((?:\|.*\n)+)", re.MULTILINE)
    lines = "".join(table.findall((DOCS / page).read_text())).splitlines()
    assert lines
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_the_references_are_up_to_date():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    written = {path.name: path.read_text() for path in (DOCS / "reference").iterdir()}
    assert written == pages, "run: python docs/generate.py"


@pytest.mark.parametrize(
    ("page", "header", "section"),
    [("settings.md", "Setting", Settings), ("voice.md", "In `[voice]`", Voice)],
)
def test_a_table_of_settings_has_their_names_and_defaults(page, header, section):
    told = {}
    for names, cell, _ in rows(page, header):
        names = re.findall(r"`(\w+)`", names)
        defaults = cell.split(", ") if ", " in cell and names[1:] else [cell] * len(names)
        told |= dict(zip(names, defaults, strict=True))
    assert told.keys() == section.model_fields.keys()
    for name, default in section():
        if default and isinstance(default, str):
            assert told[name] == f"`{default}`"
        elif isinstance(default, bool):
            assert told[name] == f"`{json.dumps(default)}`"
        elif isinstance(default, int | float):
            assert told[name] == f"{default:,}"
        else:  # nothing is set, and words say what that means
            assert not re.fullmatch(r"`[^`]*`|[\d,.]+", told[name]), name


@pytest.mark.parametrize(("page", "block"), blocks("toml"), ids=lambda text: text[:20])
def test_an_example_of_settings_is_valid(page, block):
    assert combine([Layer(page, tomllib.loads(block))]) != Settings()


@pytest.mark.parametrize(("page", "block"), blocks("json"), ids=lambda text: text[:20])
def test_an_example_in_json_is_valid(page, block):
    match json.loads(block):
        case {"mcpServers": servers}:
            variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", block), "x")
            entries = entries_in(Path(page), block, variables)
            assert [(e.name, e.problem) for e in entries] == [(name, "") for name in servers]
            assert not any(entry.spec.model_extra for entry in entries)
        case {"agent_servers": {"Piton": {"args": arguments}}}:
            parse(arguments)
        case shown:
            real = as_json(Done("", "done", pending=(Question("", "", {}, "", ""),)))
            for part in (lambda it: it, lambda it: it["usage"], lambda it: it["pending"][0]):
                assert part(shown).keys() == part(real).keys()


_command_of = cache(lambda is_task: get_command(runner() if is_task else commands))


def parse(words):
    """As the command line does, running nothing."""
    command = _command_of(not words or words[0] not in command_help())
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    assert not (words and hasattr(command, "commands")) or words[0].startswith("-"), words
    command.make_context("piton", words)


def test_every_command_line_parses():
    invocation = re.compile(
        r"(?:^\$? ?|[|&] |\$\(|/bin/)piton\b(.*?)(?:\)\" +#| [|>] |$)", re.MULTILINE
    )
    lines = [
        line
        for _, block in blocks("sh|console")
        for line in invocation.findall(block.replace("\\\n", ""))
    ]
    assert len(lines) > 30
    for line in lines:
        parse(shlex.split(line, comments=True))


def test_every_command_flag_and_slash_command_in_the_text_exists():
    text = "".join(page.read_text() for page in PAGES)
    reference = (DOCS / "reference/commands.md").read_text()
    assert set(re.findall(r"`piton ([a-z]+)", text)) <= command_help().keys()
    named = re.findall(r"--[a-z-]+", " ".join(re.findall(r"`(?:piton |/|--)[^`]*`", text)))
    of_others = {"--host", "--tunnel"}  # langgraph's
    assert set(named) - set(re.findall(r"--[a-z-]+", reference)) <= {"--help", "--save", *of_others}
    folders = {"usr", "etc", "opt", "tmp", "proc"}
    assert set(re.findall(r"(?<![\w`])`/([a-z-]+)[ `]", text)) - folders <= COMMANDS.keys()


@cache
def sources():
    return {path: path.read_text() for package in PACKAGES for path in package.rglob("*.py")}


def test_troubleshooting_quotes_real_messages():
    # Without the quotation marks between the lines of a long message.
    code = re.sub(r'"\n\s*f?"', "", "\n".join(sources().values()))
    for quoted, _ in rows("troubleshooting.md", "Piton says"):
        parts = (re.escape(part.strip("` ")) for part in quoted.split("…"))
        assert re.search(".*".join(filter(None, parts)), code), quoted


def test_every_python_example_is_run_or_checked():
    others = [
        p for p, block in blocks("python") if not (_EXCERPT.match(block) or _NEW_FILE.match(block))
    ]
    assert others == ["python-api.md", "server.md"]  # by test_graph.py, and below


def test_the_client_of_the_server_runs(address, model, repo, capsys):  # noqa: F811
    example = dict(blocks("python"))["server.md"]
    example, replaced = re.subn(r"http://127\.0\.0\.1:\d+", address, example)
    assert replaced == 1
    model.will(call("write", path="README.md", content="Hello"), say("Added."))
    exec(example, {"input": lambda question: "y" if "+Hello" in question else "n"})
    assert (capsys.readouterr().out, (repo / "README.md").read_text()) == ("Added.\n", "Hello")


def test_the_excerpts_are_in_the_source():
    excerpts = [found.groups() for _, block in blocks("python") if (found := _EXCERPT.match(block))]
    assert excerpts
    for path, excerpt in excerpts:
        parts = (re.escape("".join(part.split())) for part in excerpt.split("\n...\n"))
        source = "".join((CHECKOUT / path).read_text().split())
        assert re.search(".*".join(parts), source), f"{path} no longer has:\n{excerpt}"


def test_the_files_and_functions_that_are_named_exist():
    text = (DOCS / "architecture.md").read_text() + (CHECKOUT / "CONTRIBUTING.md").read_text()
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", text)
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
    for name, path in re.findall(r"`([\w.]+)`\s+in\s+`(\S+\.py)`", text):
        source = (CHECKOUT / path).read_text()
        for part in name.split("."):
            assert re.search(rf"(def |class |^){part}\b", source, re.MULTILINE), (name, path)


@pytest.fixture
def extended(tmp_path, monkeypatch):
    """The `piton` command runs a copy of the code, in which each recipe has been followed."""
    copy = tmp_path / "copy" / "piton"
    for package in PACKAGES:
        shutil.copytree(package, copy / package.name)
    for _, block in blocks("python"):
        if new := _NEW_FILE.match(block):
            (copy / new[1]).write_text(new[2])
    for _, block in blocks("diff"):
        header, _, hunks = block.partition("\n")
        file = copy / header.removeprefix("--- ")
        for hunk in hunks.split("@@\n"):
            lines, text = hunk.splitlines(keepends=True), file.read_text()
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            assert text.count(old) == 1, f"{header} no longer has:\n{old}"
            file.write_text(text.replace(old, new))
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))


def test_the_recipes_work(extended, piton, terminal, model, repo, monkeypatch):
    monkeypatch.setenv("ACME_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("PITON_MODEL", "acme")
    (repo / "poem").write_text("a\nb\nc\n")
    plan = call("todo", items=[{"text": "Rhyme", "status": "pending"}])
    model.will(together(plan, call("count_lines", path="poem")), say("Three lines."))
    screen = terminal("--break", "remind", "Go.")
    screen.sees("Paused before remind")
    screen.send("/step")
    screen.send("/back")
    screen.send("/graph")
    screen.sees("=> remind")
    screen.send("/todos")
    screen.sees("pending  Rhyme")
    screen.send("/continue")
    screen.sees("Three lines.")
    assert (model.last.model, model.last.results[1]) == ("acme-1", "3")
    assert "x-acme-session" in model.last.headers
    assert model.last.text.count("[Still to do: Rhyme]") == 1


def test_bash_completes_commands_flags_and_choices(repo):
    cases = {
        "piton ses": "sessions",
        "piton sessions ex": "export",
        "piton rewind ID --fi": "--files-only",
        "piton --mode au": "auto-edit auto",
        "piton fix it --sand": "--sandbox",
        "piton fix ses": "",
    }
    script = 'eval "$($0 completion bash)"; for line; do COMP_WORDS=($line); '
    script += (
        'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _piton_completion $0; echo "${COMPREPLY[@]}"; done'
    )
    offered = subprocess.check_output([needs("bash"), "-c", script, PITON, *cases], text=True)
    assert offered.splitlines() == list(cases.values())


@pytest.mark.parametrize(
    ("shell", "line", "answer"),
    [
        ("zsh", "piton -v -h ", "_files"),  # zsh runs the answer, so it may hold nothing else
        ("fish", "piton --theme dra", "dracula"),
    ],
)
def test_other_shells_are_answered(piton, shell, line, answer):
    asking = {"_TYPER_COMPLETE_ARGS": line, "_TYPER_COMPLETE_FISH_ACTION": "get-args"}
    ran = piton(env=os.environ | asking | {"_PITON_COMPLETE": f"complete_{shell}"})
    assert ran.stdout == f"{answer}\n"
