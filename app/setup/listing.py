"""`piton models`: what each provider within reach has."""

import asyncio

from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import PitonError
from ...core.settings import ModelSettings
from ...providers.endpoints import find_endpoint, providers_in
from ...providers.model import Facts
from ..outcome import tell
from .embedded import is_missing
from .finding import candidates, listed


async def models_of(configuration: Configuration, provider: str | None) -> list[Json]:
    """With no provider named, one that fails still gives the models that the settings name."""
    if provider:
        return _entries(configuration, provider, await _live(configuration, provider))
    current = (configuration.settings.model or "").partition(":")[0]
    known = providers_in(configuration.settings)
    names = [n for n in dict.fromkeys([current, *candidates(configuration)]) if n in known]
    lists = await asyncio.gather(*(_live_or_none(configuration, name) for name in names))
    return [
        entry
        for name, live in zip(names, lists, strict=True)
        for entry in _entries(configuration, name, live)
    ]


def row_of(entry: Json) -> tuple[str, str, str]:
    window = f"{entry['context_window']:,} tokens" if entry["context_window"] else ""
    traits = ["images" if entry["vision"] else "", "no tools" if entry["tools"] is False else ""]
    notes = ", ".join(filter(None, [entry["label"], entry["description"], *traits]))
    return f"{'*' if entry['current'] else ' '} {entry['model']}", window, notes


async def _live(configuration: Configuration, name: str) -> dict[str, Facts | None]:
    endpoint = find_endpoint(configuration.settings, configuration.environment, name)
    if endpoint.provider.type == "local":  # asking it would load the model
        return {} if is_missing(endpoint) else {endpoint.model: None}
    return {**await listed(endpoint)}


async def _live_or_none(configuration: Configuration, name: str) -> dict[str, Facts | None]:
    try:
        return await _live(configuration, name)
    except PitonError as error:
        tell(f"piton: {name}: {error}")
        return {}


def _entries(configuration: Configuration, name: str, live: dict[str, Facts | None]) -> list[Json]:
    settings, entries = configuration.settings, []
    described = providers_in(settings).get(name)
    configured = described.models if described else {}
    provider, _, current = (settings.model or "").partition(":")
    in_use = [current] if provider == name and current else []
    for model in dict.fromkeys([*in_use, *configured, *live]):
        own, facts = configured.get(model, ModelSettings()), live.get(model)
        entries.append(
            {
                "model": f"{name}:{model}",
                "current": model in in_use,
                "label": own.label,
                "description": own.description,
                "context_window": own.context_window or (facts and facts.window),
                "vision": (facts and facts.vision) if own.vision is None else own.vision,
                "tools": facts and facts.tools,
            }
        )
    return entries
