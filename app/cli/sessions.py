from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .common import STYLE, AsJson, Cwd, SessionId, commands, is_bare

group = typer.Typer(**STYLE)
commands.add_typer(
    group, name="sessions", help="List sessions; show, rename, delete, export, import or prune."
)


@group.callback(invoke_without_command=True)
def listing(
    context: typer.Context,
    everywhere: Annotated[bool, Option("--all", help="Those of every workspace.")] = False,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    if is_bare(context):
        from .. import sessions

        sessions.run(
            lambda index: sessions.listing(index, cwd, everywhere=everywhere), as_json=as_json
        )


@group.command()
def show(session: SessionId, as_json: AsJson = False) -> None:
    """Print a session's conversation."""
    from .. import sessions

    sessions.run(lambda index: sessions.show(index, session), as_json=as_json)


@group.command()
def rename(session: SessionId, name: list[str], as_json: AsJson = False) -> None:
    """Give a session a name, which --resume also takes."""
    from .. import sessions

    sessions.run(lambda index: sessions.rename(index, session, " ".join(name)), as_json=as_json)


@group.command()
def delete(ids: Annotated[list[str], Argument(metavar="ID...")], as_json: AsJson = False) -> None:
    """Delete sessions, with their outputs and logs. The workspace is not touched."""
    from .. import sessions

    sessions.run(lambda index: sessions.delete(index, ids), as_json=as_json)


@group.command()
def export(
    session: SessionId,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Markdown if it ends in .md; - is stdout.")
    ],
    markdown: Annotated[bool, Option("--markdown", help="Markdown, whatever the name.")] = False,
    force: Annotated[bool, Option("--force", help="Replace FILE.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a session as JSON that imports whole, or as Markdown."""
    from .. import sessions

    sessions.run(
        lambda index: sessions.export(index, session, file, markdown=markdown, force=force),
        as_json=as_json and str(file) != "-",
    )


@group.command("import")
def import_(file: Path, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Add an exported session to this workspace. It brings no permissions with it."""
    from .. import sessions

    sessions.run(lambda index: sessions.import_(index, file, cwd), as_json=as_json)


@group.command()
def prune(
    older_than: Annotated[
        float | None, Option(metavar="DAYS", min=0, help="Also delete sessions idle this long.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which.")] = False,
    as_json: AsJson = False,
) -> None:
    """Free the snapshots that no session needs."""
    from .. import sessions

    sessions.run(lambda index: sessions.prune(index, older_than, dry_run=dry_run), as_json=as_json)
