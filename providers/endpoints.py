"""From `PROVIDER:MODEL` to an address and a key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..core.errors import UsageError
from ..core.settings import ModelSettings, Price, ProviderSettings, ProviderType, Settings


@dataclass(frozen=True)
class Service:
    family: str  # module:class, imported only when chosen
    url: str
    url_variable: str
    key_variable: str
    needs_key: bool  # at its default address


SERVICES: dict[ProviderType, Service] = {
    "openai": Service(
        family="chat_completions:ChatCompletionsModel",
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        needs_key=True,
    ),
    "ollama": Service(
        family="ollama:OllamaModel",
        url="http://127.0.0.1:11434",
        url_variable="OLLAMA_HOST",
        key_variable="OLLAMA_API_KEY",
        needs_key=False,
    ),
}


_OTHER_MODEL_KEYS = {
    *("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "XAI_API_KEY"),
    *("AWS_BEARER_TOKEN_BEDROCK",),
}


@dataclass(frozen=True)
class Endpoint:
    name: str  # PROVIDER:MODEL
    model: str
    service: Service
    url: str
    key_variable: str | None
    key: str | None = field(repr=False)
    context_window: int | None  # if the settings give one
    price: Price | None = None

    @property
    def address(self) -> str:
        """The host and port, without any password in the URL."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def find_endpoint(settings: Settings, environment: Mapping[str, str]) -> Endpoint:
    name = settings.model or _model_from(environment)
    provider_name, _, model = name.partition(":")
    provider = _provider(provider_name, settings)
    if provider is None or not model:
        names = ", ".join(dict.fromkeys([*SERVICES, *settings.providers]))
        raise UsageError(
            f"Give the model as PROVIDER:MODEL, not {name!r}. The providers are: {names}."
        )
    service = SERVICES[provider.type]
    url, key_variable = provider.base_url, provider.api_key_env
    if url is None:
        url = environment.get(service.url_variable) if provider_name == provider.type else None
        # The service's usual key goes only where its usual variables point.
        key_variable = key_variable or service.key_variable
    key = environment.get(key_variable or "", "").strip() or None
    if key is None and (provider.api_key_env or (url is None and service.needs_key)):
        raise UsageError(f"{name} needs a key. Set {key_variable}, here or in Piton's own .env.")
    if key and not (key.isascii() and key.isprintable()):
        raise UsageError(f"{key_variable} holds characters that no key has. Copy the key again.")
    known = provider.models.get(model, ModelSettings())
    window = settings.context_window or known.context_window
    url = _checked(url or service.url, provider.type)
    return Endpoint(name, model, service, url, key_variable, key, window, known.price)


def key_variables(settings: Settings) -> set[str]:
    """The names of all variables that may hold a provider's key."""
    configured = {provider.api_key_env for provider in settings.providers.values()}
    usual = {service.key_variable for service in SERVICES.values()}
    return usual | _OTHER_MODEL_KEYS | set(filter(None, configured))


def _model_from(environment: Mapping[str, str]) -> str:
    if model := environment.get("OPENAI_MODEL"):
        return f"openai:{model}"
    raise UsageError(
        "No model is set. Pass --model ollama:NAME or --model openai:NAME, or set PITON_MODEL."
    )


def _provider(name: str, settings: Settings) -> ProviderSettings | None:
    if name in settings.providers:
        return settings.providers[name]
    return ProviderSettings(type=name) if name in SERVICES else None


def _checked(url: str, provider_type: ProviderType) -> str:
    url = url.strip().rstrip("/")
    try:
        if provider_type == "ollama" and "://" not in url:  # OLLAMA_HOST is often a bare host
            bare = urlsplit(f"//{url}")
            url = f"http://{'' if bare.hostname else '127.0.0.1'}{url}"
            url += "" if bare.port else ":11434"
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise UsageError(f"The provider's address {url!r} is not of the form http://HOST:PORT/PATH.")
