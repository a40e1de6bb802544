"""`piton mcp`, whose subcommands `/mcp` shares. Each gives an order for a `Manager`."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ...core.errors import UsageError
from .common import STYLE, AsJson, Cwd, TrustProject, commands, is_bare

if TYPE_CHECKING:
    from ...tools.mcp.managing import Manager, Report


@dataclass(frozen=True)
class Order:
    work: "Callable[[Manager], Awaitable[Report]]"
    cwd: Path | None
    as_json: bool
    trust_project: bool = False
    is_change: bool = False


def _carry_out(order: Order | None, **_: object) -> None:
    import asyncio

    from ..startup import end_of_startup

    end_of_startup()
    if order:
        asyncio.run(_in_the_shell(order))


group = typer.Typer(**STYLE)
commands.add_typer(
    group, name="mcp", help="List MCP servers; add, remove or log in.", result_callback=_carry_out
)
_PAIRS = "May be repeated."


@group.callback(invoke_without_command=True)
def by_default(
    context: typer.Context, cwd: Cwd = None, as_json: AsJson = False, trust: TrustProject = False
) -> Order | None:
    return list_(cwd, as_json, trust) if is_bare(context) else None


@group.command("status", hidden=True)
@group.command("list")
def list_(cwd: Cwd = None, as_json: AsJson = False, trust: TrustProject = False) -> Order:
    """Show the state of each server."""
    return Order(lambda manager: manager.status(), cwd, as_json, trust)


@group.command()
def get(name: str, cwd: Cwd = None, as_json: AsJson = False, trust: TrustProject = False) -> Order:
    """Show one server, with its entry, prompts and log."""
    return Order(lambda manager: manager.get(name), cwd, as_json, trust)


@group.command()
def tools(
    name: Annotated[str | None, Argument()] = None,
    cwd: Cwd = None,
    as_json: AsJson = False,
    trust: TrustProject = False,
) -> Order:
    """List tools, with what their schemas cost in tokens."""
    return Order(lambda manager: manager.tools(name), cwd, as_json, trust)


@group.command()
def add(
    name: str,
    target: Annotated[list[str], Argument(metavar="URL | -- COMMAND...")],
    env: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help=_PAIRS)] = None,
    header: Annotated[list[str] | None, Option(metavar="'NAME: VALUE'", help=_PAIRS)] = None,
    trust: Annotated[bool, Option("--trust", help="Run its tools without asking.")] = False,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="For one call.")] = None,
    project: Annotated[bool, Option("--project", help="In this project's .mcp.json.")] = False,
    cwd: Cwd = None,
    as_json: AsJson = False,
) -> Order:
    """Add a server."""
    is_url = bool(re.match(r"https?://", target[0]))
    if (env or target[1:]) if is_url else header:
        raise UsageError("--header goes with a URL; --env and arguments go with a command.")
    entry = {"url": target[0]} if is_url else {"command": target[0], "args": target[1:]}
    more = {"env": _pairs(env, "="), "headers": _pairs(header, ":"), "trust": trust}
    written = entry | {key: value for key, value in more.items() if value}
    written |= {} if timeout is None else {"timeout": timeout}
    return Order(lambda m: m.add(name, written, to_project=project), cwd, as_json, is_change=True)


@group.command()
def remove(name: str, cwd: Cwd = None, as_json: AsJson = False) -> Order:
    """Take a server out of its file."""
    return Order(lambda manager: manager.remove(name), cwd, as_json, is_change=True)


@group.command()
def enable(name: str, cwd: Cwd = None, as_json: AsJson = False) -> Order:
    """Turn a server on."""
    return Order(lambda m: m.set_enabled(name, is_enabled=True), cwd, as_json, is_change=True)


@group.command()
def disable(name: str, cwd: Cwd = None, as_json: AsJson = False) -> Order:
    """Turn a server off, and keep its entry."""
    return Order(lambda m: m.set_enabled(name, is_enabled=False), cwd, as_json, is_change=True)


@group.command()
def reconnect(
    name: Annotated[str | None, Argument()] = None, cwd: Cwd = None, as_json: AsJson = False
) -> Order:
    """Read the files again, and connect anew to one server or to all."""
    return Order(lambda manager: manager.reconnect(name), cwd, as_json, is_change=True)


@group.command()
def login(name: str, cwd: Cwd = None, as_json: AsJson = False) -> Order:
    """Log in to a server, in a browser."""
    return Order(lambda manager: manager.log_in(name), cwd, as_json, is_change=True)


@group.command()
def logout(name: str, cwd: Cwd = None, as_json: AsJson = False) -> Order:
    """Delete the tokens of a server."""
    return Order(lambda manager: manager.log_out(name), cwd, as_json)


def shown(report: "Report", as_json: bool) -> str:
    import json

    from ...core.text import printable

    return json.dumps(report.data) if as_json else printable(report.text)


async def _in_the_shell(order: Order) -> None:
    import sys

    from ...core.configuration import Configuration
    from ...core.home import piton_home
    from ...tools.mcp.fleet import Fleet
    from ...tools.mcp.managing import Manager
    from ...workspace.places import existing_folder, workspace_root

    root = workspace_root(existing_folder(order.cwd))
    configuration = Configuration(
        home=piton_home(), root=root, trust_project=order.trust_project, kept={}, given={}
    )
    fleet = Fleet(configuration, tell=lambda notice: None)  # the report has the same
    try:
        report = await order.work(Manager(fleet, lambda text: print(text, file=sys.stderr)))
        print(shown(report, order.as_json))
    finally:
        await fleet.close()


def _pairs(given: list[str] | None, separator: str) -> dict[str, str]:
    parts = [each.partition(separator) for each in given or []]
    if not all(name.strip() and found for name, found, _ in parts):
        raise UsageError(f"Write each as NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}
