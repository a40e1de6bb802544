"""From `PROVIDER:MODEL` to an address and a key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from ..core.catalog import CHAT, RESPONSES, SERVICES, Service
from ..core.errors import UsageError
from ..core.settings import ModelSettings, ProviderSettings, Settings

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Endpoint:
    name: str  # PROVIDER:MODEL
    model: str
    provider: ProviderSettings
    url: str
    is_official: bool = False  # the service's own address, where its published facts hold
    key_variable: str | None = None
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    context_window: int | None = None  # if the settings give one
    environment: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def service(self) -> Service:
        return SERVICES[self.provider.type]

    @property
    def described(self) -> ModelSettings:
        """What the settings say of the model, under either spelling of its name."""
        models = self.provider.models
        given = self.name.partition(":")[2]
        return models.get(given) or models.get(self.model) or ModelSettings()

    @property
    def family(self) -> str:
        if self.service.family != RESPONSES:
            return self.service.family
        is_compatible = self.provider.type == "openai" and not self.is_official
        api = self.provider.api or ("chat" if is_compatible else "responses")
        return CHAT if api == "chat" else RESPONSES

    @property
    def address(self) -> str:
        """The host and port, without any password in the URL."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def is_local(self) -> bool:
        return is_local(self.url)


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def find_endpoint(
    settings: Settings, environment: Mapping[str, str], name: str | None = None
) -> Endpoint:
    """Of the settings' model, unless another is named. A bare PROVIDER means its default model."""
    chosen = name if name is not None else (settings.model or _model_from(environment))
    provider_name, colon, model = chosen.strip().partition(":")
    provider = providers_in(settings).get(provider_name)
    if provider is None or (colon and not model):
        names = ", ".join(providers_in(settings))
        raise UsageError(
            f"Give the model as PROVIDER:MODEL, not {chosen!r}. The providers are: {names}."
        )
    service = SERVICES[provider.type]
    model = model or provider.default_model or next(iter(provider.models), service.default_model)
    full_name = f"{provider_name}:{model}"

    from_variable = environment.get(service.url_variable) if provider_name == provider.type else ""
    address = provider.base_url or from_variable or _own_address(provider, environment)
    url = _checked(address, provider.type)
    is_official = _is_at(url, service)
    key_variable, key = _key_for(full_name, provider, environment, is_official=is_official)

    described = provider.models.get(model, ModelSettings())
    given_window = settings.context_window if name is None else None  # it is for the main model
    return Endpoint(
        name=full_name,
        model=f"@{model}" if provider.type == "cloudflare" and model.startswith("cf/") else model,
        provider=provider,
        url=url,
        is_official=is_official,
        key_variable=key_variable,
        key=key,
        headers=_headers(provider_name, provider, environment),
        context_window=given_window or described.context_window,
        environment=environment,
    )


def providers_in(settings: Settings) -> dict[str, ProviderSettings]:
    """Each type by its own name, and those of the settings."""
    return {name: ProviderSettings(type=name) for name in SERVICES} | settings.providers


def key_variables(settings: Settings) -> set[str]:
    """The names of all variables that may hold a key."""
    names = {name for service in SERVICES.values() for name in service.key_variables}
    for provider in settings.providers.values():
        names |= {provider.api_key_env or "", *_VARIABLE.findall(str(provider.headers))}
    names |= {settings.voice.api_key_env or "", settings.telemetry.token_env or ""}
    if settings.telemetry.protocol == "langfuse":
        names.add("LANGFUSE_SECRET_KEY")
    for agent in settings.agents.values():
        names |= {agent.bearer_env or "", agent.api_key_env or ""}
    return names - {""}


def _model_from(environment: Mapping[str, str]) -> str:
    if model := environment.get("OPENAI_MODEL"):
        return f"openai:{model}"
    raise UsageError("No model is set. Run `piton setup`, or pass --model PROVIDER:MODEL.")


def _key_for(
    name: str, provider: ProviderSettings, environment: Mapping[str, str], *, is_official: bool
) -> tuple[str | None, str | None]:
    """The variable that holds the key, or that should; and the key."""
    service = SERVICES[provider.type]
    # The service's usual key goes only to the service, or to where its usual variable points.
    usual = service.key_variables if is_official or not provider.base_url else ()
    variables = (provider.api_key_env,) if provider.api_key_env else usual
    variable = next(filter(environment.get, variables), variables[0] if variables else None)
    key = environment.get(variable or "", "").strip() or None
    if key is None and (provider.api_key_env or (is_official and service.needs_key)):
        raise UsageError(f"{name} needs a key. Set {variable}, or run `piton setup`.")
    if key and not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that no key has. Copy the key again.")
    return variable, key


def _own_address(provider: ProviderSettings, environment: Mapping[str, str]) -> str:
    url = SERVICES[provider.type].url
    if "{account_id}" in url:
        if not (account := provider.account_id or environment.get("CLOUDFLARE_ACCOUNT_ID")):
            raise UsageError("Cloudflare needs your account's id. Set CLOUDFLARE_ACCOUNT_ID.")
        return url.format(account_id=quote(account.strip(), safe=""))
    if "{region}" in url:
        from .aws import region_of

        return url.format(region=region_of(provider, environment))
    return url


def _is_at(url: str, service: Service) -> bool:
    """Whether it is the service's own address, with any region or account in it."""
    fixed_parts = re.split(r"\{\w+\}", service.url)
    return bool(re.fullmatch(r"[\w%-]+".join(map(re.escape, fixed_parts)), url))


def _headers(
    name: str, provider: ProviderSettings, environment: Mapping[str, str]
) -> dict[str, str]:
    given = provider.headers
    if provider.type == "openrouter":
        app = {"HTTP-Referer": provider.referer, "X-OpenRouter-Title": provider.title}
        given = {header: value for header, value in app.items() if value} | given
    headers: dict[str, str] = {}
    for header, value in given.items():
        if missing := [v for v in _VARIABLE.findall(value) if v not in environment]:
            raise UsageError(f"The header {header} of {name} needs {missing[0]}. Set it.")
        value = _VARIABLE.sub(lambda match: environment[match[1]], value).strip()
        if not (_HEADER_NAME.fullmatch(header) and value.isascii() and value.isprintable()):
            raise UsageError(f"The header {header!r} of {name} must be one line of ASCII.")
        headers[header.lower()] = value
    return headers


def _checked(url: str, provider_type: str) -> str:
    url = url.strip().rstrip("/")
    try:
        if provider_type == "ollama" and "://" not in url:  # OLLAMA_HOST is often a bare host
            bare = urlsplit(f"//{url}")
            url = f"http://{url}" if bare.hostname else f"http://127.0.0.1{url}"
            if not bare.port:
                url += ":11434"
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    url = re.sub(r"[^/]*@", "", url)  # it may have a password
    raise UsageError(f"The provider's address {url!r} is not of the form http://HOST:PORT/PATH.")
