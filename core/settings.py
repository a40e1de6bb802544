"""Every setting, with its default."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from .choices import Mode

ProviderType = Literal["openai", "ollama"]
SMALLEST_WINDOW = 2048


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ModelSettings(_Section):
    label: str = ""
    description: str = ""
    context_window: int | None = Field(default=None, ge=SMALLEST_WINDOW)


class ProviderSettings(_Section):
    type: ProviderType
    base_url: str | None = None
    api_key_env: str | None = None
    models: dict[str, ModelSettings] = {}


class Settings(_Section):
    model: str | None = None
    mode: Mode = "default"
    max_steps: PositiveInt = 200
    max_tokens: PositiveInt | None = None
    context_window: int | None = Field(default=None, ge=SMALLEST_WINDOW)
    stall_timeout: PositiveFloat = 90
    disabled_tools: list[str] = []
    debug_llm: bool = False
    providers: dict[str, ProviderSettings] = {}
