"""Slash commands that stand for a message: the user's Markdown files, and those of plugins."""

import json
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..core.data import Json
from ..core.errors import UsageError
from ..core.home import read_if_present
from ..core.text import one_line
from ..workspace.places import Places
from .extensions import read_each

_FAR_MENTION = re.compile(r'(?<![^\s(\[])@+(?:"?[~/]|(?:"[^"\n]{0,1000}|\S{0,1000})\.\.)\S*')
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
    own = places.home / "commands"
    folders += [("", places.root / ".piton" / "commands"), ("", own)]
    commands = []
    for prefix, folder in folders:
        parse = partial(_parsed, prefix, folder, folder == own)
        commands += read_each(sorted(folder.rglob("*.[mM][dD]")), places, parse, problems)
    return commands


def words_in(typed: str) -> list[str]:
    """Quotes group words, and a backslash is only a backslash."""
    splitter = shlex.shlex(typed, posix=True)
    splitter.whitespace_split, splitter.commenters, splitter.escape = True, "", ""
    try:
        return list(splitter)
    except ValueError:
        return typed.split()


def without_far_mentions(message: str, typed: str) -> str:
    """Someone else's text must not attach files from outside the workspace."""

    def unless_typed(mention: re.Match[str]) -> str:
        return mention[0] if mention[0] in typed.split() else mention[0].lstrip("@")

    return _FAR_MENTION.sub(unless_typed, message)


def _parsed(
    prefix: str, folder: Path, is_the_users: bool, path: Path, facts: Json, text: str
) -> CustomCommand:
    if not text:
        raise UsageError(f"{path} is empty. Write the message that the command should send.")
    text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(folder.parent))

    async def message_for(typed: str) -> str:
        message = _filled_in(text, typed)
        return message if is_the_users else without_far_mentions(message, typed)

    nested_name = ":".join(path.relative_to(folder).with_suffix("").parts)
    name = re.sub(r"[^\w:-]+", "-", prefix + nested_name)
    about = facts.get("description") or text
    hint = facts.get("argument-hint")
    hint = f"[{' '.join(map(str, hint))}]" if isinstance(hint, list) else str(hint or "[ARGUMENTS]")
    return CustomCommand(name.lower(), one_line(str(about), 80), one_line(hint, 40), message_for)


def _filled_in(template: str, typed: str) -> str:
    """`$ARGUMENTS` is all that was typed, and `$1` its first word. Unused words go at the end."""
    words = words_in(typed)

    def value_of(placeholder: re.Match[str]) -> str:
        if not placeholder[1]:
            return typed
        index = int(placeholder[1]) - 1
        return words[index] if index < len(words) else ""

    numbers = _PLACEHOLDER.findall(template)  # with "" for $ARGUMENTS
    if not numbers:
        unused = typed
    elif "" in numbers:
        unused = ""
    else:
        unused = " ".join(words[max(map(int, numbers)) :])
    return f"{_PLACEHOLDER.sub(value_of, template)}\n\n{unused}".strip()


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
