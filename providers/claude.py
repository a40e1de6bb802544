"""What Claude asks for, whether Anthropic or Bedrock serves it."""

from collections.abc import Callable, Iterable

from ..core.data import Json
from ..core.messages import Prompt, Reply, Sendable
from .facts import Facts

_SMALLEST_BUDGET = 1024
_SHARE_OF_REPLY = {"minimal": 0, "low": 0.125, "medium": 0.25, "high": 0.5}


def thinking_fields(prompt: Prompt, facts: Facts) -> Json:
    if facts.thinks_on_budget:
        if prompt.effort in (None, "none") or prompt.max_tokens <= _SMALLEST_BUDGET:
            return {}
        budget = int(prompt.max_tokens * _SHARE_OF_REPLY.get(prompt.effort, 0.75))
        return {"thinking": {"type": "enabled", "budget_tokens": max(budget, _SMALLEST_BUDGET)}}
    if prompt.effort == "none" or not (prompt.effort or facts.efforts):
        return {}
    effort = "low" if prompt.effort == "minimal" else prompt.effort
    level = {"output_config": {"effort": effort}} if effort else {}
    return {"thinking": {"type": "adaptive", "display": "summarized"}, **level}


def turns(messages: Iterable[Sendable], blocks_of: Callable[[Sendable], list[Json]]) -> list[Json]:
    """The two sides take turns, so results and what the user says next make one message."""
    wire: list[Json] = []
    for message in messages:
        role = "assistant" if isinstance(message, Reply) else "user"
        if not wire or wire[-1]["role"] != role:
            wire.append({"role": role, "content": []})
        wire[-1]["content"] += blocks_of(message)
    return wire


def worth_caching(turns: list[Json]) -> list[list[Json]]:
    """What ends this request, and the last one: a cache is sought only 20 blocks back."""
    return [turn["content"] for turn in turns[-3:] if turn["role"] == "user"]
