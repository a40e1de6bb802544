"""Anthropic's Messages."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote

import httpx2

from ..core.data import Json
from ..core.messages import Call, Image, Prompt, Reply, Result, Said, Sendable
from .claude import thinking_fields, turns, worth_caching
from .facts import EFFORTS, Facts, count_in, known_efforts
from .history import in_order
from .http import HttpModel
from .pieces import CallPart, Piece, Tokens, finish_of

_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicModel(HttpModel):
    highest_temperature = 1

    async def authorise(self, request: httpx2.Request) -> None:
        request.headers.setdefault("anthropic-version", "2023-06-01")
        if self.endpoint.key:
            request.headers.setdefault("x-api-key", self.endpoint.key)

    async def look_up(self) -> Facts:
        return _facts_in(await self.get(f"/v1/models/{quote(self.endpoint.model, safe='')}"))

    async def read_listing(self) -> dict[str, Facts]:
        return {m["id"]: _facts_in(m) for m in (await self.get("/v1/models?limit=1000"))["data"]}

    async def request_body(self, prompt: Prompt) -> Json:
        messages = turns(prompt.messages, _blocks)
        for content in worth_caching(messages):
            content[-1] = content[-1] | _CACHED
        tools = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in prompt.tools
        ]
        return {
            "model": self.endpoint.model,
            "max_tokens": prompt.max_tokens,
            "system": [{"type": "text", "text": prompt.system, **_CACHED}],
            "messages": messages,
            "stream": True,
            **({"tools": tools} if tools else {}),
            **thinking_fields(prompt, await self.facts()),
        }

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        reader = _Reader()
        async with aclosing(self.events("/v1/messages", body)) as events:
            async for event in events:
                yield reader.piece_of(event)


class _Reader:
    def __init__(self) -> None:
        self._usage: Json = {}
        self._thinking: dict[int, Json] = {}

    def piece_of(self, event: Json) -> Piece:
        index = event.get("index", 0)
        match event["type"], event.get("content_block") or event.get("delta"):
            case "message_start", _:
                return Piece(tokens=self._counted(event["message"].get("usage")))
            case "message_delta", dict(delta):
                finish = finish_of(delta.get("stop_reason"))
                return Piece(tokens=self._counted(event.get("usage")), finish=finish)
            case _, {"type": "tool_use", "id": call_id, "name": name, **rest}:
                whole = json.dumps(rest["input"]) if rest.get("input") else None
                return Piece(calls=[CallPart(index, call_id, name, whole)])
            case _, {"type": "input_json_delta", "partial_json": part}:
                return Piece(calls=[CallPart(index, arguments=part)])
            case _, {"type": "text" | "text_delta", "text": text}:
                return Piece(text=text)
            case _, {"type": "thinking" | "redacted_thinking"} as block:
                self._thinking[index] = dict(block)
                return Piece(thought=block.get("thinking", ""))
            case _, {"type": "thinking_delta", "thinking": thought}:
                self._thinking[index]["thinking"] += thought
                return Piece(thought=thought)
            case _, {"type": "signature_delta", "signature": signature}:
                self._thinking[index]["signature"] = signature
            case "content_block_stop", _ if index in self._thinking:
                return Piece(reasoning=[self._thinking.pop(index)])
            case _:
                pass
        return Piece()

    def _counted(self, usage: Json | None) -> Tokens:
        self._usage |= {name: count for name, count in (usage or {}).items() if count}
        fresh, output, read, written = (
            self._usage.get(f"{name}_tokens", 0)
            for name in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        return Tokens(fresh + read + written, output, read, written)


def _facts_in(model: Json) -> Facts:
    sizes = Facts(count_in(model.get("max_input_tokens")), count_in(model.get("max_tokens")))
    can = model.get("capabilities")
    if not isinstance(can, dict):
        return sizes

    def supports(*path: str) -> bool:
        found: Json = can
        for name in path:
            found = found.get(name) or {}
        return bool(found.get("supported"))

    is_adaptive = supports("thinking", "types", "adaptive")
    on_budget = supports("thinking", "types", "enabled") and not is_adaptive
    if is_adaptive:
        efforts = known_efforts([effort for effort in EFFORTS if supports("effort", effort)])
    else:
        efforts = EFFORTS if on_budget else ()
    vision = supports("image_input")
    return sizes.over(Facts(vision=vision, efforts=efforts, thinks_on_budget=on_budget))


def _blocks(message: Sendable) -> list[Json]:
    match message:
        case Said():
            return _content(message.text, message.images)
        case Result():
            content = _content(message.text, message.images) if message.images else message.text
            block = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
            return [block | {"is_error": True} if message.failure else block]
        case Reply():
            return list(map(_block, in_order(message)))


def _block(part: str | Call | Json) -> Json:
    match part:
        case str():
            return {"type": "text", "text": part}
        case Call():
            arguments = json.loads(part.arguments)
            return {"type": "tool_use", "id": part.id, "name": part.tool, "input": arguments}
        case _:
            return part


def _content(text: str, images: tuple[Image, ...]) -> list[Json]:
    sources = ({"type": "base64", "media_type": i.media_type, "data": i.data} for i in images)
    return [{"type": "text", "text": text}, *({"type": "image", "source": s} for s in sources)]
