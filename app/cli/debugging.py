"""The debugger's commands. Most only parse: the slash commands run the same requests."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import Options, output_of
from ..request import Changing, Reading
from .common import AsEvents, AsJson, SessionId, commands

At = Annotated[str | None, Option(metavar="CHECKPOINT", help="As c12, or step:5; else the newest.")]
Step = Annotated[int | None, Option(metavar="N", help="Only this step's changes.")]
InPath = Annotated[
    str | None, Option(metavar="P", help="Only this file or folder of the workspace.")
]
Force = Annotated[bool, Option("--force", help="Go ahead at a clash, or if git has moved.")]


@commands.command()
def history(session: SessionId, path: InPath = None, as_json: AsJson = False) -> Reading:
    """List a session's checkpoints."""
    from .. import debugging

    return Reading(session, as_json, lambda timeline: debugging.history(timeline, path))


@commands.command()
def inspect(
    session: SessionId,
    at: At = None,
    prompt: Annotated[bool, Option("--prompt", help="The request, as the model gets it.")] = False,
    as_json: AsJson = False,
) -> Reading:
    """Show the state at a checkpoint."""
    from .. import debugging

    show = debugging.prompt if prompt else debugging.inspect
    return Reading(session, as_json, lambda timeline: show(timeline, at))


@commands.command()
def step(session: SessionId, as_json: AsJson = False, events: AsEvents = False) -> int:
    """Run exactly one node."""
    from ..launch import launch

    return launch(Options(resume=session, stride="node", output=output_of(as_json, events)))


@commands.command()
def debug(session: SessionId) -> int:
    """Open a session in the debugger."""
    from ..launch import launch

    return launch(Options(resume=session, headless=False, debugs=True))


@commands.command()
def amend(
    session: SessionId,
    arguments: Annotated[str | None, Option(metavar="JSON", help="For a waiting call.")] = None,
    call: Annotated[str | None, Option(metavar="ID", help="Which, if several wait.")] = None,
    result: Annotated[str | None, Option(metavar="TEXT", help="Replace the newest result.")] = None,
    reword: Annotated[
        str | None, Option(metavar="TEXT", help="Replace your newest message.")
    ] = None,
    entry: Annotated[int | None, Option(metavar="N", help="Replace this one instead.")] = None,
    message: Annotated[str | None, Option(metavar="TEXT", help="Add a message.")] = None,
    model: Annotated[str | None, Option(metavar="PROVIDER:MODEL", help="Switch to it.")] = None,
    as_json: AsJson = False,
) -> Changing:
    """Change the paused state; with no flags, in $EDITOR."""
    from ..amending import Flags, amend

    flags = Flags(arguments, call, result, reword, entry, message, model)
    return Changing(session, as_json, lambda opened, person: amend(opened, person, flags))


@commands.command()
def rewind(
    session: SessionId,
    to: Annotated[str, Option(metavar="CHECKPOINT", help="As c12, or step:5.")],
    files_only: Annotated[bool, Option("--files-only", help="Keep the conversation.")] = False,
    chat_only: Annotated[bool, Option("--chat-only", help="Keep the files.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> Changing:
    """Take conversation and files back to a checkpoint, and stay paused."""
    from ..debugging import restore

    return Changing(
        session,
        as_json,
        lambda opened, person: restore(
            opened,
            person,
            opened.debugger.plan_rewind(to, files=not chat_only, chat=not files_only),
            force=force,
        ),
    )


@commands.command()
def diff(
    session: SessionId, step: Step = None, path: InPath = None, as_json: AsJson = False
) -> Reading:
    """Show a session's file changes."""
    from .. import debugging

    return Reading(session, as_json, lambda timeline: debugging.diff(timeline, step, path))


@commands.command()
def revert(
    session: SessionId,
    step: Step = None,
    path: InPath = None,
    force: Force = False,
    as_json: AsJson = False,
) -> Changing:
    """Undo file changes. The conversation stays, and the model is told."""
    from ..debugging import restore

    return Changing(
        session,
        as_json,
        lambda opened, person: restore(
            opened, person, opened.debugger.plan_revert(step, path), force=force
        ),
    )


@commands.command()
def fork(
    session: SessionId,
    at: At = None,
    into: Annotated[
        Path | None, Option(metavar="DIR", help="Put that checkpoint's files there.")
    ] = None,
    as_json: AsJson = False,
) -> Reading:
    """Start a new session from a checkpoint."""
    from .. import debugging

    return Reading(session, as_json, lambda timeline: debugging.fork(timeline, at, into))


@commands.command()
def bisect(
    session: SessionId,
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="Exit 125 skips a step.")],
    repeat: Annotated[int, Option(metavar="N", min=1, help="It must pass this many times.")] = 1,
    as_json: AsJson = False,
) -> Changing:
    """Find the first step after which a command fails."""
    from .. import debugging

    return Changing(
        session, as_json, lambda opened, person: debugging.bisect(opened, person, command, repeat)
    )


@commands.command()
def graph(
    mermaid: Annotated[bool, Option("--mermaid", help="As Mermaid.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draw the graph."""
    from ...graph.drawing import as_mermaid, as_text

    drawn = {"text": as_text(), "mermaid": as_mermaid()}
    print(json.dumps(drawn) if as_json else drawn["mermaid" if mermaid else "text"])


@commands.command()
def demo() -> int:
    """A tour with a recorded model. It needs no key and no network."""
    from ..demo.tour import run_tour

    return run_tour()
