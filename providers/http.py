"""JSON over HTTP, for every family but Ollama's.

The vendors' clients read keys and headers from the environment and send them to whatever host they
are given, retry on their own, and walk the whole history for each request.
"""

import asyncio
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from pydantic_core import to_json

from ..core import VERSION
from ..core.data import Json
from ..core.errors import ProviderError
from .endpoints import Endpoint
from .facts import Facts
from .failures import MALFORMED, refused, unreachable
from .model import Model

_LOOKUP_SECONDS = 3  # for facts that a run can do without
_LISTING_SECONDS = 20
_SECONDS_TO_END = 0.2
_LARGEST_EVENT = 32_000_000


class HttpModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        is_here = endpoint.is_local and endpoint.url.startswith("http://")
        self._client = httpx2.AsyncClient(
            headers={"user-agent": f"piton/{VERSION}"},
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(keepalive_expiry=120),  # a command may run between two requests
            # Such an address needs no proxy, and no certificates, which take 20 ms to load.
            trust_env=not is_here,
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_here else True,
        )

    async def find_facts(self) -> Facts:
        with suppress(ProviderError, TimeoutError, *MALFORMED):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await self.look_up()
        return Facts()

    async def look_up(self) -> Facts:
        listed = await self.listed()
        only = next(iter(listed.values())) if len(listed) == 1 else Facts()
        return listed.get(self.endpoint.model, only)

    async def listed(self) -> dict[str, Facts]:
        try:
            async with asyncio.timeout(_LISTING_SECONDS):
                return await self.read_listing()
        except (TimeoutError, *MALFORMED):
            raise unreachable(self.endpoint, "it gave no list of models") from None

    async def read_listing(self) -> dict[str, Facts]:
        return {model["id"]: Facts() for model in (await self.get("/models"))["data"]}

    async def authorise(self, request: httpx2.Request) -> None:
        if self.endpoint.key:
            request.headers.setdefault("authorization", f"Bearer {self.endpoint.key}")

    async def get(self, path: str) -> Any:
        async with self.exchange(path) as response:
            return json.loads(await response.aread())

    async def events(
        self, path: str, body: Json, headers: Mapping[str, str] | None = None
    ) -> AsyncGenerator[Json]:
        async with self.exchange(path, body, headers) as response:
            if "text/event-stream" not in response.headers.get("content-type", ""):
                await response.aread()  # a gateway's error, or some other site's page
                raise refused(self.endpoint, response.status_code, response.text)
            events = aiter(httpx2.EventSource(response, _LARGEST_EVENT))
            async for event in events:
                if event.data.strip() == "[DONE]":
                    with suppress(TimeoutError, httpx2.RequestError):
                        async with asyncio.timeout(_SECONDS_TO_END):
                            await anext(events, None)  # so that the connection can be used again
                    return
                data = json.loads(event.data) if event.data.strip() else None
                if data:
                    if data.get("error") or event.event == "error":
                        raise refused(self.endpoint, None, event.data)
                    yield data

    @asynccontextmanager
    async def exchange(
        self, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """A POST if there is a body. `path` may be a whole URL."""
        base, mark, query = self.endpoint.url.partition("?")
        request = self._client.build_request(
            "GET" if body is None else "POST",
            path if "://" in path else f"{base.rstrip('/')}{path}{mark}{query}",
            content=None if body is None else to_json(body),  # far quicker than the json module
            headers={
                "content-type": "application/json",
                **(headers or {}),
                **self.endpoint.headers,
            },
        )
        await self.authorise(request)
        try:
            response = await self._client.send(request, stream=True)
            try:
                if not response.is_success:
                    await response.aread()
                    raise refused(
                        self.endpoint, response.status_code, response.text, response.headers
                    )
                yield response
            finally:
                await response.aclose()
        except httpx2.RequestError as error:
            raise unreachable(self.endpoint, error) from None

    async def close(self) -> None:
        await self._client.aclose()
