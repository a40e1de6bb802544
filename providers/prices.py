"""What a reply cost. An unknown price stays unknown."""

from typing import TYPE_CHECKING

from ..core.messages import Usage
from ..core.settings import Price
from .endpoints import Endpoint
from .pieces import Tokens

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_NO_TOKENS = Tokens()


def usage_of(tokens: Tokens, endpoint: Endpoint) -> Usage:
    return Usage(tokens.input, tokens.cache_read, tokens.output, cost_of(tokens, endpoint))


def has_price(endpoint: Endpoint) -> bool:
    return cost_of(_NO_TOKENS, endpoint) is not None


def cost_of(tokens: Tokens, endpoint: Endpoint) -> float | None:
    if price := endpoint.described.price:
        return _at_price(tokens, price)
    if endpoint.provider.type == "local":
        return 0
    if tokens.cost is not None:
        return tokens.cost
    entry = catalogued(endpoint, tokens)
    return float(entry.total_price) if entry else None


def catalogued(endpoint: Endpoint, tokens: Tokens = _NO_TOKENS) -> "PriceCalculation | None":
    """Only at the service's own address: anyone's server may use the same name for a model."""
    if not endpoint.is_official or endpoint.is_local:
        return None
    import genai_prices

    try:
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            output_tokens=tokens.output,
        )
        return genai_prices.calc_price(usage, endpoint.model, provider_api_url=endpoint.url)
    except (LookupError, ValueError):
        return None


def _at_price(tokens: Tokens, price: Price) -> float:
    fresh = tokens.input - tokens.cache_read - tokens.cache_write
    return (
        fresh * price.input
        + tokens.cache_read * (price.input if price.cached is None else price.cached)
        + tokens.cache_write * (price.input if price.cache_write is None else price.cache_write)
        + tokens.output * price.output
    ) / 1e6
