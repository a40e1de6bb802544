"""Speaking the protocol. Importing this takes a third of a second, so it is done on a thread."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx
from langchain_mcp_adapters.sessions import create_session
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types

from ...core import VERSION
from ...core.data import Json
from .config import Spec
from .listing import Listing
from .log import CappedLog
from .oauth import LoginNeeded

_MOST_PAGES = 100
_SESSION_UNKNOWN = 32600  # the SDK's code for a 404

# Failures are reported as notices and results. Its tracebacks would land on the user's screen.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False


@asynccontextmanager
async def connected(
    spec: Spec, start: Path, log: CappedLog, auth: httpx.Auth | None, changed: asyncio.Event
) -> AsyncIterator[ClientSession]:
    """Enter and leave in one task. `changed` is set when the server has other tools or prompts."""

    async def on_message(message: object) -> None:
        kinds = types.ToolListChangedNotification | types.PromptListChangedNotification
        if isinstance(message, types.ServerNotification) and isinstance(message.root, kinds):
            changed.set()

    options: Json = {
        "message_handler": on_message,
        "client_info": types.Implementation(name="piton", version=VERSION),
    }
    if spec.url:
        connection: Any = {
            "transport": "sse" if spec.type == "sse" else "streamable_http",
            "url": spec.url,
            "headers": spec.headers,
            "auth": auth,
            "sse_read_timeout": max(spec.timeout + 5, 300),
            "session_kwargs": options,
        }
        async with create_session(connection) as session:
            yield session
        return
    start.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Not through the adapter, which would give the server Piton's own stderr.
    program = StdioServerParameters(
        command=os.path.expanduser(spec.command),
        args=spec.args,
        env=spec.env,
        cwd=start / os.path.expanduser(spec.cwd),
        encoding_error_handler="replace",
    )
    with log.pipe() as stderr:
        async with stdio_client(program, stderr) as ends, ClientSession(*ends, **options) as opened:
            yield opened


async def listing_of(session: ClientSession) -> Listing:
    has = session.get_server_capabilities() or types.ServerCapabilities()
    tools = await every(session.list_tools, "tools")  # some have tools, and do not say so
    prompts = await every(session.list_prompts, "prompts") if has.prompts else []
    return await asyncio.to_thread(Listing.of, tools, prompts, has_resources=bool(has.resources))


async def every(list_page: Callable[..., Awaitable[Any]], kind: str) -> list[Json]:
    found, params = [], None
    try:
        for _ in range(_MOST_PAGES):
            page = plain(await list_page(params=params))
            found += page[kind]
            if not page.get("nextCursor"):
                break
            params = types.PaginatedRequestParams(cursor=page["nextCursor"])
    except McpError as error:
        if error.error.code != types.METHOD_NOT_FOUND:
            raise
    return found


async def call_tool(session: ClientSession, name: str, arguments: Json) -> Json:
    """Not `session.call_tool`, which compiles the result's schema anew for every call, and
    raises on a mismatch though the call has had its effect."""
    request = types.CallToolRequest(
        params=types.CallToolRequestParams(name=name, arguments=arguments)
    )
    return plain(await session.send_request(types.ClientRequest(request), types.CallToolResult))


async def cancellable(session: ClientSession, request: Awaitable[Any]) -> Any:
    """The SDK does not tell a server that nobody waits any more."""
    params = types.CancelledNotificationParams(requestId=session._request_id)
    try:
        return await request
    except asyncio.CancelledError:
        with suppress(Exception):
            notice = types.ClientNotification(types.CancelledNotification(params=params))
            await asyncio.wait_for(session.send_notification(notice), 0.2)
        raise


def plain(message: Any) -> Json:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)


def was_never_taken(error: BaseException) -> bool:
    """The connection had gone before the request, so to send it again repeats nothing."""
    if isinstance(error, McpError):
        return (error.error.code, error.error.message) == (_SESSION_UNKNOWN, "Session terminated")
    return isinstance(error, anyio.ClosedResourceError)


def is_refusal(error: BaseException) -> bool:
    """The server's own answer."""
    return isinstance(error, McpError) and not _is_hang_up(error)


def needs_login(error: BaseException) -> bool:
    error = _innermost(error)
    is_unauthorised = isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401
    return is_unauthorised or isinstance(error, LoginNeeded)


def described(error: BaseException) -> str:
    """Without the address, which may hold a key."""
    error = _innermost(error)
    match error:
        case httpx.HTTPStatusError(response=response):
            return f"It answered HTTP {response.status_code} {response.reason_phrase}"
        case httpx.LocalProtocolError():
            return "A header holds a character that HTTP does not allow"
        case httpx.TransportError():
            return f"It cannot be reached: {str(error) or type(error).__name__}"
        case TimeoutError():
            return "It did not answer within its startup_timeout"
        case OSError(strerror=str(problem), filename=name) if name:
            return f"{problem}: {name}"
        case McpError() if was_never_taken(error):
            return "It answered HTTP 404 Not Found"
        case _ if _is_hang_up(error):
            return "It closed the connection"
        case _:
            return str(error).rstrip(".") or type(error).__name__


def _is_hang_up(error: BaseException) -> bool:
    if isinstance(error, McpError):  # servers use this code for errors of their own too
        return (error.error.code, str(error)) == (types.CONNECTION_CLOSED, "Connection closed")
    return isinstance(error, anyio.ClosedResourceError | anyio.BrokenResourceError)


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
