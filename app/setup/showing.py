"""`piton config`: each value and where it came from, with nothing that could be a key."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...core.configuration import Configuration
from ...core.layers import ADDING_UP, Layer, combine, leaves
from ...providers.endpoints import key_variables

MASK = "***"
CREDENTIAL = re.compile(r"token(?!s)|secret|passw|credential|auth|cookie|key$", re.IGNORECASE)
_URL_SECRETS = re.compile(r"(?<=://)([^/:@]*:)?.*(?=@)|(?<=[?&])([^=&]*=)[^&]*|(password\s*=).*")


@dataclass(frozen=True)
class Shown:
    setting: str
    value: Any
    source: str

    def row(self) -> tuple[str, str, str]:
        text = "unset" if self.value is None else json.dumps(self.value, ensure_ascii=False)
        return self.setting, text, self.source


def settings_shown(configuration: Configuration) -> list[Shown]:
    settings, layers = configuration.settings, configuration.layers(configuration.kept)
    values = settings.model_dump(mode="json", exclude={"providers"})
    values |= settings.model_dump(mode="json", include={"providers"}, exclude_unset=True)
    # A session keeps copies of some settings. Only those that differ are its own doing.
    beneath = configuration.layers({})
    inherited = leaves(combine(beneath).model_dump(mode="json"))
    return [
        Shown(
            ".".join(path),
            _masked(path, value),
            source_of(path, beneath if inherited.get(path) == value else layers),
        )
        for path, value in leaves(values).items()
    ]


def keys_shown(configuration: Configuration) -> list[Shown]:
    stored = str(configuration.home / ".env")
    return [
        Shown(variable, MASK, "environment" if os.environ.get(variable) else stored)
        for variable in sorted(key_variables(configuration.settings) & {*configuration.environment})
    ]


def source_of(path: tuple[str, ...], layers: Sequence[Layer]) -> str:
    holding = [layer for layer in layers if path in leaves(layer.values)]
    if path[-1] in ADDING_UP:
        sources = [layer.source for layer in holding if leaves(layer.values)[path]]
    else:
        sources = [layer.source for layer in holding[-1:]]
    return ", ".join(sources) or "default"


def without_passwords(url: str) -> str:
    return _URL_SECRETS.sub(lambda match: (match[1] or match[2] or match[3] or "") + MASK, url)


def _masked(path: tuple[str, ...], value: Any) -> Any:
    if "parameters" in path and any(map(CREDENTIAL.search, path[3:])):
        return MASK
    if not isinstance(value, str):
        return value
    is_misplaced_key = path[-1] == "api_key_env" and not re.fullmatch(r"[A-Z0-9_]*", value)
    if is_misplaced_key or path[-2:-1] in (("headers",), ("extra_headers",)):
        return MASK
    return without_passwords(value) if "://" in value or path[-1].endswith("url") else value
