"""A choice of model that has not been saved yet, with whatever its provider needs."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from ...core.configuration import Configuration
from ...core.data import Json
from ...core.layers import Layer, combine
from ...core.saving import save_keys
from ...core.settings import ProviderSettings, Settings
from ...providers.endpoints import Endpoint, find_endpoint, providers_in
from .files import Owner, save


@dataclass
class Draft:
    configuration: Configuration
    provider: str
    model: str = ""
    table: Json = field(default_factory=dict)  # to be laid over the provider's settings
    keys: dict[str, str] = field(default_factory=dict, repr=False)  # by variable

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}" if self.model else self.provider

    @property
    def values(self) -> Json:
        tables = {"providers": {self.provider: self.table}} if self.table else {}
        return {"model": self.name} | tables

    @property
    def settings(self) -> Settings:
        *below, override = self.configuration.layers({})
        return combine([*below, Layer("set-up", self.values), override])

    @property
    def described(self) -> ProviderSettings:
        return providers_in(self.settings)[self.provider]

    @property
    def environment(self) -> dict[str, str]:
        return self.configuration.environment | self.keys

    def endpoint(self) -> Endpoint:
        return find_endpoint(self.settings, self.environment, self.name)

    def save(self, owner: Owner) -> Path:
        save_keys(self.configuration.home, self.keys)
        return save(self.configuration, owner, self.values)


def free_name(name: str, taken: Container[str], joiner: str = "-") -> str:
    names = (f"{name}{joiner}{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)


def variable_for(purpose: str, key: str, environment: Mapping[str, str]) -> str:
    """Never a service's usual variable, which would send the key to that service as well."""
    name = "PITON_KEY_" + re.sub(r"[^A-Z0-9]+", "_", purpose.upper())
    return free_name(name, {other for other, value in environment.items() if value != key}, "_")
