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

from ..core.data import Json
from ..core.errors import ProviderError
from ..core.messages import Prompt, Reply, Result, Said, Sendable
from .endpoints import Endpoint
from .facts import EFFORTS, Facts
from .failures import MALFORMED, refused, unreachable
from .model import Model
from .pieces import CallPart, Piece, Tokens, finish_of
from .plain_chat import plain_tools

_DEFAULT_WINDOW = 32_768  # Ollama allocates the whole window, so a model's maximum may not fit
_ASKING_SECONDS = 30


class OllamaModel(Model):
    streams_calls = False
    temperature_in = "options"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._chat = _Chat(
            model=endpoint.model,
            base_url=endpoint.url,
            reasoning=True,  # only decides whether thoughts are kept: the body is Piton's own
            client_kwargs={"auth": self._authorise, "timeout": httpx.Timeout(None, connect=10)},
        )

    async def find_facts(self) -> Facts:
        return await self._shown(self.endpoint.model)

    async def listed(self) -> dict[str, Facts]:
        with self._explained():
            names = [model["name"] for model in (await self._chat.ask("/api/tags"))["models"]]
        return {name: await self._shown(name) for name in names}

    async def request_body(self, prompt: Prompt) -> Json:
        facts = await self.facts()
        if prompt.tools and facts.tools is False:
            advice = "`piton models` shows which can."
            raise ProviderError("request", f"{self.endpoint.name} cannot call tools. {advice}")
        body: Json = {
            "model": self.endpoint.model,
            "messages": [
                {"role": "system", "content": prompt.system},
                *map(_on_the_wire, prompt.messages),
            ],
            "tools": plain_tools(prompt.tools),
            "options": {"num_ctx": facts.window, "num_predict": prompt.max_tokens},
            "truncate": False,  # or the server silently drops the oldest messages, the task first
            "stream": True,
        }
        if prompt.effort:
            has_levels = "gpt-oss" in self.endpoint.model
            body["think"] = prompt.effort if has_levels else prompt.effort != "none"
        return body

    async def stream(self, body: Json, session: str) -> AsyncGenerator[Piece]:
        with self._explained():
            async for piece in self._chat.send(body):
                yield piece

    async def close(self) -> None:
        await self._chat.close()

    async def _shown(self, name: str) -> Facts:
        with self._explained():
            shown = await self._chat.ask("/api/show", {"model": name})
            chosen = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
            about = shown.get("model_info") or {}
            longest = about.get(f"{about.get('general.architecture')}.context_length")
            window = int(chosen[1]) if chosen else min(longest or _DEFAULT_WINDOW, _DEFAULT_WINDOW)
            can = shown.get("capabilities")
        if not can:
            return Facts(window)
        efforts = ("low", "medium", "high") if "gpt-oss" in name else EFFORTS
        return Facts(
            window,
            vision="vision" in can,
            tools="tools" in can,
            efforts=efforts if "thinking" in can else (),
        )

    def _authorise(self, request: httpx.Request) -> httpx.Request:
        if self.endpoint.key:
            request.headers["authorization"] = f"Bearer {self.endpoint.key}"
        elif request.headers.get("authorization", "").startswith("Bearer"):
            del request.headers["authorization"]  # the client adds OLLAMA_API_KEY for any host
        request.headers.update(self.endpoint.headers)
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
        except ConnectionError:  # the client's own text repeats the advice
            raise unreachable(self.endpoint, "") from None
        except (httpx.RequestError, *MALFORMED) as error:
            raise unreachable(self.endpoint, error) from None


class _Chat(ChatOllama):
    """Sends a body as it is. The stock client strips schemas, tool names and `truncate`."""

    async def ask(self, path: str, body: Json | None = None) -> Json:
        request: Any = self._async_client._request
        method = "POST" if body else "GET"
        return await request(dict, method, path, json=body, timeout=_ASKING_SECONDS)

    async def send(self, body: Json) -> AsyncGenerator[Piece]:
        async for generation in self._astream([], body=body):
            chunk = cast(AIMessageChunk, generation.message)
            usage = chunk.usage_metadata
            yield Piece(
                text=str(chunk.text),
                thought=chunk.additional_kwargs.get("reasoning_content", ""),
                calls=[
                    CallPart(None, c["id"], c["name"], c["args"]) for c in chunk.tool_call_chunks
                ],
                tokens=Tokens(usage["input_tokens"], usage["output_tokens"]) if usage else None,
                finish=finish_of((generation.generation_info or {}).get("done_reason")),
            )

    async def close(self) -> None:
        self._client.close()
        await self._async_client.close()

    async def _acreate_chat_stream(self, *_: Any, **kwargs: Any) -> AsyncIterator[Json]:
        request: Any = self._async_client._request
        parts = await request(dict, "POST", "/api/chat", json=kwargs["body"], stream=True)
        async for part in parts:
            for call in part.get("message", {}).get("tool_calls") or []:
                # Left as an object, a string argument that looks like JSON would be parsed too.
                call["function"]["arguments"] = json.dumps(call["function"].get("arguments") or {})
            yield part


def _on_the_wire(message: Sendable) -> Json:
    wire: Json = {"content": message.text}
    match message:
        case Said():
            wire["role"] = "user"
        case Result():
            wire |= {"role": "tool", "tool_name": message.tool}
        case Reply():
            wire["role"] = "assistant"
            if message.calls:
                wire["tool_calls"] = [
                    {"function": {"name": call.tool, "arguments": json.loads(call.arguments)}}
                    for call in message.calls
                ]
                if message.thought:
                    wire["thinking"] = message.thought
            return wire
    if message.images:
        wire["images"] = [image.data for image in message.images]
    return wire
