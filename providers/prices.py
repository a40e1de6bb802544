"""What a reply cost. An unknown price stays unknown."""

from dataclasses import replace

from ..core.messages import Usage
from ..core.settings import Price
from .endpoints import Endpoint


def priced(usage: Usage, endpoint: Endpoint) -> Usage:
    return replace(
        usage,
        cost=_at_price(usage, endpoint.price) if endpoint.price else _published(usage, endpoint),
    )


def _at_price(usage: Usage, price: Price) -> float:
    cached = price.input if price.cached is None else price.cached
    fresh = usage.input_tokens - usage.cached_tokens
    return (
        fresh * price.input + usage.cached_tokens * cached + usage.output_tokens * price.output
    ) / 1e6


def _published(usage: Usage, endpoint: Endpoint) -> float | None:
    """Only at the service's own address: anyone's server may use the same name for a model."""
    if endpoint.url != endpoint.service.url or endpoint.is_local:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        return float(
            genai_prices.calc_price(
                tokens, endpoint.model, provider_api_url=endpoint.url
            ).total_price
        )
    except (LookupError, ValueError):
        return None
