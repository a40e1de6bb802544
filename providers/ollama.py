"""Ollama's native API. Its OpenAI-compatible one has no way to set the window."""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any, cast

import httpx
import ollama
from langchain_core.messages import AIMessageChunk
from langchain_ollama import ChatOllama

from ..core.errors import ProviderError
from ..core.messages import Json, Prompt, Reply, Result, Said, Sendable
from .endpoints import Endpoint
from .failures import refused, unreachable
from .model import Model
from .plain_chat import plain_tools

_DEFAULT_WINDOW = 32_768  # Ollama allocates the whole window, so a model's maximum may not fit
_SHOW_SECONDS = 30


class OllamaModel(Model):
    streams_calls = False

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._chat = _Chat(
            model=endpoint.model,
            base_url=endpoint.url,
            reasoning=True,  # only decides whether thoughts are kept: the body is Piton's own
            client_kwargs={"auth": self._authorise, "timeout": httpx.Timeout(None, connect=10)},
        )

    async def find_window(self) -> int:
        with self._explained():
            shown = await self._chat.show()
        if chosen := re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE):
            return int(chosen[1])
        facts = shown.get("model_info") or {}
        longest = facts.get(f"{facts.get('general.architecture')}.context_length")
        return min(longest or _DEFAULT_WINDOW, _DEFAULT_WINDOW)

    async def request_body(self, prompt: Prompt) -> Json:
        return {
            "model": self.endpoint.model,
            "messages": [
                {"role": "system", "content": prompt.system},
                *map(_on_the_wire, prompt.messages),
            ],
            "tools": plain_tools(prompt.tools),
            "options": {"num_ctx": await self.window(), "num_predict": prompt.max_tokens},
            "truncate": False,  # or the server silently drops the oldest messages, the task first
            "stream": True,
        }

    async def stream(self, body: Json) -> AsyncGenerator[AIMessageChunk]:
        with self._explained():
            async for chunk in self._chat.send(body):
                yield chunk

    async def close(self) -> None:
        await self._chat.close()

    def _authorise(self, request: httpx.Request) -> httpx.Request:
        if self.endpoint.key:
            request.headers["authorization"] = f"Bearer {self.endpoint.key}"
        elif request.headers.get("authorization", "").startswith("Bearer"):
            del request.headers["authorization"]  # the client adds OLLAMA_API_KEY for any host
        return request

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ollama.ResponseError as error:
            if error.status_code == 404:
                model = self.endpoint.model
                advice = f"Run `ollama pull {model}`, or name another with --model."
                raise ProviderError("unknown_model", f"Ollama has no {model}. {advice}") from None
            status = error.status_code if error.status_code > 0 else None
            raise refused(self.endpoint, status, str(error.error)) from None
        except (httpx.TransportError, ConnectionError, json.JSONDecodeError) as error:
            raise unreachable(self.endpoint, "no connection" if not str(error) else error) from None


class _Chat(ChatOllama):
    """Sends a body as it is. The stock client strips schemas, tool names and `truncate`."""

    async def show(self) -> Json:
        request: Any = self._async_client._request
        return await request(
            dict, "POST", "/api/show", json={"model": self.model}, timeout=_SHOW_SECONDS
        )

    async def send(self, body: Json) -> AsyncGenerator[AIMessageChunk]:
        async for generation in self._astream([], body=body):
            finish_reason = (generation.generation_info or {}).get("done_reason")
            generation.message.response_metadata = {"finish_reason": finish_reason}
            yield cast(AIMessageChunk, generation.message)

    async def close(self) -> None:
        self._client.close()
        await self._async_client.close()

    async def _acreate_chat_stream(self, *_: Any, **kwargs: Any) -> AsyncIterator[Json]:
        request: Any = self._async_client._request
        async for part in await request(
            dict, "POST", "/api/chat", json=kwargs["body"], stream=True
        ):
            for call in part.get("message", {}).get("tool_calls") or []:
                # Left as an object, a string argument that looks like JSON would be parsed too.
                call["function"]["arguments"] = json.dumps(call["function"].get("arguments") or {})
            yield part


def _on_the_wire(message: Sendable) -> Json:
    match message:
        case Said():
            return {"role": "user", "content": message.text}
        case Result():
            return {"role": "tool", "tool_name": message.tool, "content": message.text}
        case Reply():
            wire: Json = {"role": "assistant", "content": message.text}
            if message.calls:
                wire["tool_calls"] = [
                    {"function": {"name": call.tool, "arguments": json.loads(call.arguments)}}
                    for call in message.calls
                ]
                if message.thought:
                    wire["thinking"] = message.thought
            return wire
