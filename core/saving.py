"""Saving settings and keys in the user's files, so that the rest stays as they wrote it."""

import io
import re
import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from dotenv.parser import parse_stream
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from .data import Json
from .errors import UsageError
from .home import piton_home
from .layers import Layer, combine, file_layer, files_below, merged
from .rewriting import rewrite

_COMMENTED_HEADER = re.compile(r"^(?P<above>(?:[ \t]*#.*\n)+)(?P<header>[ \t]*\[[^\r\n]*)", re.M)
_HELD_PLACE = re.compile(r"^(.*) #piton:(\d+)(?=\r?$)", re.M)


def save_settings(path: Path, values: Json) -> None:
    """Lay `values` over those in the file, as a higher layer would be."""

    def edited(text: str) -> str:
        wanted = merged(file_layer(path).values, values)
        below = [layer for layer in files_below(piton_home()) if layer.source != str(path)]
        combine([*below, Layer(str(path), wanted)])  # raises if they are not valid
        return _laid_out(text, wanted, f"set {', '.join(values)} in {path}")

    rewrite(path, edited)


def remove_setting(path: Path, table: str, key: str) -> None:
    def edited(text: str) -> str:
        wanted = file_layer(path).values
        wanted[table].pop(key, None)
        if not wanted[table]:
            del wanted[table]
        return _laid_out(text, wanted, f"remove {table}.{key} from {path}")

    rewrite(path, edited)


def save_keys(home: Path, keys: Mapping[str, str]) -> None:
    """In Piton's own `.env`, by the names of their variables."""

    def edited(text: str) -> str:
        bindings = parse_stream(io.StringIO(text))
        kept = "".join(binding.original.string for binding in bindings if binding.key not in keys)
        if kept and not kept.endswith("\n"):
            kept += "\n"
        return kept + "".join(f"{name}={_quoted(key)}\n" for name, key in keys.items())

    if keys:
        rewrite(home / ".env", edited, is_private=True)


def _laid_out(text: str, wanted: Json, change: str) -> str:
    """`text`, edited to hold the `wanted` values. `change` describes that, for an error."""
    for inline in (False, True):  # under a dotted key, a new table cannot have a header
        with suppress(TOMLKitError, ValueError):
            result = _updated(text, wanted, inline=inline)
            if tomllib.loads(result) == wanted:
                return result
    raise UsageError(f"Cannot {change} as it is laid out. Edit it.")


def _updated(text: str, wanted: Json, *, inline: bool) -> str:
    """tomlkit would put new keys between a table's header and the comment above it, so that
    comment is lifted out meanwhile, and a number at the end of the header holds its place."""
    comments: list[str] = []

    def lift(match: re.Match[str]) -> str:
        comments.append(match["above"])
        return f"{match['header']} #piton:{len(comments) - 1}"

    document = tomlkit.parse(_COMMENTED_HEADER.sub(lift, text))
    _update(document, wanted, tomllib.loads(text), inline=inline)
    return _HELD_PLACE.sub(lambda held: comments[int(held[2])] + held[1], tomlkit.dumps(document))


def _update(table: MutableMapping[str, Any], wanted: Json, present: Json, *, inline: bool) -> None:
    for key in present.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if key in present and value == present[key]:
            continue
        if isinstance(value, dict) and isinstance(present.get(key), dict):
            _update(table[key], value, present[key], inline=inline)
        elif isinstance(value, dict) and (inline or isinstance(table, InlineTable)):
            inner = tomlkit.inline_table()
            _update(inner, value, {}, inline=True)
            table[key] = inner
        else:
            table[key] = value


def _quoted(key: str) -> str:
    escaped = key.replace("\\", "\\\\").replace("'", "\\'")
    return f"'{escaped}'"
