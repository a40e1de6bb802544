"""`piton setup --import`: saving another agent's settings, with their keys set apart."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import json5

from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import UsageError
from ...core.home import read_if_present
from ...core.layers import Layer, combine
from ...core.rewriting import rewrite
from ...core.saving import save_keys
from .draft import free_name, variable_for
from .files import Owner, inside, save, settings_path
from .formats import Converted, reader_for
from .showing import CREDENTIAL, without_passwords

_REFERENCE = re.compile(r"\$\{(\w+)\}|\$([A-Z_][A-Z0-9_]*)$")
_FORMATS = "a propio providers.json, a proto settings.json or a protoagent.jsonc"


class _Keys:
    """The secrets that were met, by the variables that now stand for them."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self.found: dict[str, str] = {}

    def variable(self, purpose: str, key: str) -> str:
        if reference := _REFERENCE.fullmatch(key):
            return reference[1] or reference[2]
        name = variable_for(purpose, key, self._environment | self.found)
        self.found[name] = key
        return name

    def hidden(self, owner: str, name: str, value: str) -> str:
        """A header's or a variable's value, or a reference in its place if it may be a secret."""
        if _REFERENCE.search(value):
            return _REFERENCE.sub(lambda found: f"${{{found[1] or found[2]}}}", value)
        is_secret = value and (CREDENTIAL.search(name) or _holds_password(value))
        return f"${{{self.variable(f'{owner} {name}', value)}}}" if is_secret else value


def import_file(configuration: Configuration, owner: Owner, file: Path) -> Json:
    """Everything is converted and checked before anything is written."""
    home, root = configuration.home, configuration.project.root
    path, keys = settings_path(home, root, owner), _Keys(configuration.environment)
    data = _parsed(file)
    if not isinstance(data, dict) or not (reader := reader_for(data)):
        raise UsageError(f"{file} is not {_FORMATS}.")
    try:
        converted = reader(data)
        left = list(_remains(data))
        values = _values(converted, configuration, keys, left)
        servers = {name: _server(name, server, keys) for name, server in converted.servers.items()}
    except (AttributeError, KeyError, TypeError):
        raise UsageError(f"{file} is not laid out as {_FORMATS} is. Check it.") from None
    combine([Layer(f"{file}, once converted", values)])
    servers_path = path.with_name("mcp.json")
    if servers:
        _add_servers(servers_path if owner == "user" else inside(root, servers_path), servers, left)
    save_keys(home, keys.found)
    if values:
        save(configuration, owner, values)
    return {
        "path": str(path),
        "model": values.get("model"),
        "providers": [*values.get("providers", {})],
        "keys": [*keys.found],
        "mcp_servers": [*servers],
        "not_converted": left,
    }


def summary(imported: Json, home: Path) -> str:
    path = Path(imported["path"])
    parts = {
        f"Providers, in {path}": imported["providers"],
        "The default model": [imported["model"]] if imported["model"] else [],
        f"Keys, in {home / '.env'}": imported["keys"],
        f"MCP servers, in {path.with_name('mcp.json')}": imported["mcp_servers"],
        "Not converted": imported["not_converted"],
    }
    lines = [f"{title}: {', '.join(names)}" for title, names in parts.items() if names]
    return "\n".join([*lines, "`piton doctor` tries the result."])


def _parsed(file: Path) -> Any:
    if not (text := read_if_present(file.expanduser())).strip():
        raise UsageError(f"{file} is missing or empty. Give {_FORMATS}.")
    try:
        return json5.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.match(r"<string>:(\d+)", str(error))  # the rest would quote the file
        raise UsageError(
            f"{file} is not valid JSON{f' at line {line[1]}' if line else ''}."
        ) from None


def _values(
    converted: Converted, configuration: Configuration, keys: _Keys, left: list[str]
) -> Json:
    values: Json = {}
    tables: dict[str, Json] = {}
    for original, table in converted.providers.items():
        url = table.get("base_url")
        if url and (_holds_password(url) or "${" in url):
            left.append(f"{original} (its address holds a password or a variable)")
            continue
        # One of the same name at another address stays, so that its key goes nowhere new.
        taken = [
            name
            for name, known in configuration.settings.providers.items()
            if (known.type, known.base_url) != (table["type"], url)
        ]
        name = free_name(original.replace(":", "-"), [*taken, *tables])
        if key := table.pop("key", None):
            table["api_key_env"] = keys.variable(name, key)
        for header, value in table.get("headers", {}).items():
            table["headers"][header] = keys.hidden(name, header, value)
        tables[name] = {setting: value for setting, value in table.items() if value != {}}
        if converted.default and converted.default[0] == original:
            values["model"] = f"{name}:{converted.default[1]}".removesuffix(":")
    return values | ({"providers": tables} if tables else {})


def _server(name: str, server: Json, keys: _Keys) -> Json:
    for part in {"env", "headers"} & server.keys():
        server[part] = {k: keys.hidden(name, k, str(value)) for k, value in server[part].items()}
    if "url" in server:
        server["url"] = keys.hidden(name, "url", server["url"])
    return server


def _add_servers(path: Path, servers: dict[str, Json], left: list[str]) -> None:
    """One that is already there stays as it is, and is taken out of `servers`."""

    def edited(text: str) -> str:
        try:
            whole = json.loads(text) if text.strip() else {}
            present = whole.setdefault("mcpServers", {})
            for name, server in [*servers.items()]:
                if present.setdefault(name, server) != server:
                    left.append(f"MCP server {name} (another has that name)")
                    del servers[name]
        except (ValueError, AttributeError):
            raise UsageError(f"{path} is not a JSON object with mcpServers. Mend it.") from None
        return json.dumps(whole, indent=2, ensure_ascii=False) + "\n"

    rewrite(path, edited, is_private=True)  # an argument may be a key too


def _holds_password(text: str) -> bool:
    return "://" in text and without_passwords(text) != text


def _remains(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _remains(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and all(isinstance(inner, dict) for inner in value):
        for index, inner in enumerate(value):
            yield from _remains(inner, f"{path}[{index}]")
    else:
        yield path
