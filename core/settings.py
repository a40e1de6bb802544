"""Every setting, with its default."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from .breakpoints import checked_breakpoint
from .catalog import SERVICES
from .choices import Effort, Mode, Sandbox, Theme, Workflow
from .rules import tidied

SMALLEST_WINDOW = 2048


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Price(_Section):
    """In dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelSettings(_Section):
    price: Price | None = None
    label: str = ""
    description: str = ""
    context_window: int | None = Field(default=None, ge=SMALLEST_WINDOW)
    vision: bool | None = None
    parameters: dict[str, JsonValue] = {}  # laid over the provider's


def _known_type(name: str) -> str:
    if name not in SERVICES:
        raise ValueError(f"give one of {', '.join(SERVICES)}")
    return name


def _web_address(text: str) -> str:
    if not re.fullmatch(r"(?i)https?://[^\s/?#]+\S*", text.strip()):
        raise ValueError("give an address that begins with http:// or https://")
    return text.strip()


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"\w{0,64}", name, re.ASCII) or re.search(r"[a-z].*[A-Z]", name):
        raise ValueError("give the name of a variable, such as MY_KEY, and not the key itself")
    return name


VariableName = Annotated[str, AfterValidator(_variable_name)]
Address = Annotated[str, AfterValidator(_web_address)]


class ProviderSettings(_Section):
    type: Annotated[str, AfterValidator(_known_type)]
    base_url: str | None = None
    api_key_env: VariableName | None = None
    api: Literal["chat", "responses"] | None = None  # for the types openai and xai
    headers: dict[str, str] = {}  # a value may hold ${VARIABLE}
    parameters: dict[str, JsonValue] = {}  # laid over the body of each request
    default_model: str | None = None
    models: dict[str, ModelSettings] = {}
    # Bedrock
    region: str | None = None
    profile: str | None = None
    # Cloudflare
    account_id: str | None = None
    # OpenRouter
    order: list[str] | None = None
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    fallback_models: list[str] = []
    referer: str | None = None
    title: str = "Piton"


class Permissions(_Section):
    allow: list[Annotated[str, AfterValidator(tidied)]] = []
    deny: list[Annotated[str, AfterValidator(tidied)]] = []


class JailSettings(_Section):
    network: bool = False
    read: list[str] = []  # more paths that commands may see
    image: str | None = None  # for Docker, in place of Piton's own


HookEvent = Literal["session_start", "before_tool", "after_tool", "turn_end"]


class Hook(_Section):
    event: HookEvent
    command: str = Field(min_length=1)
    tools: list[str] = ["*"]
    timeout: PositiveFloat = 30


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None


def _glob(text: str) -> str:
    if not text.strip() or text.startswith("!"):
        raise ValueError("list the files, folders or globs that may change, such as src/**")
    return text


class Check(_Section):
    command: str = Field(min_length=1)
    name: str = ""
    timeout: PositiveFloat = 300
    expect: Annotated[str, AfterValidator(_pattern)] | None = None
    paths: list[str] = []  # if given, it runs only when one of them has changed
    parallel: bool = True

    @property
    def title(self) -> str:
        return self.name or self.command


def _plainly_named(agents: dict[str, Any]) -> dict[str, Any]:
    for name in agents:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
            raise ValueError(f"in place of {name!r}, give up to 64 small letters, digits, - and _")
    return agents


def _bare_address(url: str) -> str:
    if re.search(r"://[^/]*@|[?#]", url):
        raise ValueError("give it with no user name or query; a key goes in a variable")
    _ = urlsplit(url).port  # raises if it is out of range
    return url


class RemoteAgent(_Section):
    """One that speaks A2A."""

    url: Annotated[Address, AfterValidator(_bare_address)]
    description: str = ""  # for the model
    bearer_env: VariableName | None = None
    api_key_env: VariableName | None = None
    api_key_header: str | None = Field(default=None, pattern=r"^[\w-]+$")
    timeout: PositiveFloat = 300  # of silence


class Telemetry(_Section):
    enabled: bool = False
    endpoint: Address | None = None
    protocol: Literal["http", "grpc", "langfuse"] = "http"
    token_env: VariableName | None = None
    log_prompts: bool = False

    @model_validator(mode="after")
    def _has_somewhere_to_go(self) -> Self:
        if self.enabled and not self.endpoint:
            raise ValueError("give an endpoint; there is no default")
        return self


class Voice(_Section):
    url: Address | None = None  # of a Whisper-compatible server
    model: str = "whisper-1"
    api_key_env: VariableName | None = None
    language: str | None = None
    max_seconds: int = Field(default=120, ge=1, le=600)  # 600 make 19 MB, and OpenAI takes 25
    timeout: PositiveFloat = 60


class Settings(_Section):
    model: str | None = None
    fallback_models: list[str] = []
    effort: Effort | None = None
    mode: Mode = "default"
    mode_after_plan: Literal["default", "auto-edit", "auto", "yolo"] = "default"
    sandbox: Sandbox | None = None
    jail: JailSettings = Field(default_factory=JailSettings)
    permissions: Permissions = Field(default_factory=Permissions)
    add_dirs: list[str] = []
    max_steps: PositiveInt = 200
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    context_window: int | None = Field(default=None, ge=SMALLEST_WINDOW)
    masking: bool = True
    extract_memories: bool = False
    stall_timeout: PositiveFloat = 90
    retries: NonNegativeInt = 4
    disabled_tools: list[str] = []
    breakpoints: list[Annotated[str, AfterValidator(checked_breakpoint)]] = []
    workflow: Workflow = "react"
    max_agents: PositiveInt = 4
    max_depth: NonNegativeInt = 2
    agent_timeout: PositiveFloat = 1800
    scope: list[Annotated[str, AfterValidator(_glob)]] = []
    acceptance: str = ""
    verify: list[Check] = []
    verify_rounds: NonNegativeInt = 3
    hooks: list[Hook] = []
    claude_plugins: bool = False
    searxng_url: str | None = None
    agents: Annotated[dict[str, RemoteAgent], AfterValidator(_plainly_named)] = {}
    telemetry: Telemetry = Field(default_factory=Telemetry)
    voice: Voice = Field(default_factory=Voice)
    theme: Theme = "catppuccin"
    debug_llm: bool = False
    database_url: str | None = Field(default=None, repr=False)
    providers: dict[str, ProviderSettings] = {}

    @field_validator("providers", mode="before")
    @classmethod
    def _typed_by_name(cls, providers: Any) -> Any:
        """`[providers.bedrock]` need not repeat its type."""
        if not isinstance(providers, dict):
            return providers
        return {
            name: {"type": name} | table if name in SERVICES and isinstance(table, dict) else table
            for name, table in providers.items()
        }
