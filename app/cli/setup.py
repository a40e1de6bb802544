import json
import sys
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Argument, Option

from ...core.errors import Cancelled, UsageError
from ...core.text import printable
from ..startup import end_of_startup, importing_engine
from .common import AsJson, Cwd, TrustProject, commands

_T = TypeVar("_T")
_WIDEST_COLUMN = 50

User = Annotated[bool, Option("--user", help="Your own settings. The default.")]
Project = Annotated[bool, Option("--project", help="This project's .piton/config.toml.")]


@commands.command()
def setup(
    user: User = False,
    project: Project = False,
    provider: Annotated[
        str | None, Option(metavar="NAME", help="Such as anthropic; or a new name.")
    ] = None,
    model: Annotated[str | None, Option(metavar="[PROVIDER:]MODEL", help="The default.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="The provider's address.")] = None,
    kind: Annotated[
        str | None, Option("--type", metavar="TYPE", help="A new provider's; openai unless set.")
    ] = None,
    key_env: Annotated[
        str | None, Option(metavar="NAME", help="The variable that holds the key.")
    ] = None,
    key_stdin: Annotated[
        bool, Option("--key-stdin", help="Read the key from stdin, into Piton's .env.")
    ] = False,
    region: Annotated[str | None, Option(metavar="NAME", help="For Bedrock.")] = None,
    account_id: Annotated[str | None, Option(metavar="ID", help="For Cloudflare.")] = None,
    voice: Annotated[
        bool, Option("--voice", help="Set up a Whisper-compatible server for /voice instead.")
    ] = False,
    no_test: Annotated[bool, Option("--no-test", help="Save without a test call.")] = False,
    yes: Annotated[bool, Option("-y", "--yes", help="Ask nothing; allow a download.")] = False,
    source: Annotated[
        Path | None,
        Option("--import", metavar="FILE", help="Settings of propio, proto or protoagent."),
    ] = None,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Choose a provider and a model, try them, and save them."""
    from ..setup.reading import configuration_at

    owner, configuration = _owner(user, project), configuration_at(cwd)
    given = {"type": kind, "base_url": base_url, "region": region, "account_id": account_id}
    table = {name: value for name, value in given.items() if value}
    if source:
        if provider or model or table or key_env or key_stdin or voice:
            raise UsageError("--import takes its providers from the file. Give it alone.")
        from ..setup.importing import import_file, summary

        imported = import_file(configuration, owner, source)
        print(json.dumps(imported) if as_json else printable(summary(imported, configuration.home)))
        return
    with importing_engine():
        from ..setup.command import Wishes, run_setup

    wishes = Wishes(owner, provider, model, table, key_env, key_stdin, yes, not no_test, as_json)
    if voice:
        from ..setup.voice import set_up_voice

        saved = _run(set_up_voice(configuration, wishes))
    else:
        saved = _run(run_setup(configuration, wishes))
    if as_json:
        print(json.dumps(saved))


@commands.command()
def init(
    user: User = False,
    project: Project = False,
    force: Annotated[bool, Option("--force", help="Replace the file.")] = False,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Write a settings file with comments, and print its path."""
    from ..setup.files import write_template

    path = str(write_template(cwd, _owner(user, project), force=force))
    print(json.dumps({"path": path}) if as_json else path)


@commands.command()
def models(
    provider: Annotated[str | None, Argument(metavar="[PROVIDER]", help="Only its own.")] = None,
    cwd: Cwd = None,
    trust_project: TrustProject = False,
    as_json: AsJson = False,
) -> None:
    """List the models of each provider that is set up."""
    with importing_engine():
        from ..setup.listing import models_of, row_of
        from ..setup.reading import configuration_at

    entries = _run(models_of(configuration_at(cwd, trust_project=trust_project), provider))
    text = _aligned([row_of(entry) for entry in entries]) or "No models. Run `piton setup`."
    print(json.dumps(entries) if as_json else text)


@commands.command()
def config(cwd: Cwd = None, trust_project: TrustProject = False, as_json: AsJson = False) -> None:
    """Show each setting, and where it came from."""
    from ..setup.reading import configuration_at
    from ..setup.showing import keys_shown, settings_shown

    configuration = configuration_at(cwd, trust_project=trust_project)
    shown = [*settings_shown(configuration), *keys_shown(configuration)]
    by_name = {each.setting: {"value": each.value, "source": each.source} for each in shown}
    print(json.dumps(by_name) if as_json else _aligned([each.row() for each in shown]))
    for notice in configuration.notices():
        print(printable(f"piton: {notice}"), file=sys.stderr)


@commands.command()
def doctor(cwd: Cwd = None, as_json: AsJson = False) -> int:
    """Check everything that Piton needs, and say how to mend it."""
    with importing_engine():
        from ..setup.doctor import Check, examine

    async def shown_as_they_come() -> list[Check]:
        checks = []
        async for check in examine(cwd):
            checks.append(check)
            if not as_json:
                print(printable(f"{check.status:<9}{check.check:<16}{check.message}"), flush=True)
        return checks

    checks = _run(shown_as_they_come())
    if as_json:
        print(json.dumps([vars(check) for check in checks]))
    return int(any(check.status == "failed" for check in checks))


def _owner(user: bool, project: bool) -> Literal["user", "project"]:
    if user and project:
        raise UsageError("Give either --user or --project, not both.")
    return "project" if project else "user"


def _run(work: Coroutine[Any, Any, _T]) -> _T:
    import asyncio

    end_of_startup()
    try:
        return asyncio.run(work)
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """One long cell does not push a whole column out."""
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return printable("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
