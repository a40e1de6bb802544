"""What a model can do. Each fact is None until some source gives it."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, get_args

from ..core.choices import Effort
from .endpoints import Endpoint
from .prices import catalogued

ASSUMED_WINDOW = 128_000  # too high a guess is mended by the server's overflow error
EFFORTS: tuple[Effort, ...] = get_args(Effort)


@dataclass(frozen=True)
class Facts:
    window: int | None = None
    longest_reply: int | None = None
    vision: bool | None = None
    tools: bool | None = None
    efforts: tuple[Effort, ...] | None = None  # empty for a model that does not reason
    takes_temperature: bool | None = None
    thinks_on_budget: bool | None = None  # an older Claude, which takes no level

    def over(self, weaker: "Facts") -> "Facts":
        pairs = zip(astuple(self), astuple(weaker), strict=True)
        return Facts(*(theirs if ours is None else ours for ours, theirs in pairs))

    def nearest_effort(self, wanted: Effort | None) -> Effort | None:
        if wanted is None or self.efforts is None:
            return wanted
        level = EFFORTS.index(wanted)
        return min(self.efforts, key=lambda each: abs(EFFORTS.index(each) - level), default=None)


def profiled_facts(profile: Mapping[str, Any]) -> Facts:
    """From one of LangChain's model profiles."""
    levels = profile.get("reasoning_effort_levels")
    efforts = levels and known_efforts(levels)
    return Facts(
        window=profile.get("max_input_tokens"),
        longest_reply=profile.get("max_output_tokens"),
        vision=profile.get("image_inputs"),
        tools=profile.get("tool_calling"),
        takes_temperature=profile.get("temperature") and not profile.get("reasoning_output"),
        efforts=() if profile.get("reasoning_output") is False else efforts,
    )


def known_efforts(levels: Any) -> tuple[Effort, ...]:
    return tuple(effort for effort in EFFORTS if effort in levels)


def published_facts(endpoint: Endpoint) -> Facts:
    entry = catalogued(endpoint)
    return Facts(entry.model.context_window if entry else None)


def count_in(value: object) -> int | None:
    """A size from a listing, which may be text, zero or nonsense."""
    text = str(value)
    return int(text) if text.isdecimal() and int(text) > 0 else None
