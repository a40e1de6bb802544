"""Looking for models that would work at once."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ...core.catalog import SERVICES
from ...core.configuration import Configuration
from ...core.errors import PitonError, ProviderError
from ...providers import weights
from ...providers.endpoints import Endpoint, find_endpoint, providers_in
from ...providers.model import Facts, connect

_GLANCE_SECONDS = 3
_LISTING_SECONDS = 20


@dataclass(frozen=True)
class Offer:
    name: str  # PROVIDER:MODEL
    why: str

    def __str__(self) -> str:
        return f"{self.name} ({self.why})"


async def offers(configuration: Configuration) -> list[Offer]:
    """The best first. No hosted service is asked anything: having its key is enough."""
    found = await asyncio.gather(*(_offer(configuration, n) for n in candidates(configuration)))
    return [offer for offer in found if offer]


def candidates(configuration: Configuration) -> list[str]:
    """The providers that the user has shown some sign of having, and those that need none."""
    signalled = [
        name
        for name, service in SERVICES.items()
        if any(map(configuration.environment.get, service.key_variables))
        or (name == "openai" and service.url_variable in configuration.environment)
    ]
    return list(dict.fromkeys([*configuration.settings.providers, *signalled, "ollama", "local"]))


async def listed(endpoint: Endpoint, seconds: float = _LISTING_SECONDS) -> dict[str, Facts]:
    model = connect(endpoint)
    try:
        return await asyncio.wait_for(model.listed(), seconds)
    except TimeoutError:
        problem = f"{endpoint.address} did not answer in {seconds} s. Check the address."
        raise ProviderError("network", problem) from None
    finally:
        await model.close()


def best_of(models: Mapping[str, Facts], usual: str) -> str | None:
    """One that calls tools: the usual one if it is there, or else one made for code."""

    def merit(name: str) -> tuple[bool, ...]:
        can_call = models[name].tools is not False
        return can_call, name == usual, name.startswith(f"{usual}:"), "code" in name.lower()

    return max((name for name in models if "embed" not in name.lower()), key=merit, default=None)


def is_self_hosted(endpoint: Endpoint) -> bool:
    """Then only the server knows which models it has."""
    kind = endpoint.provider.type
    return kind == "ollama" or (kind == "openai" and not endpoint.is_official)


async def _offer(configuration: Configuration, name: str) -> Offer | None:
    provider = providers_in(configuration.settings)[name]
    with suppress(PitonError):
        endpoint = find_endpoint(configuration.settings, configuration.environment, name)
        if provider.type == "local":
            return (
                Offer(endpoint.name, "already downloaded") if weights.find(endpoint.model) else None
            )
        if is_self_hosted(endpoint) and not (provider.default_model or provider.models):
            model = best_of(await listed(endpoint, _GLANCE_SECONDS), endpoint.model)
            return Offer(f"{name}:{model}", f"running at {endpoint.address}") if model else None
        why = f"{endpoint.key_variable} is set" if endpoint.key else "in your settings"
        return Offer(endpoint.name, why)
    return None
