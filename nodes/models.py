"""The model of a session, and those that stand in for it when it fails."""

from ..core.configuration import Configuration
from ..core.errors import UsageError
from ..providers.endpoints import Endpoint, find_endpoint
from ..providers.model import Model, connect
from ..providers.prices import has_price


class Models:
    """Call `settle` before use."""

    def __init__(self, configuration: Configuration, given: Model | None) -> None:
        """`given` takes the place of those that the settings name."""
        self._configuration, self._given = configuration, given
        self._endpoints: list[Endpoint] = []
        self._connected: list[Model] = []
        self._position = 0

    @property
    def chosen(self) -> Endpoint:
        return self._endpoints[0]

    @property
    def current(self) -> Model:
        return self._given or self._model_at(self._endpoints[self._position])

    async def settle(self) -> None:
        settings, environment = self._configuration.settings, self._configuration.environment
        endpoints = [self._given.endpoint if self._given else find_endpoint(settings, environment)]
        for name in [] if self._given else settings.fallback_models:
            try:
                fallback = find_endpoint(settings, environment, name)
                if fallback.provider.type == "local":
                    self._model_at(fallback)  # its file must be there before it is needed
            except UsageError as error:
                raise UsageError(f"fallback_models: {error}") from None
            endpoints += [fallback] * (fallback.name != endpoints[0].name)
        self._check_prices(endpoints)
        if endpoints != self._endpoints:
            self._endpoints, self._position = endpoints, 0
            _ = self.current  # so that one which cannot be used is refused now
            for model in [m for m in self._connected if m.endpoint not in endpoints]:
                self._connected.remove(model)
                await model.close()

    def fall_back(self) -> bool:
        """False if there is no other model to try."""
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

    def _model_at(self, endpoint: Endpoint) -> Model:
        model = next((m for m in self._connected if m.endpoint == endpoint), None)
        if model is None:
            self._connected.append(model := connect(endpoint))
        return model

    def _check_prices(self, endpoints: list[Endpoint]) -> None:
        settings = self._configuration.settings
        has_breakpoint = any(spec.startswith("cost:") for spec in settings.breakpoints)
        for endpoint in endpoints if settings.max_cost or has_breakpoint else []:
            if not has_price(endpoint):
                what = "A limit on cost" if settings.max_cost else "A cost breakpoint"
                raise UsageError(
                    f"{what} needs the price of {endpoint.name}. Give it in the settings."
                )
