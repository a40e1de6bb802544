"""OpenAI's Responses, which xAI speaks too. Nothing is stored on the server."""

import json
import runpy
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from importlib.util import find_spec
from pathlib import Path

from ..core.data import Json
from ..core.messages import Call, Image, Prompt, Reply, Result, Said, Sendable
from .facts import Facts, profiled_facts
from .failures import refused
from .history import in_order
from .http import HttpModel
from .pieces import CallPart, Piece, Tokens, finish_of


class ResponsesModel(HttpModel):
    async def look_up(self) -> Facts:
        """The listings have no sizes."""
        is_openai = self.endpoint.provider.type == "openai"
        return profiled_facts(_openai_profiles().get(self.endpoint.model, {}) if is_openai else {})

    async def request_body(self, prompt: Prompt) -> Json:
        efforts = (await self.facts()).efforts
        reasoning = {"effort": prompt.effort, "summary": "auto" if efforts else None}
        optional = {
            "tools": [{"type": "function", **tool, "strict": False} for tool in prompt.tools],
            "reasoning": {name: value for name, value in reasoning.items() if value},
            "include": efforts != () and ["reasoning.encrypted_content"],
            "prompt_cache_key": prompt.session,
        }
        return {
            "model": self.endpoint.model,
            "instructions": prompt.system,
            "input": [item for message in prompt.messages for item in _items(message)],
            "max_output_tokens": max(prompt.max_tokens, 16),  # the least that OpenAI takes
            "store": False,
            "stream": True,
        } | {name: value for name, value in optional.items() if value}

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        async with aclosing(self.events("/responses", body)) as events:
            async for event in events:
                match event["type"].removeprefix("response."):
                    case "output_text.delta" | "refusal.delta":
                        yield Piece(text=event["delta"])
                    case "reasoning_summary_text.delta" | "reasoning_text.delta":
                        yield Piece(thought=event["delta"])
                    case "reasoning_summary_part.done":
                        yield Piece(thought="\n\n")
                    case "output_item.added" if phase := event["item"].get("phase"):
                        yield Piece(reasoning=[{"phase": phase}])
                    case "output_item.done":
                        yield _finished(event["item"])
                    case "completed" | "incomplete":
                        yield _ending(event["response"])
                    case "failed":
                        raise refused(self.endpoint, None, json.dumps(event["response"]["error"]))
                    case "error":
                        raise refused(self.endpoint, None, json.dumps(event))
                    case _:
                        yield Piece()  # a sign of life


def _finished(item: Json) -> Piece:
    if item["type"] == "function_call":  # whole here, so its deltas need not be joined
        return Piece(calls=[CallPart(None, item["call_id"], item["name"], item["arguments"])])
    if item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
        return Piece(reasoning=[{k: v for k, v in item.items() if v is not None and k != "status"}])
    return Piece()


def _ending(response: Json) -> Piece:
    usage = response.get("usage") or {}
    reason = response.get("incomplete_details") or {}
    cache = usage.get("input_tokens_details") or {}
    tokens = Tokens(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        cache.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
    )
    if finish_of(reason.get("reason")) == "filtered":
        return Piece(tokens=tokens, finish="filtered")
    is_cut = response.get("status") == "incomplete"
    return Piece(tokens=tokens, finish="length" if is_cut else "stop")


def _items(message: Sendable) -> Iterator[Json]:
    match message:
        case Said():
            yield {
                "type": "message",
                "role": "user",
                "content": _parts(message.text, message.images),
            }
        case Result():
            output = _parts(message.text, message.images) if message.images else message.text
            yield {"type": "function_call_output", "call_id": message.call_id, "output": output}
        case Reply():
            phase: Json = {}  # says whether the text that follows is commentary or the answer
            for part in in_order(message):
                if isinstance(part, dict) and "phase" in part:
                    phase = part
                else:
                    yield _item(part) | (phase if isinstance(part, str) else {})


def _item(part: str | Call | Json) -> Json:
    match part:
        case str():
            content = [{"type": "output_text", "text": part}]
            return {"type": "message", "role": "assistant", "content": content}
        case Call():
            named = {"call_id": part.id, "name": part.tool, "arguments": part.arguments}
            return {"type": "function_call", **named}
        case _:
            return part


def _parts(text: str, images: tuple[Image, ...]) -> list[Json]:
    pictures = [{"type": "input_image", "image_url": i.url, "detail": "auto"} for i in images]
    return [{"type": "input_text", "text": text}, *pictures]


def _openai_profiles() -> dict[str, Json]:
    """LangChain's data, without the 0.4 s that importing its package takes."""
    spec = find_spec("langchain_openai")
    assert spec and spec.origin
    return runpy.run_path(str(Path(spec.origin).parent / "data" / "_profiles.py"))["_PROFILES"]
