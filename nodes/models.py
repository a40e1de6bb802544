"""The model of a session, and those that stand in for it when it fails."""

from collections.abc import Mapping

from ..context.budget import Budget
from ..core.errors import ProviderError, UsageError
from ..core.settings import SMALLEST_WINDOW, Settings
from ..providers.endpoints import Endpoint, find_endpoint
from ..providers.facts import ASSUMED_WINDOW
from ..providers.model import Model, connect
from ..providers.prices import has_price


class Models:
    """Call `settle` before use."""

    def __init__(self, given: Model | None, parents: "Models | None") -> None:
        """`given` takes the place of those that the settings name."""
        self._given = given
        self._endpoints: list[Endpoint] = []
        self._connected: list[Model] = parents._connected if parents else []
        self._position = 0

    @property
    def chosen(self) -> Endpoint:
        return self._endpoints[0]

    @property
    def current(self) -> Model:
        return self._given or self._model_at(self._endpoints[self._position])

    async def settle(self, settings: Settings, environment: Mapping[str, str]) -> None:
        endpoints = [self._given.endpoint] if self._given else self._named(settings, environment)
        _check_prices(endpoints, settings)
        if endpoints == self._endpoints:
            return
        dropped = [e for e in self._endpoints if e not in endpoints and e.provider.type == "local"]
        self._endpoints, self._position = endpoints, 0
        _ = self.current  # so that one which cannot be used is refused now
        for model in [m for m in self._connected if m.endpoint in dropped]:  # to free its memory
            self._connected.remove(model)
            await model.close()

    async def budget(self, max_tokens: int | None) -> Budget:
        facts = await self.current.facts()
        window = facts.window or ASSUMED_WINDOW
        window = min(window, self.current.refused.window or window)
        return Budget.of(window, max_tokens, facts.longest_reply)

    def learn_of_overflow(self, tokens: int, quoted: int | None, budget: Budget) -> None:
        """A prompt of this size was refused, perhaps only together with its reply."""
        refused = self.current.refused
        if quoted and quoted < budget.window:
            window = quoted
        elif refused.window is None:
            window = min(tokens + budget.reply, budget.window) * 9 // 10
        else:
            window = max(min(tokens, budget.window * 8 // 10), budget.window // 2)
        refused.window = max(window, SMALLEST_WINDOW)

    def fall_back(self, error: ProviderError) -> bool:
        """False if there is no other model to try, or another would not help."""
        if not (self._position or error.kind in ("rate_limit", "overload", "network", "credit")):
            return False
        self._position = (self._position + 1) % len(self._endpoints)
        return self._position > 0

    def start_afresh(self) -> None:
        """For a new run. A refusal of an image may have been a passing fault."""
        self._position = 0
        for model in self._connected:
            model.refused.images.clear()
            model.unseen_images.clear()

    async def close(self) -> None:
        for model in self._connected:
            await model.close()

    def _named(self, settings: Settings, environment: Mapping[str, str]) -> list[Endpoint]:
        """The chosen one, then its fallbacks."""
        endpoints = [find_endpoint(settings, environment)]
        for name in settings.fallback_models:
            try:
                fallback = find_endpoint(settings, environment, name)
                if fallback.provider.type == "local":
                    self._model_at(fallback)  # its file must be there before it is needed
            except UsageError as error:
                raise UsageError(f"fallback_models: {error}") from None
            if fallback.name != endpoints[0].name:
                endpoints.append(fallback)
        return endpoints

    def _model_at(self, endpoint: Endpoint) -> Model:
        model = next((m for m in self._connected if m.endpoint == endpoint), None)
        if model is None:
            model = connect(endpoint)
            self._connected.append(model)
        return model


def _check_prices(endpoints: list[Endpoint], settings: Settings) -> None:
    has_breakpoint = any(spec.startswith("cost:") for spec in settings.breakpoints)
    if not (settings.max_cost or has_breakpoint):
        return
    for endpoint in endpoints:
        if not has_price(endpoint):
            what = "A limit on cost" if settings.max_cost else "A cost breakpoint"
            raise UsageError(f"{what} needs the price of {endpoint.name}. Give it in the settings.")
