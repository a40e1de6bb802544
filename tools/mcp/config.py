"""`mcp.json` and `.mcp.json`: reading the servers in them, and changing one."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ...core.data import Json
from ...core.errors import UsageError
from ...core.rewriting import rewrite

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]{0,1000}))?\}")
_LAYOUT = '{"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}'


_OTHERS_FILTERS = ("disabledTools", "excludeTools", "includeTools")


class _Table(BaseModel):
    # Other clients share these files, so their keys are let be.
    model_config = ConfigDict(
        defer_build=True,
        extra="allow",
        coerce_numbers_to_str=True,
        alias_generator=to_camel,
        validate_by_name=True,
    )


class OAuthClient(_Table):
    """For a server at which Piton cannot register itself."""

    client_id: str | None = None
    client_secret: str | None = None
    client_metadata_url: str | None = Field(None, pattern=r"^https://[^/]+/.")
    callback_port: int = Field(0, ge=0, le=65535)


class Spec(_Table):
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    enabled: bool = True
    disabled: bool = False
    trust: bool = False
    timeout: float = Field(120, gt=0, allow_inf_nan=False)
    startup_timeout: float = Field(90, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        # To ignore one of these would offer tools that the user meant to keep back.
        if filters := [key for key in _OTHERS_FILTERS if (self.model_extra or {}).get(key)]:
            raise ValueError(f"replace {filters[0]} with disabled_tools in Piton's settings")
        return self


@dataclass(frozen=True)
class Entry:
    """A server as a file has it. It can be used if it has a `spec`, and no `obstacle`."""

    name: str
    path: Path
    written: Json  # with its variables as they stand
    spec: Spec | None = None
    obstacle: Literal["disabled", "untrusted", "invalid"] | None = None
    problem: str = ""


def entries_in(path: Path, text: str, environment: Mapping[str, str]) -> list[Entry]:
    servers = _servers_in(path, _parsed(path, text)) if text.strip() else {}
    return [_entry(name, path, written, environment) for name, written in servers.items()]


def check(name: str, written: Json) -> None:
    if not name.strip():
        raise UsageError("Give the server a name.")
    try:
        Spec.model_validate(written)
    except ValidationError as error:
        raise UsageError(f"Cannot add {name}: {_first_problem(error)}.") from None


def edit_servers(path: Path, edit: Callable[[Json], object], *, is_private: bool) -> list[str]:
    """Gives the file's text before and after."""
    texts: list[str] = []

    def edited(text: str) -> str:
        try:
            whole = json.loads(text, object_pairs_hook=_unique) if text.strip() else {}
        except ValueError:
            raise UsageError(f"{path} has comments, or is not plain JSON. Edit it.") from None
        edit(_servers_in(path, whole))
        texts.extend([text, json.dumps(whole, indent=2, ensure_ascii=False) + "\n"])
        return texts[-1]

    rewrite(path, edited, is_private=is_private)
    return texts


def _parsed(path: Path, text: str) -> Any:
    try:
        try:
            return json.loads(text, object_pairs_hook=_unique)
        except json.JSONDecodeError:
            import json5  # slow, and needed only for comments and trailing commas

            return json5.loads(text, allow_duplicate_keys=False)
    except (ValueError, RecursionError) as error:
        line = re.match(r"<string>:(\d+)", str(error))  # the rest would quote the file
        problem = f"is not valid JSON at line {line[1]}" if line else f"has a fault: {error}"
        raise UsageError(f"{path} {problem}. Mend it.") from None


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key {twice[0]!r} is there twice")
    return dict(pairs)


def _servers_in(path: Path, whole: Any) -> Json:
    if whole == {}:
        whole["mcpServers"] = {}
    servers = whole.get("mcpServers", whole.get("servers")) if isinstance(whole, dict) else None
    if not isinstance(servers, dict):
        raise UsageError(f"{path} must be laid out as {_LAYOUT}.")
    return servers


def _entry(name: str, path: Path, written: Any, environment: Mapping[str, str]) -> Entry:
    if not isinstance(written, dict):
        return Entry(name, path, {}, None, "invalid", f"In {path} it must be an object.")
    given = {key: value for key, value in written.items() if value is not None}
    unset: list[str] = []
    try:
        spec = Spec.model_validate(_expanded(given, environment, unset))
    except ValidationError as error:
        return Entry(name, path, given, None, "invalid", f"Mend {path}: {_first_problem(error)}.")
    except RecursionError:
        return Entry(name, path, {}, None, "invalid", f"Mend {path}: it is nested too deeply.")
    if spec.disabled or not spec.enabled:
        return Entry(name, path, given, spec, "disabled")
    if unset:
        return Entry(name, path, given, spec, "invalid", f"Set {unset[0]}, which {path} uses.")
    return Entry(name, path, given, spec)


def _expanded(value: Any, environment: Mapping[str, str], unset: list[str]) -> Any:
    def filled(match: re.Match[str]) -> str:
        if (found := environment.get(match[1], match[2])) is None:
            unset.append(match[1])
        return match[0] if found is None else found

    if isinstance(value, dict):
        return {key: _expanded(inner, environment, unset) for key, inner in value.items()}
    if isinstance(value, list):
        return [_expanded(inner, environment, unset) for inner in value]
    return _VARIABLE.sub(filled, value) if isinstance(value, str) else value


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    what = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {what}" if where else what
