"""A reply as it streams in, in the same form for every provider."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..core.data import Json

Finish = Literal["stop", "length", "overflow", "filtered", "error"]
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "content_filtered", "refusal"), "filtered"),
    "guardrail_intervened": "filtered",
    "model_context_window_exceeded": "overflow",
    "error": "error",
}


class CallPart(NamedTuple):
    position: int | None  # which call of the reply it belongs to
    id: str | None = None
    name: str | None = None
    arguments: str | None = None


class Tokens(NamedTuple):
    input: int = 0  # those read from and written to the cache included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None  # if the server says


@dataclass(slots=True)
class Piece:
    text: str = ""
    thought: str = ""
    thought_field: str = ""
    calls: list[CallPart] = field(default_factory=list)
    reasoning: list[Json] = field(default_factory=list)  # whole items, to be sent back
    tokens: Tokens | None = None  # the total so far
    finish: Finish | None = None
    remark: Json | None = None  # from the server, for `debug_llm` alone


def finish_of(reason: str | None) -> Finish | None:
    return _FINISHES.get(reason.lower().partition(":")[0], "stop") if reason else None
