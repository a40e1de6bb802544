"""Every setting, with its default."""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from .breakpoints import checked_breakpoint
from .choices import Mode, Sandbox
from .rules import tidied

ProviderType = Literal["openai", "ollama"]
SMALLEST_WINDOW = 2048


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Price(_Section):
    """In dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None


class ModelSettings(_Section):
    price: Price | None = None
    label: str = ""
    description: str = ""
    context_window: int | None = Field(default=None, ge=SMALLEST_WINDOW)


class ProviderSettings(_Section):
    type: ProviderType
    base_url: str | None = None
    api_key_env: str | None = None
    models: dict[str, ModelSettings] = {}


class Permissions(_Section):
    allow: list[Annotated[str, AfterValidator(tidied)]] = []
    deny: list[Annotated[str, AfterValidator(tidied)]] = []


class JailSettings(_Section):
    network: bool = False
    read: list[str] = []  # more paths that commands may see
    image: str | None = None  # for Docker, in place of Piton's own


class Settings(_Section):
    model: str | None = None
    mode: Mode = "default"
    mode_after_plan: Literal["default", "auto-edit", "auto", "yolo"] = "default"
    sandbox: Sandbox | None = None
    jail: JailSettings = Field(default_factory=JailSettings)
    permissions: Permissions = Field(default_factory=Permissions)
    add_dirs: list[str] = []
    max_steps: PositiveInt = 200
    max_tokens: PositiveInt | None = None
    context_window: int | None = Field(default=None, ge=SMALLEST_WINDOW)
    stall_timeout: PositiveFloat = 90
    disabled_tools: list[str] = []
    breakpoints: list[Annotated[str, AfterValidator(checked_breakpoint)]] = []
    debug_llm: bool = False
    database_url: str | None = Field(default=None, repr=False)
    providers: dict[str, ProviderSettings] = {}
