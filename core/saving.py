"""Changing files that the user also edits, so that the rest stays as they wrote it."""

import codecs
import fcntl
import io
import os
import re
import stat
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from dotenv.parser import parse_stream
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from .errors import StorageError, UsageError
from .home import piton_home, read_if_present
from .layers import Layer, combine, file_layer, files_below, merged
from .messages import Json
from .text import encoding_of

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_COMMENTED_HEADER = re.compile(r"^(?P<above>(?:[ \t]*#.*\n)+)(?P<header>[ \t]*\[[^\r\n]*)", re.M)
_HELD_PLACE = re.compile(r"^(.*) #piton:(\d+)(?=\r?$)", re.M)


def save_settings(path: Path, values: Json) -> None:
    """Lay `values` over those in the file, as a higher layer would be."""

    def edited(text: str) -> str:
        wanted = merged(file_layer(path).values, values)
        below = [layer for layer in files_below(piton_home()) if layer.source != str(path)]
        combine([*below, Layer(str(path), wanted)])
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
        others = (b.original.string for b in parse_stream(io.StringIO(text)) if b.key not in keys)
        kept = "".join(others)
        kept += "\n" if kept and not kept.endswith("\n") else ""
        return kept + "".join(f"{name}={_quoted(key)}\n" for name, key in keys.items())

    if keys:
        rewrite(home / ".env", edited, is_private=True)


def rewrite(path: Path, edit: Callable[[str], str], *, is_private: bool = False) -> None:
    """All or nothing. A link stays a link, and the encoding, line ends and mode are kept."""
    read_if_present(path)  # refuses what is not a small, readable file
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(0o700 if target.parent == piton_home() else 0o777, True, True)
        with _locked(target.parent):
            exists = target.exists()
            if exists and not os.access(target, os.W_OK):
                raise StorageError(f"{path} is read-only. Make it writable, or edit it yourself.")
            mode = stat.S_IMODE(target.stat().st_mode) if exists else 0o644
            data = _edited_bytes(target.read_bytes() if exists else b"", edit)
            _replace(target, data, 0o600 if is_private else mode)
    except UnicodeError:
        raise UsageError(f"The encoding of {path} cannot hold this. Save it as UTF-8.") from None
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def _laid_out(text: str, wanted: Json, change: str) -> str:
    for inline in (False, True):  # under a dotted key, a new table cannot have a header
        with suppress(TOMLKitError, ValueError):
            if tomllib.loads(result := _updated(text, wanted, inline=inline)) == wanted:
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
            _update(inner := tomlkit.inline_table(), value, {}, inline=True)
            table[key] = inner
        else:
            table[key] = value


def _quoted(key: str) -> str:
    escaped = key.replace("\\", "\\\\").replace("'", "\\'")
    return f"'{escaped}'"


def _edited_bytes(data: bytes, edit: Callable[[str], str]) -> bytes:
    mark = next(filter(data.startswith, _MARKS), b"")
    encoding = _MARKS.get(mark) or (data and encoding_of(data)) or "utf-8"
    text = data.removeprefix(mark).decode(encoding)
    if 0 < text.count("\r\n") == text.count("\n"):
        return mark + edit(text.replace("\r\n", "\n")).replace("\n", "\r\n").encode(encoding)
    return mark + edit(text).encode(encoding)


def _replace(target: Path, data: bytes, mode: int) -> None:
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The folder, since the file itself is replaced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
