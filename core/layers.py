"""Reading settings from files, variables and flags, and saying which of them is wrong."""

import difflib
import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_origin

from pydantic import BaseModel, ValidationError

from .data import Json
from .errors import UsageError
from .home import environment, read_if_present
from .settings import Settings

SYSTEM_DEFAULTS = Path("/etc/piton/defaults.toml")
SYSTEM_OVERRIDE = Path("/etc/piton/override.toml")
ADDING_UP = ("allow", "deny", "add_dirs", "hooks", "verify")


@dataclass(frozen=True)
class Layer:
    source: str  # as an error message names it
    values: Json


def file_layer(path: Path) -> Layer:
    try:
        return Layer(str(path), tomllib.loads(read_if_present(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def files_below(home: Path) -> list[Layer]:
    """The layers that a project's settings lie over."""
    return [file_layer(SYSTEM_DEFAULTS), file_layer(home / "config.toml")]


def override_layer() -> Layer:
    return file_layer(SYSTEM_OVERRIDE)


def own_settings(home: Path, given: Json) -> Settings:
    """With no project and no session, for what is needed before either is known."""
    variables = environment_layers(environment(home))
    return combine([*files_below(home), *variables, Layer("option", given), override_layer()])


def environment_layers(variables: Mapping[str, str]) -> list[Layer]:
    """One for each `PITON_` variable that names a setting. Lists and tables are given as JSON."""
    layers: list[Layer] = []
    for name, field in Settings.model_fields.items():
        variable = f"PITON_{name.upper()}"
        if (text := variables.get(variable)) is not None:
            try:
                value = json.loads(text) if _is_compound(field.annotation) else text
            except ValueError as error:
                raise UsageError(f"{variable} must hold JSON: {error}.") from None
            layers.append(Layer(variable, {name: value}))
    return layers


def combine(layers: Sequence[Layer]) -> Settings:
    """Later layers win. Each is checked as it is laid, so that none can hide another's mistake."""
    values: Json = {}
    settings = Settings()
    for layer in layers:
        if not layer.values:
            continue
        values = merged(values, layer.values)
        try:
            settings = Settings.model_validate(values)
        except ValidationError as invalid:
            raise UsageError(f"{layer.source}: {_explained(invalid)}") from None
    return settings


def _explained(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    key = [part for part in error["loc"] if isinstance(part, str)]
    problem = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(key[-1], _keys(), n=1)
        problem = "no such setting" + (f"; did you mean {similar[0]}?" if similar else "")
    return f"{'.'.join(key)}: {problem}"


def _is_compound(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, list | dict | BaseModel)


def merged(lower: Json, upper: Json) -> Json:
    """Tables merge and some lists add up. Any other value of `upper` replaces the lower one."""
    result = dict(lower)
    for key, value in upper.items():
        below = result.get(key)
        if isinstance(below, dict) and isinstance(value, dict):
            value = merged(below, value)
        elif key in ADDING_UP and isinstance(below, list) and isinstance(value, list):
            turns_checks_off = key == "verify" and not value
            value = [] if turns_checks_off else [*below, *(v for v in value if v not in below)]
        result[key] = value
    return result


def leaves(values: Json, *above: str) -> dict[tuple[str, ...], Any]:
    """Each value that is not a table, by the keys that lead to it."""
    found: dict[tuple[str, ...], Any] = {}
    for key, value in values.items():
        found |= leaves(value, *above, key) if isinstance(value, dict) else {(*above, key): value}
    return found


def _keys() -> list[str]:
    schema = Settings.model_json_schema()
    return [
        key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())
    ]
