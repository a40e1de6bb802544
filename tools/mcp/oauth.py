"""Logging in to a server. The SDK runs the flow; this keeps the tokens and takes the redirect."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from httpx import URL
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthMetadata,
    OAuthToken,
    ProtectedResourceMetadata,
)
from pydantic import AnyUrl, BaseModel, ValidationError

from ...core.errors import UsageError
from ...core.home import read_if_present
from ...core.rewriting import rewrite
from .config import OAuthClient, Spec

Visit = Callable[[str], Awaitable[None]]  # takes the user to an address
_PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can go back to Piton now."


class LoginNeeded(Exception):
    pass


class _Login(BaseModel):
    tokens: OAuthToken | None = None
    expires_at: float | None = None
    client: OAuthClientInformationFull | None = None
    authority: OAuthMetadata | None = None
    resource: ProtectedResourceMetadata | None = None
    scopes: list[str] = []  # that the server has since asked for

    @classmethod
    def at(cls, path: Path) -> "_Login":
        try:
            return cls.model_validate_json(read_if_present(path))
        except ValidationError:
            return cls()

    def save(self, path: Path) -> None:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        rewrite(path, lambda _: json.dumps(self.model_dump(mode="json")), is_private=True)


class _Provider(OAuthClientProvider):
    """Its own storage, since a refresh in a later run needs more than the SDK would store."""

    def __init__(self, spec: Spec, path: Path, login: _Login, redirect: str) -> None:
        metadata = OAuthClientMetadata(client_name="Piton", redirect_uris=[AnyUrl(redirect)])
        document = spec.oauth.client_metadata_url if spec.oauth else None
        super().__init__(spec.url, metadata, self, client_metadata_url=document)
        self._path, self._login = path, login
        self.context.token_expiry_time = login.expires_at
        self.context.oauth_metadata = login.authority
        self.context.protected_resource_metadata = login.resource

    async def get_tokens(self) -> OAuthToken | None:
        return self._login.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        login, context = self._login, self.context
        if login.tokens and not tokens.refresh_token:  # a refresh need not send it again
            tokens.refresh_token = login.tokens.refresh_token
        login.tokens, login.expires_at = tokens, context.token_expiry_time
        login.authority = context.oauth_metadata
        login.resource = context.protected_resource_metadata
        login.save(self._path)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self._login.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._login.client = client_info


def stored_login(spec: Spec, path: Path) -> OAuthClientProvider | None:
    """It refreshes tokens, and raises `LoginNeeded` where the user would have to act."""
    if not (login := _Login.at(path)).tokens:
        return None

    async def refuse(address: str) -> None:
        latest = _Login.at(path)
        latest.scopes = _scopes(address, latest.scopes)
        latest.save(path)
        raise LoginNeeded

    provider = _Provider(spec, path, login, "http://127.0.0.1/callback")
    provider.context.redirect_handler = refuse
    provider.context.callback_handler = asyncio.Future  # required, and never reached
    return provider


@asynccontextmanager
async def new_login(spec: Spec, path: Path, visit: Visit) -> AsyncIterator[OAuthClientProvider]:
    """The old tokens stay until there are new ones."""
    client = spec.oauth or OAuthClient.model_validate({})
    redirects = asyncio.Queue[URL]()
    login = _Login(scopes=_Login.at(path).scopes)

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        words = (await reader.read(65_536)).decode("ascii", "ignore").split()
        if words[1:] and words[1].startswith("/callback?"):
            redirects.put_nowait(URL(words[1]))
        writer.write(_PAGE)
        writer.close()

    async def send_user(address: str) -> None:
        scopes = " ".join(_scopes(address, login.scopes))
        await visit(str(URL(address).copy_set_param("scope", scopes)) if scopes else address)

    async def code_and_state() -> tuple[str, str | None]:
        answer = (await redirects.get()).params
        if "error" in answer:
            raise UsageError(f"The login was refused: {answer['error']}.")
        return answer.get("code", ""), answer.get("state")

    listener = await asyncio.start_server(receive, "127.0.0.1", client.callback_port)
    try:
        redirect = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback"
        login.client = _registered(client, redirect)
        provider = _Provider(spec, path, login, redirect)
        provider.context.redirect_handler = send_user
        provider.context.callback_handler = code_and_state
        yield provider
    finally:
        listener.close()


def _registered(client: OAuthClient, redirect: str) -> OAuthClientInformationFull | None:
    if not client.client_id:
        return None
    return OAuthClientInformationFull(
        client_id=client.client_id,
        client_secret=client.client_secret,
        redirect_uris=[AnyUrl(redirect)],
        token_endpoint_auth_method="client_secret_basic" if client.client_secret else "none",
    )


def _scopes(address: str, others: list[str]) -> list[str]:
    return [*dict.fromkeys([*URL(address).params.get("scope", "").split(), *others])]
