"""What a provider family implements. The rest of Piton knows no more of a model than this."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from importlib import import_module

from langchain_core.messages import AIMessageChunk

from ..core.errors import UsageError
from ..core.messages import Json, Prompt
from .endpoints import Endpoint


class Model(ABC):
    streams_calls = True  # if not, the stream is silent for as long as a call is being written

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._window = endpoint.context_window

    async def window(self) -> int:
        """How many tokens a request and its reply may hold together."""
        self._window = self._window or await self.find_window()
        return self._window

    @abstractmethod
    async def find_window(self) -> int:
        """Called once, and only if the settings give none."""

    @abstractmethod
    async def request_body(self, prompt: Prompt) -> Json:
        """The prompt in the server's own format."""

    @abstractmethod
    def stream(self, body: Json) -> AsyncGenerator[AIMessageChunk]:
        """Send it once. Every failure is raised as a `ProviderError`.

        A chunk carries reasoning in `additional_kwargs`, under one of `assembly.THOUGHT_FIELDS`,
        and the last one a `finish_reason` in `response_metadata`.
        """

    @abstractmethod
    async def close(self) -> None: ...


def connect(endpoint: Endpoint) -> Model:
    module, _, name = endpoint.service.family.partition(":")
    family = getattr(import_module(f".{module}", __package__), name)
    try:
        return family(endpoint)
    except (OSError, ValueError, ImportError) as error:
        advice = "Check the proxy and SSL_CERT variables."
        raise UsageError(
            f"Cannot set up a connection to {endpoint.address}: {error}. {advice}"
        ) from None
