"""`piton memory`, whose subcommands `/memory` shares."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from .common import STYLE, AsJson, Cwd, commands, is_bare

if TYPE_CHECKING:
    from ...context.memory import Memories, Memory

group = typer.Typer(**STYLE)
commands.add_typer(group, name="memory", help="List memories; add, show, forget or refresh.")


@group.callback(invoke_without_command=True)
def by_default(context: typer.Context, cwd: Cwd = None, as_json: AsJson = False) -> None:
    if is_bare(context):
        list_(context, cwd, as_json)


@group.command("list")
def list_(context: typer.Context, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """List this project's memories and the global ones."""
    memories = _memories(context, cwd)
    found = memories.all()
    lines = [f"{m.name} ({m.type}, {m.scope}): {m.description}" for m in found]
    text = "\n".join([*(lines or ["There are no memories."]), *memories.problems])
    _print(context, found, text, as_json)


@group.command()
def add(
    context: typer.Context,
    text: list[str],
    name: Annotated[str, Option(help="One of the same name is replaced.")] = "",
    type: Literal["user", "feedback", "project", "reference"] = "project",
    everywhere: Annotated[bool, Option("--global", help="For every project.")] = False,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Remember this."""
    scope = "global" if everywhere else "project"
    saved = _memories(context, cwd).save(" ".join(text), name=name, type=type, scope=scope)
    _print(context, saved, f"Saved {saved.path}", as_json)


@group.command()
def show(context: typer.Context, name: str, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Print a memory."""
    memory = _memories(context, cwd).find(name)
    _print(context, memory, f"{memory.path}\n\n{memory.text}", as_json)


@group.command()
def forget(context: typer.Context, name: str, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Delete a memory."""
    memory = _memories(context, cwd).forget(name)
    _print(context, memory, f"Forgot {memory.name}: {memory.description}", as_json)


@group.command()
def refresh(context: typer.Context, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Write the indexes again, after files were edited by hand."""
    _memories(context, cwd).write_indexes()
    list_(context, cwd, as_json)


def _memories(context: typer.Context, cwd: Path | None) -> "Memories":
    from ...context.memory import Memories
    from ...core.home import piton_home
    from ...workspace.places import existing_folder, workspace_root

    if chat := context.obj:
        return chat.session.context.memories
    return Memories(piton_home(), workspace_root(existing_folder(cwd)))


def _print(context: typer.Context, data: "Memory | list[Memory]", text: str, as_json: bool) -> None:
    from ...core.text import printable

    plain = list(map(asdict, data)) if isinstance(data, list) else asdict(data)
    say = context.obj.say if context.obj else print
    say(json.dumps(plain, default=str) if as_json else printable(text))
