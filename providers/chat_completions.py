"""OpenAI's chat completions, and the many servers that speak it."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any, cast

import httpx2
import openai
from langchain_core.messages import AIMessageChunk, ToolCallChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic_core import to_json

from ..core.messages import Json, Prompt
from .assembly import THOUGHT_FIELDS
from .endpoints import Endpoint
from .failures import refused, unreachable
from .model import Model
from .plain_chat import plain_messages, plain_tools

_ASSUMED_WINDOW = 128_000  # too high a guess is mended by the server's overflow error
_LISTING_SECONDS = 3


class ChatCompletionsModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        key = endpoint.key or "none"  # given no key, the libraries send OPENAI_API_KEY to any host
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=key,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
        )
        completions = _Completions(self._client)
        self._chat = _Chat.model_validate(
            {
                "model": endpoint.model,
                "base_url": endpoint.url,
                "api_key": key,
                "client": completions,  # or it builds a blocking client too, which costs 30 ms
                "async_client": completions,
                "use_responses_api": False,
                "stream_chunk_timeout": None,
            }
        )

    async def find_window(self) -> int:
        with suppress(openai.APIError, AttributeError, KeyError, TypeError, ValueError):
            response = await self._client.get(
                "/models", cast_to=httpx2.Response, options={"timeout": _LISTING_SECONDS}
            )
            listed = response.json()["data"]
            for model in listed:
                if model["id"] == self.endpoint.model or len(listed) == 1:
                    # As vLLM, OpenRouter and llama.cpp name it.
                    size = model.get("max_model_len") or model.get("context_length")
                    return int(size or model["meta"]["n_ctx"])
        return _ASSUMED_WINDOW

    async def request_body(self, prompt: Prompt) -> Json:
        # OpenAI's reasoning models refuse the old name, and other servers ignore the new one.
        is_openai = self.endpoint.url == self.endpoint.service.url
        body: Json = {
            "model": self.endpoint.model,
            "max_completion_tokens" if is_openai else "max_tokens": prompt.max_tokens,
            "messages": plain_messages(prompt.system, prompt.messages, self.endpoint.name),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if prompt.tools:
            body["tools"] = plain_tools(prompt.tools)
        return body

    async def stream(self, body: Json) -> AsyncGenerator[AIMessageChunk]:
        try:
            async for chunk in self._chat.send(body):
                yield chunk
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise refused(self.endpoint, error.status_code, error.response.text, wait) from None
        except (openai.APIConnectionError, httpx2.TransportError, json.JSONDecodeError) as error:
            raise unreachable(self.endpoint, error) from None
        except openai.APIError as error:
            raise refused(self.endpoint, None, json.dumps(error.body or error.message)) from None

    async def close(self) -> None:
        await self._client.close()


class _Completions:
    """Plain JSON in and out. The client's typed method walks the whole history for each request,
    and builds a model for each chunk."""

    def __init__(self, client: openai.AsyncOpenAI) -> None:
        self._client = client

    async def create(self, body: Json, **_: Any) -> openai.AsyncStream[object]:
        return await self._client.post(
            "/chat/completions",
            content=to_json(body),  # several times quicker than the json module
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )


class _Chat(BaseChatOpenAI):
    """Keeps what the stock class drops: reasoning, and calls that stray from OpenAI's shape."""

    async def send(self, body: Json) -> AsyncGenerator[AIMessageChunk]:
        async for generation in self._astream([], body=body):
            generation.message.response_metadata = generation.generation_info or {}
            yield cast(AIMessageChunk, generation.message)

    def _convert_chunk_to_generation_chunk(
        self, chunk: Json, default_chunk_class: type, base_generation_info: Json | None
    ) -> ChatGenerationChunk | None:
        delta: Json = {}
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            choice["delta"] = {"content": delta.get("content")}
        generation = super()._convert_chunk_to_generation_chunk(
            chunk, AIMessageChunk, base_generation_info
        )
        if generation is not None:
            message = cast(AIMessageChunk, generation.message)
            message.tool_call_chunks = [_call_part(part) for part in delta.get("tool_calls") or []]
            message.additional_kwargs = {
                name: delta[name] for name in THOUGHT_FIELDS if isinstance(delta.get(name), str)
            }
        return generation


def _call_part(part: Json) -> ToolCallChunk:
    function: Json = part.get("function") or {}
    arguments: Any = function.get("arguments")
    return ToolCallChunk(
        name=function.get("name"),
        args=arguments if isinstance(arguments, str | None) else json.dumps(arguments),
        id=part.get("id"),
        index=part.get("index"),
    )
