"""`piton tasks`: the board, from outside any session."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from .common import STYLE, AsJson, Cwd, commands, is_bare

if TYPE_CHECKING:
    from ...storage.board import Board, Task
    from ...storage.sessions import SessionIndex
    from ..request import Printed

group = typer.Typer(**STYLE)
commands.add_typer(
    group, name="tasks", help="List the task board; create, get, update, claim, stop or output."
)
After = Annotated[list[int] | None, Option(metavar="ID", help="It waits for this task.")]
Description = Annotated[str | None, Option(help="What is to be done.")]
Status = Literal["pending", "in_progress", "done", "failed", "stopped"]


@group.callback(invoke_without_command=True)
def by_default(context: typer.Context, cwd: Cwd = None, as_json: AsJson = False) -> None:
    if is_bare(context):
        list_(cwd, as_json)


@group.command("list")
def list_(cwd: Cwd = None, as_json: AsJson = False) -> None:
    """List this workspace's tasks, the most urgent first."""
    _run(lambda board: board.all(), cwd, as_json)


@group.command()
def create(
    title: list[str],
    description: Description = None,
    priority: Annotated[int, Option(help="A higher one comes first.")] = 0,
    after: After = None,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Add a task."""
    details = {"description": description or "", "priority": priority, "after": after or []}
    _run(lambda board: board.create(" ".join(title), **details), cwd, as_json)


@group.command()
def get(id: int, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Show a task."""
    _run(lambda board: board.get(id), cwd, as_json, lambda t: f"{t.line}\n{t.description}".strip())


@group.command()
def update(
    id: int,
    title: Annotated[str | None, Option(help="A new title.")] = None,
    description: Description = None,
    status: Annotated[Status | None, Option(help="Pending also clears its owner.")] = None,
    priority: Annotated[int | None, Option(help="A higher one comes first.")] = None,
    after: After = None,
    output: Annotated[str | None, Option(help="Its report.")] = None,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Change a task."""
    named = {"title": title, "description": description, "status": status, "priority": priority}
    given = {k: v for k, v in (named | {"after": after, "output": output}).items() if v is not None}
    _run(lambda board: board.update(id, **given), cwd, as_json)


@group.command()
def claim(
    id: Annotated[int | None, typer.Argument(help="The next that is ready, unless given.")] = None,
    owner: Annotated[str, Option(help="Who takes it; this process unless given.")] = "",
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Take a task. Of two who claim it at once, one exits 2."""
    _run(lambda board: board.claim(id, owner or f"process {os.getpid()}"), cwd, as_json)


@group.command()
def stop(id: int, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Stop a task, and at its next step the sub-agent that has it."""
    _run(lambda board: board.update(id, status="stopped"), cwd, as_json)


@group.command()
def output(id: int, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Print a task's report."""
    _run(lambda board: board.get(id), cwd, as_json, lambda task: task.output)


def _run(
    work: Callable[["Board"], Awaitable["Task | list[Task]"]],
    cwd: Path | None,
    as_json: bool,
    text_of: Callable[["Task"], str] = lambda task: task.line,
) -> None:
    from .. import sessions

    async def on_the_board(index: "SessionIndex") -> "Printed":
        from ...storage.board import Board
        from ...workspace.places import existing_folder, workspace_root

        found = await work(Board(index.database, workspace_root(existing_folder(cwd))))
        if isinstance(found, list):
            return list(map(asdict, found)), "\n".join(map(text_of, found)) or "There are no tasks."
        return asdict(found), text_of(found)

    sessions.run(on_the_board, as_json=as_json)
