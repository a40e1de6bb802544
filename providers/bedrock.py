"""Amazon Bedrock's Converse. botocore signs and unframes; its own client cannot be cancelled."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import quote

import httpx2
from botocore.eventstream import EventStreamBuffer, ParserError
from langchain_aws.data._profiles import _PROFILES
from langchain_aws.utils import reasoning_effort_additional_fields

from ..core.data import Json
from ..core.errors import ProviderError
from ..core.messages import Call, Image, Prompt, Reply, Result, Said, Sendable
from .aws import Signer
from .claude import thinking_fields, turns, worth_caching
from .endpoints import Endpoint
from .facts import EFFORTS, Facts, profiled_facts
from .failures import refused, unreachable
from .history import in_order, with_results_answered
from .http import HttpModel
from .pieces import CallPart, Piece, Tokens, finish_of

_CACHE_POINT = {"cachePoint": {"type": "default"}}
_CANNOT_STREAM = re.compile(r"support.* streaming", re.IGNORECASE)
_TAKES_ONE_KIND_OF_BLOCK = re.compile(r"\b(meta|mistral|cohere|ai21|writer)\.")
_CLAUDE_ON_BUDGET = re.compile(r"claude-(3-7|\w+-4-([0-5]\b|20))")
# A history with calls is refused unless some tool is declared.
_NO_TOOL = {"name": "none", "description": "Do not call this.", "parameters": {"type": "object"}}


class BedrockModel(HttpModel):
    highest_temperature = 1
    temperature_in = "inferenceConfig"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._signer = Signer(endpoint.provider, endpoint.environment)
        self._path = f"/model/{quote(endpoint.model, safe='')}"
        self._name = endpoint.model.rpartition("/")[2]  # of an ARN too
        self._profile = _profile_of(self._name)
        self._mixes_blocks = not _TAKES_ONE_KIND_OF_BLOCK.search(self._name)

    async def authorise(self, request: httpx2.Request) -> None:
        if self.endpoint.key:
            return await super().authorise(request)
        signed = (request.method, str(request.url), request.content)
        return request.headers.update(await asyncio.to_thread(self._signer.headers_for, *signed))

    async def look_up(self) -> Facts:
        facts = profiled_facts(self._profile)
        if _CLAUDE_ON_BUDGET.search(self._name):
            return replace(facts, efforts=EFFORTS, thinks_on_budget=True)
        return facts

    async def read_listing(self) -> dict[str, Facts]:
        url = self.endpoint.environment.get("AWS_ENDPOINT_URL_BEDROCK", "").rstrip("/")
        url = url or self.endpoint.url.replace("bedrock-runtime", "bedrock")
        profiles = await self.get(f"{url}/inference-profiles?maxResults=1000")
        models = await self.get(
            f"{url}/foundation-models?byInferenceType=ON_DEMAND&byOutputModality=TEXT"
        )
        names = [profile["inferenceProfileId"] for profile in profiles["inferenceProfileSummaries"]]
        names += [model["modelId"] for model in models["modelSummaries"]]
        return {name: profiled_facts(_profile_of(name)) for name in names}

    async def request_body(self, prompt: Prompt) -> Json:
        history = prompt.messages if self._mixes_blocks else _unmixed(prompt.messages)
        messages = turns(history, _blocks)
        system: list[Json] = [{"text": prompt.system}]
        if "explicit" in self._profile.get("cache", {}) or "claude" in self._name:
            system.append(_CACHE_POINT)
            for content in worth_caching(messages):
                if "claude" in self._name or not any("toolResult" in block for block in content):
                    content.append(_CACHE_POINT)
        body: Json = {
            "system": system,
            "messages": messages,
            "inferenceConfig": {"maxTokens": prompt.max_tokens},
        }
        tools = prompt.tools
        if not tools and any(isinstance(message, Result) for message in prompt.messages):
            tools = [_NO_TOOL]
        if tools:
            body["toolConfig"] = {"tools": list(map(_tool, tools))}
        if reasoning := await self._reasoning_fields(prompt):
            body["additionalModelRequestFields"] = reasoning
        return body

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        reader = _Reader()
        if self.streams_calls:
            try:
                async with aclosing(self._events(body)) as events:
                    async for kind, event in events:
                        yield reader.piece_of(kind, event)
                return
            except ProviderError as error:
                if error.status != 400 or not _CANNOT_STREAM.search(str(error)):
                    raise
            self.streams_calls = False
            yield Piece()  # so that the longer patience applies
        async with self.exchange(f"{self._path}/converse", body) as response:
            for piece in _pieces_of_whole(json.loads(await response.aread())):
                yield piece

    async def _events(self, body: Json) -> AsyncGenerator[tuple[str, Json]]:
        frames = EventStreamBuffer()
        async with self.exchange(f"{self._path}/converse-stream", body) as response:
            try:
                async for data in response.aiter_bytes():
                    frames.add_data(data)
                    for frame in frames:
                        event = json.loads(frame.payload or "{}")
                        if frame.headers.get(":message-type") != "event":
                            said = json.dumps(event | frame.headers)
                            raise refused(self.endpoint, None, said)
                        yield frame.headers[":event-type"], event
            except ParserError as error:
                raise unreachable(self.endpoint, error) from None

    async def _reasoning_fields(self, prompt: Prompt) -> Json:
        if "claude" in self._name:
            return thinking_fields(prompt, await self.facts())
        if prompt.effort is None:
            return {}
        return reasoning_effort_additional_fields(_without_area(self._name), prompt.effort)


class _Reader:
    def __init__(self) -> None:
        self._reasoning: Json = {}

    def piece_of(self, kind: str, event: Json) -> Piece:
        index = event.get("contentBlockIndex")
        match kind, event.get("start") or event.get("delta"):
            case _, {"text": text}:
                return Piece(text=text)
            case _, {"toolUse": use}:
                part = CallPart(index, use.get("toolUseId"), use.get("name"), use.get("input"))
                return Piece(calls=[part])
            case _, {"reasoningContent": more}:
                for name, value in more.items():
                    self._reasoning[name] = self._reasoning.get(name, "") + value
                return Piece(thought=more.get("text", ""))
            case "contentBlockStop", _:
                whole, self._reasoning = self._reasoning, {}
                if "signature" in whole:
                    whole = {"reasoningText": {"text": "", **whole}}
                return Piece(reasoning=_if_signed({"reasoningContent": whole}))
            case _:
                return _ending(event)


def _pieces_of_whole(answer: Json) -> Iterator[Piece]:
    for index, block in enumerate(answer["output"]["message"]["content"]):
        if use := block.get("toolUse"):
            yield Piece(
                calls=[CallPart(index, use["toolUseId"], use["name"], json.dumps(use["input"]))]
            )
        elif reasoning := block.get("reasoningContent"):
            thought = reasoning.get("reasoningText", {}).get("text", "")
            yield Piece(thought=thought, reasoning=_if_signed(block))
        else:
            yield Piece(text=block.get("text", ""))
    yield _ending(answer)


def _if_signed(block: Json) -> list[Json]:
    """Models that do not sign their reasoning refuse it in a request."""
    content = block["reasoningContent"]
    is_signed = "redactedContent" in content or content.get("reasoningText", {}).get("signature")
    return [block] if is_signed else []


def _ending(event: Json) -> Piece:
    piece = Piece(finish=finish_of(event.get("stopReason")))
    if usage := event.get("usage"):
        read = usage.get("cacheReadInputTokens", 0)
        written = usage.get("cacheWriteInputTokens", 0)
        piece.tokens = Tokens(
            usage["inputTokens"] + read + written, usage["outputTokens"], read, written
        )
    return piece


def _unmixed(messages: list[Sendable]) -> list[Sendable]:
    """With no text beside calls or results."""
    return [
        replace(message, text="") if isinstance(message, Reply) and message.calls else message
        for message in with_results_answered(messages)
    ]


def _blocks(message: Sendable) -> list[Json]:
    match message:
        case Said():
            return _content(message.text, message.images)
        case Result():
            content = _content(message.text, message.images)
            return [{"toolResult": {"toolUseId": message.call_id, "content": content}}]
        case Reply():
            return list(map(_block, in_order(message)))


def _block(part: str | Call | Json) -> Json:
    match part:
        case str():
            return {"text": part}
        case Call():
            arguments = json.loads(part.arguments)
            return {"toolUse": {"toolUseId": part.id, "name": part.tool, "input": arguments}}
        case _:
            return part


def _content(text: str, images: tuple[Image, ...]) -> list[Json]:
    pictures = [
        {"image": {"format": i.media_type.removeprefix("image/"), "source": {"bytes": i.data}}}
        for i in images
    ]
    return [{"text": text}, *pictures]


def _tool(tool: Json) -> Json:
    named = {"name": tool["name"], "description": tool["description"] or tool["name"]}
    return {"toolSpec": {**named, "inputSchema": {"json": tool["parameters"]}}}


def _profile_of(name: str) -> Json:
    return _PROFILES.get(name) or _PROFILES.get(_without_area(name)) or {}


def _without_area(name: str) -> str:
    return re.sub(r"^(global|us|us-gov|eu|apac|jp|au|ca|in)\.", "", name)
