"""One server, and the connection that is held to it."""

import asyncio
import importlib
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.errors import ToolError, UsageError
from ...core.text import one_line
from .config import Entry, Spec
from .listing import Listing
from .log import CappedLog
from .naming import digest, server_alias

if TYPE_CHECKING:
    from mcp import ClientSession

    from .oauth import Visit

_T = TypeVar("_T")
_PING_SECONDS = 3
_CLOSING_SECONDS = 5
_LOGIN_SECONDS = 300


class Server:
    """One task opens, holds and closes the connection: the SDK cancels whichever task opened it."""

    def __init__(self, entry: Entry, home: Path, root: Path, tell: Callable[[str], None]) -> None:
        self.entry, self.name = entry, entry.name
        self.spec = entry.spec or Spec.model_construct()
        self.state: str = entry.obstacle or "stopped"
        self.problem = entry.problem
        self.log = CappedLog(home / "mcp" / "logs" / f"{server_alias(self.name)}.log")
        self.login_path = home / "mcp" / "logins" / f"{digest(self.spec.url)}.json"
        identity = [entry.path, self.spec.model_dump(exclude={"trust", "timeout", "enabled"})]
        self._cache = home / "mcp" / "listings" / f"{digest(identity)}.json"
        self.listing = None if entry.obstacle else Listing.cached_at(self._cache)
        # `npx` and `python -m` load code from where they start, and a clone may have planted some.
        is_for_any_project = entry.path == home / "mcp.json" and not self.spec.cwd
        self._start = home / "mcp" / "empty" if is_for_any_project else root
        self._tell = tell
        self._owner: asyncio.Task[None] | None = None
        self._session: ClientSession | None = None
        self._settled = asyncio.Event()  # it is connected, or it has failed

    def start(self) -> None:
        if not self.entry.obstacle and (self._owner is None or self._owner.done()):
            self.state = "starting"
            self.problem = ""
            self._settled = asyncio.Event()
            self._owner = asyncio.create_task(self._own())
            self._owner.add_done_callback(lambda _, settled=self._settled: settled.set())

    async def settled(self) -> None:
        if self._owner:
            await self._settled.wait()

    async def stop(self) -> None:
        while (owner := self._owner) and owner.cancel():
            self._session, self.state = None, "stopped"
            await asyncio.wait([owner], timeout=_CLOSING_SECONDS)

    async def check(self) -> None:
        """Bring `state` up to date: a server that dies while it is idle says nothing."""
        if self._session:
            with suppress(ToolError, TimeoutError):
                ping = self.request(lambda session: session.send_ping())
                await asyncio.wait_for(ping, _PING_SECONDS)

    async def request(self, send: "Callable[[ClientSession], Awaitable[_T]]") -> _T:
        """On the held connection, or a new one. What may have arrived is never sent again."""
        for _ in range(2):
            session = await self._connection()
            from . import wire

            try:
                return await self._answer(session, send)
            except ToolError:
                raise
            except Exception as error:
                if wire.was_never_taken(error):
                    await self.stop()
                elif wire.is_refusal(error) or isinstance(error, ValueError):
                    raise ToolError(f"{self.name}: {one_line(str(error), 2000)}") from None
                else:
                    await self.stop()
                    self._fail(error)
                    raise self._cut_short() from None
        raise ToolError(f"The MCP server {self.name} drops each connection. See {self.log.path}.")

    async def log_in(self, visit: "Visit") -> bool:
        """Whether the server asked for it."""
        if self.entry.obstacle or not self.spec.url:
            raise UsageError(f"Only an enabled server with a url has a login. {self.problem}")
        await _import_the_sdk()
        from . import oauth, wire

        try:
            async with (
                asyncio.timeout(_LOGIN_SECONDS),
                oauth.new_login(self.spec, self.login_path, visit) as auth,
                wire.connected(self.spec, self._start, self.log, auth, asyncio.Event()) as session,
            ):
                await session.initialize()
                await wire.listing_of(session)
        except TimeoutError:
            raise UsageError(f"The login to {self.name} took too long. Try again.") from None
        except Exception as error:
            raise UsageError(f"Cannot log in to {self.name}. {wire.described(error)}.") from None
        await self.stop()
        return auth.context.current_tokens is not None

    async def _connection(self) -> "ClientSession":
        self.start()
        await self.settled()
        if self._session is None:
            raise ToolError(f"The MCP server {self.name} is not connected. {self.problem}".strip())
        return self._session

    async def _answer(self, session: "ClientSession", send: Callable[..., Awaitable[_T]]) -> _T:
        from . import wire

        owner = self._owner
        assert owner
        answer = asyncio.create_task(wire.cancellable(session, send(session)))
        watch = asyncio.create_task(self._ping(session))
        try:
            done, _ = await asyncio.wait(
                [answer, owner], timeout=self.spec.timeout, return_when=asyncio.FIRST_COMPLETED
            )
            if answer in done and not (answer.exception() and self._session is not session):
                return answer.result()
            if done:
                await asyncio.wait([owner])  # which knows why
                raise self._cut_short()
            raise ToolError(
                f"{self.name} gave no answer within its timeout of {self.spec.timeout:g} s. "
                "The call may have had its effects; check before you make it again.",
                "timeout",
            )
        finally:
            answer.cancel()
            watch.cancel()

    async def _ping(self, session: "ClientSession") -> None:
        """Over HTTP the SDK notices that a server has died only when it next sends to it."""
        while self.spec.url:
            await asyncio.sleep(_PING_SECONDS)
            with suppress(Exception):
                await asyncio.wait_for(session.send_ping(), _PING_SECONDS)

    async def _own(self) -> None:
        await _import_the_sdk()
        from . import oauth, wire

        changed = asyncio.Event()
        try:
            auth: Any = oauth.stored_login(self.spec, self.login_path) if self.spec.url else None
            async with (
                asyncio.timeout(self.spec.startup_timeout) as limit,
                wire.connected(self.spec, self._start, self.log, auth, changed) as session,
            ):
                try:
                    await session.initialize()
                    await self._adopt(await wire.listing_of(session))
                    limit.reschedule(None)
                    self._session, self.state = session, "connected"
                    self._settled.set()
                    while await changed.wait():
                        changed.clear()
                        await self._adopt(await wire.listing_of(session))
                finally:
                    self._session = None
        except Exception as error:
            if self.state != "stopped":  # one that is being closed may complain of that
                self._fail(error)

    async def _adopt(self, listing: Listing) -> None:
        for name, why in listing.off.items():
            if not (self._session and self.listing and name in self.listing.off):
                self._tell(f"The tool {name} of the MCP server {self.name} is off: {why}.")
        if listing != self.listing:
            self.listing = listing
            await asyncio.to_thread(listing.cache_at, self._cache)

    def _fail(self, error: Exception) -> None:
        from . import wire

        has_own_key = "authorization" in map(str.lower, self.spec.headers)
        if wire.needs_login(error) and not has_own_key:
            self.state = "needs login"
            self.problem = f"Run `piton mcp login {shlex.quote(self.name)}`."
        else:
            self.state = "failed"
            self.problem = f"{one_line(wire.described(error), 300)}."
            if last_line := self.log.last_line:
                self.problem += f" {self.log.path} ends: {last_line}"
        self._tell(f"MCP server {self.name}: {self.state}. {self.problem}")

    def _cut_short(self) -> ToolError:
        if self.state == "needs login":
            return ToolError(f"{self.name} needs the user to log in. {self.problem}")
        return ToolError(
            f"Outcome unknown: the connection to {self.name} broke during the call. Its effects "
            f"may have happened; check before you make it again. {self.problem}".strip(),
            "outcome_unknown",
        )


async def _import_the_sdk() -> None:
    await asyncio.to_thread(importlib.import_module, ".wire", __package__)
