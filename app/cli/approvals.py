import json
from typing import Annotated

from typer import Argument, Option

from ...core.errors import UsageError
from ..options import Answering, Options, output_of
from .common import AsEvents, AsJson, Cwd, KeepFiles, Model, TrustProject, commands

Ids = Annotated[list[str], Argument(metavar="APPROVAL...", help="As `piton pending` lists them.")]


@commands.command()
def pending(as_json: AsJson = False) -> None:
    """List the approvals that wait, in all sessions."""
    from .. import sessions

    sessions.run(sessions.pending, as_json=as_json)


@commands.command()
def approve(
    ids: Ids,
    arguments: Annotated[
        str | None, Option(metavar="JSON", help="Run it with these in place of the model's.")
    ] = None,
    cwd: Cwd = None,
    model: Model = None,
    trust_project: TrustProject = False,
    keep_files: KeepFiles = False,
    as_json: AsJson = False,
    events: AsEvents = False,
) -> int:
    """Say yes. Once all of a batch is answered, the run carries on."""
    from ..launch import launch

    try:
        edited = None if arguments is None else json.loads(arguments)
    except ValueError as error:
        raise UsageError(f"--arguments is not JSON: {error}.") from None
    if arguments is not None and (len(ids) > 1 or not isinstance(edited, dict)):
        raise UsageError("--arguments takes a JSON object, for one approval.")
    answering = Answering(ids, allow=True, arguments=edited)
    return launch(
        Options(
            answering=answering,
            output=output_of(as_json, events),
            cwd=cwd,
            trust_project=trust_project,
            keep_files=keep_files,
            settings={"model": model},
        )
    )


@commands.command()
def deny(
    ids: Ids,
    reason: Annotated[str, Option(metavar="TEXT", help="What the model is told.")] = "",
    cwd: Cwd = None,
    model: Model = None,
    trust_project: TrustProject = False,
    keep_files: KeepFiles = False,
    as_json: AsJson = False,
    events: AsEvents = False,
) -> int:
    """Say no. Once all of a batch is answered, the run carries on."""
    from ..launch import launch

    answering = Answering(ids, allow=False, reason=reason)
    return launch(
        Options(
            answering=answering,
            output=output_of(as_json, events),
            cwd=cwd,
            trust_project=trust_project,
            keep_files=keep_files,
            settings={"model": model},
        )
    )


@commands.command()
def trust(
    revoke: Annotated[bool, Option("--revoke", help="Withdraw consent.")] = False,
    show: Annotated[bool, Option("--show", help="Only show them.")] = False,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Review this project's settings, and consent to them.

    In a terminal it asks first.
    """
    from ..trust import trust_command

    trust_command(cwd, revoke=revoke, only_show=show, as_json=as_json)
