"""`piton agents`: other agents, which speak A2A."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .common import STYLE, AsJson, Cwd, TrustProject, commands

if TYPE_CHECKING:
    from ..agents.registry import Registry

group = typer.Typer(**STYLE)
commands.add_typer(group, name="agents", help="List A2A agents; add, remove, chat or discover.")


@group.callback(invoke_without_command=True)
def by_default(
    context: typer.Context, cwd: Cwd = None, as_json: AsJson = False, trust: TrustProject = False
) -> None:
    if context.invoked_subcommand is None:
        list_(cwd, as_json, trust)


@group.command("list")
def list_(cwd: Cwd = None, as_json: AsJson = False, trust: TrustProject = False) -> None:
    """Show each registered agent, and whether it is up."""
    _registry(cwd, as_json, trust).show()


@group.command()
def add(
    name: str,
    url: str,
    bearer_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="It holds a bearer token.")
    ] = None,
    api_key_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="It holds an API key.")
    ] = None,
    api_key_header: Annotated[
        str | None, Option(metavar="HEADER", help="In place of the one that its card names.")
    ] = None,
    description: Annotated[
        str | None, Option(metavar="TEXT", help="For the model, in place of its card's.")
    ] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Of silence.")] = None,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> None:
    """Register an agent in your own settings."""
    table = {
        "url": url,
        "description": description,
        "bearer_env": bearer_env,
        "api_key_env": api_key_env,
        "api_key_header": api_key_header,
        "timeout": timeout,
    }
    _registry(cwd, as_json).add(name, {key: v for key, v in table.items() if v is not None})


@group.command()
def remove(name: str, cwd: Cwd = None, as_json: AsJson = False) -> None:
    """Take an agent out of your own settings."""
    _registry(cwd, as_json).remove(name)


@group.command()
def chat(
    name: str,
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]")] = None,
    new: Annotated[bool, Option("--new", help="Start a new conversation.")] = False,
    cwd: Cwd = None,
    as_json: AsJson = False,
    trust: TrustProject = False,
) -> int:
    """Talk to an agent, from where you left off."""
    registry = _registry(cwd, as_json, trust)
    from ..agents.chat import converse

    return converse(registry.chat(name), " ".join(text) if text else None, new, as_json)


@group.command()
def discover(
    ports: Annotated[list[str], Argument(metavar="PORTS...", help="Such as 9000-9100.")],
    as_json: AsJson = False,
) -> None:
    """Look for agents on these ports of 127.0.0.1."""
    _registry(None, as_json).discover(ports)


def _registry(cwd: Path | None, as_json: bool, trust: bool = False) -> "Registry":
    from ...core.configuration import Configuration
    from ...core.home import piton_home
    from ...workspace.places import existing_folder, workspace_root
    from ..agents.registry import Registry
    from ..startup import end_of_startup

    end_of_startup()
    root = workspace_root(existing_folder(cwd))
    return Registry(
        Configuration(home=piton_home(), root=root, trust_project=trust, kept={}, given={}), as_json
    )
