"""The table of commands, and the flags that several share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ...core.errors import UsageError

STYLE: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}
commands = typer.Typer(**STYLE)

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AsEvents = Annotated[bool, Option("--events", help="Print a JSON event a line.")]
Cwd = Annotated[Path | None, Option(metavar="DIR", help="Start in this folder.")]
Model = Annotated[str | None, Option(metavar="PROVIDER:MODEL", help="Such as ollama:qwen3-coder.")]
SessionId = Annotated[str, typer.Argument(metavar="ID", help="A session's id, prefix or name.")]
TrustProject = Annotated[
    bool, Option("--trust-project", help="Use the project's settings for this run.")
]
KeepFiles = Annotated[
    bool, Option("--keep-files", help="In another checkout, do not apply the session's changes.")
]


def is_bare(context: typer.Context) -> bool:
    """Whether a group has no subcommand. Options that stand before one would be lost."""
    if context.invoked_subcommand and any(context.params.values()):
        raise UsageError(f"Put the options after `{context.invoked_subcommand}`.")
    return context.invoked_subcommand is None


def only(name: str) -> typer.Typer:
    """The table with just that command, as typer would build them all."""
    table = typer.Typer(**STYLE, callback=lambda: None)
    table.registered_groups = [g for g in commands.registered_groups if g.name == name]
    table.registered_commands = [
        c for c in commands.registered_commands if c.callback and c.callback.__name__ == name
    ]
    return table


def command_help() -> dict[str, str]:
    functions = [command.callback for command in commands.registered_commands if command.callback]
    return {group.name or "": group.help or "" for group in commands.registered_groups} | {
        function.__name__: (function.__doc__ or "").split("\n")[0] for function in functions
    }
