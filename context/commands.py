"""Slash commands that stand for a message: the user's Markdown files, and those of plugins."""

import json
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..core.errors import UsageError
from ..core.home import read_if_present
from ..core.messages import Json
from ..core.text import one_line
from ..workspace.places import Places
from .extensions import read_each

_PLACEHOLDER = re.compile(r"\$ARGUMENTS\b|\$([1-9])(?![\d.,]\d|\d)")


@dataclass(frozen=True)
class CustomCommand:
    name: str
    help: str
    arguments: str  # as help shows them
    message_for: Callable[[str], Awaitable[str]]  # from what was typed after the name


def custom_commands(
    places: Places, *, with_plugins: bool, problems: list[str]
) -> list[CustomCommand]:
    folders = [*_plugin_folders(places, problems)] if with_plugins else []
    folders += [("", places.home / "commands"), ("", places.root / ".piton" / "commands")]
    return [
        command
        for prefix, folder in folders
        for command in read_each(
            sorted(folder.rglob("*.[mM][dD]")), places, partial(_parsed, prefix, folder), problems
        )
    ]


def _parsed(prefix: str, folder: Path, path: Path, facts: Json, text: str) -> CustomCommand:
    if not text:
        raise UsageError(f"{path} is empty. Write the message that the command should send.")
    text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(folder.parent))

    async def message_for(typed: str) -> str:
        try:
            words = shlex.split(typed)
        except ValueError:
            words = typed.split()

        def filled(match: re.Match[str]) -> str:
            return "".join(words[int(match[1]) - 1 : int(match[1])]) if match[1] else typed

        message, count = _PLACEHOLDER.subn(filled, text)
        return message if count else f"{text}\n\n{typed}".strip()

    name = re.sub(
        r"[^\w:-]+", "-", prefix + ":".join(path.relative_to(folder).with_suffix("").parts)
    )
    about, hint = facts.get("description") or text, facts.get("argument-hint")
    hint = f"[{' '.join(map(str, hint))}]" if isinstance(hint, list) else str(hint or "[ARGUMENTS]")
    return CustomCommand(name.lower(), one_line(str(about), 80), one_line(hint, 40), message_for)


def _plugin_folders(places: Places, problems: list[str]) -> Iterator[tuple[str, Path]]:
    """Claude Code lists each plugin as NAME@MARKETPLACE, with one installation or several."""
    path = Path.home() / ".claude" / "plugins" / "installed_plugins.json"
    try:
        for name, installed in json.loads(read_if_present(path) or "{}").get("plugins", {}).items():
            for each in installed if isinstance(installed, list) else [installed]:
                if Path(each.get("projectPath") or places.root) == places.root:
                    yield f"{name.partition('@')[0]}:", Path(each["installPath"], "commands")
    except (UsageError, ValueError, AttributeError, KeyError, TypeError):
        problems.append(f"Skipped the plugins: {path} is not as Claude Code writes it.")
