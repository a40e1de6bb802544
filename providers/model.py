"""What a provider family implements. The rest of Piton knows no more of a model than this."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from importlib import import_module

from ..core.data import Json
from ..core.errors import UsageError
from ..core.messages import Image, Prompt
from .endpoints import Endpoint
from .facts import Facts, published_facts
from .pieces import Piece


@dataclass
class Refusals:
    """What the server has turned down, and is not sent again."""

    window: int | None = None  # anything larger
    images: set[str] = field(default_factory=set)  # by their data
    reasoning: set[str] = field(default_factory=set)  # by `Reply.prefix`


class Model(ABC):
    streams_calls = True  # if not, the stream is silent for as long as a call is being written
    highest_temperature = 2
    temperature_in: str | None = None  # the part of the body that has it, if not the top

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.refused = Refusals()
        self.unseen_images: set[Image] = set()  # the user has been told of these
        self.is_debugged = False
        self._facts: Facts | None = None

    async def facts(self) -> Facts:
        """From the settings, then the server, then published data."""
        if self._facts is None:
            given = Facts(self.endpoint.context_window, vision=self.endpoint.described.vision)
            facts = given.over(await self.find_facts())
            self._facts = facts if facts.window else facts.over(published_facts(self.endpoint))
        return self._facts

    async def find_facts(self) -> Facts:
        return Facts()

    async def listed(self) -> dict[str, Facts]:
        """The models that the server offers now."""
        return {}

    @abstractmethod
    async def request_body(self, prompt: Prompt) -> Json:
        """The prompt in the server's own format."""

    @abstractmethod
    def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        """Send it once. A refusal or a broken connection is raised as a `ProviderError`."""

    @abstractmethod
    async def close(self) -> None: ...


def connect(endpoint: Endpoint) -> Model:
    module, _, name = endpoint.family.partition(":")
    family = getattr(import_module(f".{module}", __package__), name)
    try:
        return family(endpoint)
    except (OSError, ValueError, ImportError) as error:
        advice = "Check the proxy and SSL_CERT variables."
        raise UsageError(
            f"Cannot set up a connection to {endpoint.address}: {error}. {advice}"
        ) from None
