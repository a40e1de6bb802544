"""From a registered address to a client of the SDK's, and from its failures to plain words."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
from a2a.client import (
    A2ACardResolver,
    A2AClientError,
    AgentCardResolutionError,
    Client,
    ClientConfig,
    ClientFactory,
)
from a2a.extensions.common import HTTP_EXTENSION_HEADER
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol
from a2a.utils.errors import A2AError

from ...core.errors import PitonError, ToolError, UsageError
from ...core.settings import RemoteAgent
from ...core.text import one_line
from .extensions import is_understood
from .http import client_for

_BINDINGS: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON]
_USUAL_KEY_HEADER = "X-API-Key"


@dataclass(frozen=True)
class Connection:
    card: AgentCard
    client: Client


@asynccontextmanager
async def connected(
    agent: RemoteAgent, environment: Mapping[str, str], seconds: float
) -> AsyncIterator[Connection]:
    """`seconds` is for its card. Whatever the agent does wrong in the block is a `ToolError`."""
    token, key = (_credential(name, environment) for name in (agent.bearer_env, agent.api_key_env))
    try:
        async with client_for(agent.url) as http:
            if token:
                http.headers["Authorization"] = f"Bearer {token}"
            first_guess = {agent.api_key_header or _USUAL_KEY_HEADER: key} if key else {}
            card = await _card(http, agent.url, first_guess, seconds)
            if key:
                http.headers[agent.api_key_header or _key_header(card)] = key
            if wanted := [e.uri for e in card.capabilities.extensions if is_understood(e.uri)]:
                http.headers[HTTP_EXTENSION_HEADER] = ",".join(wanted)
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=_BINDINGS)
            yield Connection(card, ClientFactory(config).create(card))
    except (PitonError, BrokenPipeError):  # the second is from our own output
        raise
    except Exception as error:  # the SDK lets many kinds through when an answer is malformed
        raise ToolError(_explained(error)) from None


def _credential(variable: str | None, environment: Mapping[str, str]) -> str:
    value = environment.get(variable or "", "").strip()
    if variable and not value:
        raise UsageError(f"{variable} is not set. Export it, or put it in PITON_HOME/.env.")
    if not (value.isascii() and value.isprintable()):  # httpx's own error would quote it
        raise UsageError(f"{variable} holds characters that a header cannot. Set it again.")
    return value


async def _card(
    http: httpx2.AsyncClient, url: str, headers: dict[str, str], seconds: float
) -> AgentCard:
    resolver = A2ACardResolver(
        http, url, "" if url.endswith(".json") else AGENT_CARD_WELL_KNOWN_PATH
    )
    try:
        async with asyncio.timeout(seconds):
            card = await resolver.get_agent_card(http_kwargs={"headers": headers})
    except TimeoutError:
        raise ToolError(f"No card came in {seconds:g} s. Check that it runs.", "timeout") from None
    if not any(each.protocol_binding in _BINDINGS for each in card.supported_interfaces):
        raise ToolError("Its card offers neither JSON-RPC nor HTTP+JSON. Check the address.")
    _keep_at(httpx2.URL(url), card)
    return card


def _keep_at(registered: httpx2.URL, card: AgentCard) -> None:
    """A card chooses the path, and never the origin. Many name 0.0.0.0 or a container's host."""
    for interface in card.supported_interfaces:
        if interface.protocol_binding in _BINDINGS:
            path = registered.join(interface.url).raw_path
            interface.url = str(registered.copy_with(raw_path=path))


def _key_header(card: AgentCard) -> str:
    schemes = (scheme.api_key_security_scheme for scheme in card.security_schemes.values())
    names = [s.name for s in schemes if s.location == "header" and re.fullmatch(r"[\w-]+", s.name)]
    return min(names, default=_USUAL_KEY_HEADER)


def _explained(error: Exception) -> str:
    detail = one_line(str(error), 300).rstrip(".")
    match error.__cause__ or error:
        case httpx2.HTTPStatusError(response=httpx2.Response(status_code=401 | 403 as status)):
            return f"It refused access (HTTP {status}). Check its bearer_env or api_key_env."
        case httpx2.HTTPStatusError(response=answer) if isinstance(error, AgentCardResolutionError):
            where = f"{one_line(str(answer.url), 200)} (HTTP {answer.status_code})"
            return f"There is no card at {where}. Give its base address, or that of its card."
        case httpx2.HTTPStatusError(response=answer) if isinstance(error, A2AClientError):
            where = one_line(str(answer.url), 200)
            return f"It answered HTTP {answer.status_code} at {where}. Check its server."
        case httpx2.ConnectError() | httpx2.ConnectTimeout() as cause:
            return f"Cannot connect: {str(cause) or 'no answer'}. Check that it runs."
        case httpx2.TransportError():
            return "The connection broke. Check what it has done before you ask again."
        case _ if isinstance(error, A2AError) and not isinstance(error, A2AClientError):
            return f"It answered with an error: {detail}."
        case _:
            return f"Its answer is not valid A2A: {detail}. Check the address."
