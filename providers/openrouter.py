"""OpenRouter: chat completions, with routing and the upstream's signed reasoning."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ..core.data import Json
from ..core.messages import Prompt, Reply
from .chat_completions import ChatCompletionsModel
from .facts import Facts, count_in
from .pieces import Piece
from .plain_chat import plain_reply

_GROWING_FIELD = {"reasoning.text": "text", "reasoning.summary": "summary"}


class OpenRouterModel(ChatCompletionsModel):
    streams_calls = False  # it depends on the upstream

    def facts_in(self, listed: Json) -> Facts:
        takes = listed.get("supported_parameters")
        inputs = (listed.get("architecture") or {}).get("input_modalities")
        return Facts(
            window=count_in(listed.get("context_length")),
            longest_reply=count_in((listed.get("top_provider") or {}).get("max_completion_tokens")),
            vision="image" in inputs if inputs else None,
            tools="tools" in takes if takes else None,
            efforts=() if takes and "reasoning" not in takes else None,
        )

    def own_fields(self, prompt: Prompt) -> Json:
        provider, model = self.endpoint.provider, self.endpoint.model
        routing = {"order", "allow_fallbacks", "require_parameters"}
        fields = {
            "provider": provider.model_dump(include=routing, exclude_none=True),
            "models": provider.fallback_models and [model, *provider.fallback_models],
            "reasoning": prompt.effort and {"effort": prompt.effort},
            "cache_control": "claude" in model and {"type": "ephemeral"},
            "debug": self.is_debugged and {"echo_upstream_body": True},
        }
        return {name: value for name, value in fields.items() if value}

    def reply_as(self, reply: Reply) -> Json:
        wire = plain_reply(reply)
        if reply.reasoning:
            wire.pop("reasoning", None)
            wire["reasoning_details"] = [each.item for each in reply.reasoning]
            return wire
        if "claude" in self.endpoint.model:  # it would be passed on as thinking with no signature
            wire.pop("reasoning", None)
            return wire
        return super().reply_as(reply)

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        details: list[Json] = []
        async with aclosing(super().stream(body, session)) as pieces:
            async for piece in pieces:
                for fragment in piece.reasoning:
                    _join(details, fragment)
                piece.reasoning = []
                yield piece
        yield Piece(reasoning=details)

    def piece_of(self, chunk: Json, delta: Json, choice: Json) -> Piece:
        piece = super().piece_of(chunk, delta, choice)
        piece.reasoning = delta.get("reasoning_details") or []
        piece.remark = chunk.get("debug")
        if piece.tokens and isinstance(cost := chunk["usage"].get("cost"), int | float):
            piece.tokens = piece.tokens._replace(cost=cost)
        return piece


def _join(details: list[Json], fragment: Json) -> None:
    """A signature covers a whole block, which streams as fragments of one type. Their `index` is
    often 0 throughout."""
    last = details[-1] if details else {}
    growing = _GROWING_FIELD.get(fragment.get("type", ""))
    is_same = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
    if not (growing and is_same) or last.get("signature"):
        details.append(dict(fragment))
        return
    text = (last.get(growing) or "") + (fragment.get(growing) or "")
    last |= {key: value for key, value in fragment.items() if value} | {growing: text}
