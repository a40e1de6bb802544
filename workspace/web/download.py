"""One request, to an IP address that the caller has checked. It follows no redirect."""

import asyncio
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core import VERSION
from ...core.errors import ToolError
from .address import Address

if TYPE_CHECKING:
    import httpx2

LARGEST_BODY = 10_000_000
_CONNECTING_SECONDS = 8  # so that there is time left to try the next IP address
_HEADERS = {
    "User-Agent": f"Piton/{VERSION}",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
}


@dataclass(frozen=True)
class Download:
    address: Address
    status: int
    media_type: str = ""
    charset: str | None = None
    body: bytes = b""
    location: str | None = None  # of a redirect


async def resolved(address: Address) -> list[Address]:
    """The same address at each IP address of its host."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(
            address.host, address.port, type=socket.SOCK_STREAM
        )
    except socket.gaierror as error:
        raise ToolError(f"Cannot find {address.host}: {error.strerror}. Check the name.") from None
    return list(dict.fromkeys(address.at(str(ip)) for *_, (ip, *_) in found))


async def download(address: Address, routes: list[Address]) -> Download:
    """By the first route that connects. A second look-up could give another answer."""
    import httpx2

    problem = ""
    for route in routes:
        try:
            return await _download_by(route, address)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            problem = str(error) or "no answer"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ToolError(f"Fetching {address} failed: {error!r}. Try another source.") from None
    raise ToolError(f"Cannot connect to {address.endpoint}: {problem}. Check the address.")


async def body_of(response: "httpx2.Response") -> bytes:
    body = bytearray()
    async for piece in response.aiter_bytes():  # decompressed, a bounded piece at a time
        body += piece
        if len(body) > LARGEST_BODY:
            raise ToolError(
                f"The answer is over {LARGEST_BODY:,} bytes. If you need it, download it with bash."
            )
    return bytes(body)


async def _download_by(route: Address, address: Address) -> Download:
    import httpx2

    direct = httpx2.AsyncHTTPTransport() if route.is_private else None  # else by the user's proxy
    timeout = httpx2.Timeout(None, connect=_CONNECTING_SECONDS)
    async with (
        httpx2.AsyncClient(transport=direct, timeout=timeout) as client,
        client.stream(
            "GET",
            str(route),
            headers=_HEADERS | {"Host": address.authority},
            extensions={"sni_hostname": address.host},  # the certificate must be for this name
        ) as response,
    ):
        if response.has_redirect_location:
            return Download(address, response.status_code, location=response.headers["location"])
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        body = await body_of(response)
        return Download(address, response.status_code, media_type, response.charset_encoding, body)
