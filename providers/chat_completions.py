"""OpenAI's chat completions, and the many servers that speak it."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..core.data import Json
from ..core.messages import Prompt, Reply, Result, Sendable
from .facts import Facts, count_in
from .history import with_results_answered
from .http import HttpModel
from .pieces import CallPart, Piece, Tokens, finish_of
from .plain_chat import plain_messages, plain_reply, plain_tools

_THOUGHT_FIELDS = ("reasoning_content", "reasoning")
_WANTS_REASONING_BACK = re.compile(r"deepseek|kimi", re.IGNORECASE)
_MISTRAL = re.compile(r"(mi[sx]|magis|minis|devs|codes|pix)tral", re.IGNORECASE)


class ChatCompletionsModel(HttpModel):
    async def look_up(self) -> Facts:
        return Facts() if self.endpoint.context_window else await super().look_up()

    async def read_listing(self) -> dict[str, Facts]:
        return {model["id"]: self.facts_in(model) for model in (await self.get("/models"))["data"]}

    def facts_in(self, listed: Json) -> Facts:
        """The window as vLLM, gateways and llama.cpp name it."""
        window = listed.get("max_model_len") or listed.get("context_length")
        return Facts(count_in(window or (listed.get("meta") or {}).get("n_ctx")))

    async def request_body(self, prompt: Prompt) -> Json:
        endpoint = self.endpoint
        messages = _for_mistral(prompt.messages) if _MISTRAL.search(endpoint.model) else None
        # OpenAI's reasoning models refuse the old name, and other servers ignore the new one.
        is_openai = endpoint.is_official and endpoint.provider.type == "openai"
        body: Json = {
            "model": endpoint.model,
            "max_completion_tokens" if is_openai else "max_tokens": prompt.max_tokens,
            "messages": plain_messages(prompt.system, messages or prompt.messages, self.reply_as),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if prompt.tools:
            body["tools"] = plain_tools(prompt.tools)
        return body | self.own_fields(prompt)

    def own_fields(self, prompt: Prompt) -> Json:
        return {"reasoning_effort": prompt.effort} if prompt.effort else {}

    def own_headers(self, session: str) -> dict[str, str]:
        return {}

    def reply_as(self, reply: Reply) -> Json:
        wire = plain_reply(reply)
        if self._wants_reasoning_back and reply.calls and wire.keys().isdisjoint(_THOUGHT_FIELDS):
            wire["reasoning_content"] = "(not recorded)"
        return wire

    @cached_property
    def _wants_reasoning_back(self) -> bool:
        return bool(_WANTS_REASONING_BACK.search(self.endpoint.model))

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        events = self.events("/chat/completions", body, self.own_headers(session))
        async with aclosing(events) as chunks:
            async for chunk in chunks:
                choice = (chunk.get("choices") or [{}])[0]
                yield self.piece_of(chunk, choice.get("delta") or {}, choice)

    def piece_of(self, chunk: Json, delta: Json, choice: Json) -> Piece:
        """Not by LangChain's class, which drops reasoning, misreads the calls of servers that stray
        from OpenAI's shape, and takes 0.4 s and 25 MB to import."""
        piece = Piece(
            text=_text_in(delta.get("content")), finish=finish_of(choice.get("finish_reason"))
        )
        piece.tokens = _tokens_in(chunk["usage"]) if chunk.get("usage") else None
        piece.calls = list(map(_call_part, delta.get("tool_calls") or []))
        for field in _THOUGHT_FIELDS:
            if not piece.thought and isinstance(delta.get(field), str):
                piece.thought = delta[field]
                piece.thought_field = field
        return piece


def _text_in(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part.get("type") == "text")


def _tokens_in(usage: Json) -> Tokens:
    sent = usage.get("prompt_tokens") or 0
    cache = usage.get("prompt_tokens_details") or {}
    written = usage.get("completion_tokens") or 0
    total = usage.get("total_tokens") or 0
    return Tokens(
        sent,
        max(written, total - sent),  # Gemini counts reasoning in the total alone
        cache.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
    )


def _call_part(part: Json) -> CallPart:
    function: Json = part.get("function") or {}
    arguments: Any = function.get("arguments")
    if not isinstance(arguments, str | None):
        arguments = json.dumps(arguments)
    return CallPart(part.get("index"), part.get("id"), function.get("name"), arguments)


def _for_mistral(messages: list[Sendable]) -> list[Sendable]:
    """Its models want ids of nine alphanumerics, and refuse a user's message after a result."""

    def shortened(call_id: str) -> str:
        fits = re.fullmatch(r"[a-zA-Z0-9]{9}", call_id)
        return call_id if fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]

    adapted: list[Sendable] = []
    for message in with_results_answered(messages):
        if isinstance(message, Reply):
            calls = tuple(replace(call, id=shortened(call.id)) for call in message.calls)
            message = replace(message, calls=calls)
        elif isinstance(message, Result):
            message = replace(message, call_id=shortened(message.call_id))
        adapted.append(message)
    return adapted
