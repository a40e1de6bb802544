"""An HTTP client that reaches one origin only, and takes only so much from it."""

from collections.abc import AsyncIterator
from functools import cache

import httpx2

from ...core import VERSION
from ...core.errors import ToolError
from ...core.text import one_line
from ...workspace.web.address import Address

LARGEST_ANSWER = 50_000_000  # bytes on the wire, where each streamed word has its own envelope
_CONNECTING_SECONDS = 10
_tls = cache(httpx2.create_ssl_context)  # 18 ms, and `discover` makes a client for each port


def client_for(url: str) -> httpx2.AsyncClient:
    async def stay(request: httpx2.Request) -> None:
        # httpx would drop `Authorization` on the way, but neither an API key nor the prompt.
        if request.url.origin != httpx2.URL(url).origin:
            raise ToolError(
                f"It redirects to {one_line(str(request.url), 200)}, where nothing was sent. "
                "If you trust that address, register it instead."
            )

    return httpx2.AsyncClient(
        # Given a transport, it goes through no proxy.
        transport=httpx2.AsyncHTTPTransport(_tls()) if Address.parse(url).is_private else None,
        verify=_tls(),
        headers={"User-Agent": f"Piton/{VERSION}", "Accept-Encoding": "identity"},
        timeout=httpx2.Timeout(None, connect=_CONNECTING_SECONDS),
        follow_redirects=True,
        event_hooks={"request": [stay], "response": [_limit]},
    )


async def _limit(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity") != "identity":  # it could be any size
        raise ToolError("It sent a compressed answer, though asked not to. Check its server.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Limited(response.stream)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            size += len(piece)
            if size > LARGEST_ANSWER:
                raise ToolError(f"Its answer is over {LARGEST_ANSWER:,} bytes. Ask for less.")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
