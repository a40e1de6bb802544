"""OpenAI's chat completions, and the many servers that speak it."""

import asyncio
import hashlib
import json
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import cache
from typing import Any

from ..core.messages import Json, Prompt, Reply, Result, Sendable
from .facts import Facts, count_in
from .history import with_results_answered
from .http import HttpModel
from .pieces import CallPart, Piece, Tokens, finish_of
from .plain_chat import plain_messages, plain_reply, plain_tools

_THOUGHT_FIELDS = ("reasoning_content", "reasoning")
_WANTS_REASONING_BACK = re.compile(r"deepseek|kimi", re.IGNORECASE)
_MISTRAL = re.compile(r"(mi[sx]|magis|minis|devs|codes|pix)tral", re.IGNORECASE)
_TIME_TO_SEND = 0.05  # seconds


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
        has_thought = any(field in wire for field in _THOUGHT_FIELDS)
        if reply.calls and not has_thought and _WANTS_REASONING_BACK.search(self.endpoint.model):
            wire["reasoning_content"] = "(not recorded)"
        return wire

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        loading = asyncio.create_task(_load_reader())
        try:
            async with aclosing(
                self.events("/chat/completions", body, self.own_headers(session))
            ) as chunks:
                async for chunk in chunks:
                    if not _reader.cache_info().currsize:
                        await loading
                    choice = (chunk.get("choices") or [{}])[0]
                    yield self.piece_of(chunk, choice.get("delta") or {}, choice)
        finally:
            loading.cancel()

    def piece_of(self, chunk: Json, delta: Json, choice: Json) -> Piece:
        """LangChain reads the text and the usage. It drops reasoning, and misreads the calls of
        servers that stray from OpenAI's shape."""
        piece = Piece(finish=finish_of(choice.get("finish_reason")))
        if delta.get("content") or chunk.get("usage"):
            bare = {"choices": [{"delta": {"content": delta.get("content")}}]}
            message = _reader()(bare | {"usage": chunk.get("usage")})
            piece.text = str(message.text)
            if usage := message.usage_metadata:
                cache = usage.get("input_token_details", {})
                # Gemini counts reasoning in the total alone.
                output = max(usage["output_tokens"], usage["total_tokens"] - usage["input_tokens"])
                piece.tokens = Tokens(
                    usage["input_tokens"],
                    output,
                    cache.get("cache_read", 0),
                    cache.get("cache_creation", 0),
                )
        piece.calls = list(map(_call_part, delta.get("tool_calls") or []))
        for field in _THOUGHT_FIELDS:
            if not piece.thought and isinstance(delta.get(field), str):
                piece.thought, piece.thought_field = delta[field], field
        return piece


async def _load_reader() -> None:
    """It takes 0.4 s to import, which is spent while the model thinks."""
    await asyncio.sleep(_TIME_TO_SEND)
    await asyncio.to_thread(_reader)


@cache
def _reader() -> Callable[[Json], Any]:
    from langchain_core.messages import AIMessageChunk
    from langchain_openai.chat_models.base import BaseChatOpenAI

    convert: Any = BaseChatOpenAI.model_construct()._convert_chunk_to_generation_chunk
    return lambda chunk: convert(chunk, AIMessageChunk, None).message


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
