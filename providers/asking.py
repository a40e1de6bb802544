"""Getting one whole reply out of a model: streaming it, timing it, and trying again."""

import asyncio
import json
import math
import random
import re
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import asdict, dataclass, replace
from typing import Literal

from ..context.budget import BYTES_PER_TOKEN, tokens_in, tokens_of
from ..core.data import Json
from ..core.errors import ProviderError
from ..core.events import Emit, ModelEnded, Notice, Purpose, Retrying, Text, Thought, Traffic
from ..core.layers import merged
from ..core.messages import Prompt, Reply, Usage
from ..core.settings import Settings
from .assembly import Assembly
from .failures import MALFORMED, refused, unreachable
from .history import Fitted, fitted
from .model import Model
from .pieces import Tokens
from .prices import cost_of, usage_of

_FIRST_PAUSE = {"network": 0.25, "overload": 1, "rate_limit": 4}  # seconds; each is twice the last
_LONGEST_PAUSE = 120
_LOCAL_PATIENCE = 10  # a local server loads the model and reads the prompt in silence
_USUAL_TEMPERATURE = 0.8
_FIXED_TEMPERATURE = re.compile(r"claude|gpt-[5-9]|\bo[1-9]|kimi", re.IGNORECASE)
_ABOUT_REASONING = re.compile(r"signature|different conversation|encrypted.content", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(r"\bimages?\b|image_url|multimodal", re.IGNORECASE)


@dataclass(frozen=True)
class Asker:
    model: Model
    settings: Settings
    emit: Emit
    spend: Callable[[Usage], None] = lambda usage: None  # told of failed requests too
    purpose: Purpose = "step"
    may_spend: Callable[[], bool] = lambda: True

    async def ask(self, prompt: Prompt) -> Reply:
        failures, retries = 0, self.settings.retries
        while True:
            try:
                return await self._ask_for_what_it_takes(prompt)
            except ProviderError as error:
                first = _FIRST_PAUSE.get(error.kind)
                is_spent = failures >= retries or not self.may_spend()
                if first is None or is_spent or error.retry_after > _LONGEST_PAUSE:
                    raise
                backoff = min(first * 2**failures, _LONGEST_PAUSE) * random.uniform(0.8, 1)
                pause = round(error.retry_after or backoff, 2)
                failures = failures + 1
                self.emit(Retrying(error.kind, str(error), pause, failures, retries))
                await asyncio.sleep(pause)

    async def _ask_for_what_it_takes(self, prompt: Prompt) -> Reply:
        """An image or old reasoning that the server refuses would make every request fail. It is
        left out only if that mends the request, and only from what is sent."""
        facts = await self.model.facts()
        before = self.model.refused
        prompt = replace(prompt, effort=facts.nearest_effort(prompt.effort))
        request = fitted(prompt, self.model, facts)
        try:
            return await self._attempt(request)
        except ProviderError as error:
            if _ABOUT_REASONING.search(str(error)) and error.kind == "request":
                replies = (m for m in request.prompt.messages if isinstance(m, Reply))
                prefixes = {reply.prefix for reply in replies if reply.reasoning}
                after = replace(before, reasoning=before.reasoning | prefixes)
            elif _may_be_about_images(error):
                after = replace(before, images=before.images | {i.data for i in request.images})
            else:
                raise
            if after == before:
                raise
        self.model.refused = after
        try:
            return await self._attempt(fitted(prompt, self.model, facts))
        except BaseException:
            self.model.refused = before
            raise

    async def _attempt(self, request: Fitted) -> Reply:
        name = self.model.endpoint.name
        started = time.monotonic()
        assembly = Assembly(request.prompt)
        failure = "cancelled"
        calls = ()
        try:
            await self._stream(request.prompt, assembly)
            reply = assembly.reply()
            failure = "cut_off" if reply.cut_off else None
            calls = tuple(call.meant.tool for call in reply.calls)
        except ProviderError as error:
            failure = error.kind
            self._trace("error", {"kind": error.kind, "message": str(error)})
            raise
        finally:
            usage = self._usage(assembly, request.prompt)
            self.spend(usage)
            seconds = round(time.monotonic() - started, 3)
            self.emit(ModelEnded(name, self.purpose, seconds, usage, failure, calls))
        self._tell_of_images(request)
        prefix = request.prefix if reply.reasoning else ""
        return replace(reply, model=name, usage=usage, prefix=prefix)

    async def _stream(self, prompt: Prompt, assembly: Assembly) -> None:
        endpoint = self.model.endpoint
        clock = asyncio.get_running_loop()
        body = await self._body_for(prompt)
        self._trace("request", body)
        has_begun = False
        patience = self._patience(has_begun=False)
        try:
            async with (
                asyncio.timeout(patience) as stall,
                aclosing(self.model.stream(body, prompt.session)) as pieces,
            ):
                async for piece in pieces:
                    if self.settings.debug_llm:
                        self._trace("response", {k: v for k, v in asdict(piece).items() if v})
                    self._show(*assembly.add(piece))
                    if assembly.is_looping and not assembly.finish:
                        return
                    has_begun = has_begun or bool(piece.text or piece.thought or piece.calls)
                    patience = self._patience(has_begun)
                    stall.reschedule(clock.time() + patience)
        except TimeoutError:
            raise unreachable(endpoint, f"silent for {patience:g} s") from None
        except MALFORMED as error:
            raise unreachable(endpoint, f"it broke its protocol: {error!r}") from None
        self._show(*assembly.end())
        self._check_finish(assembly)

    async def _body_for(self, prompt: Prompt) -> Json:
        """The model's own, with the parameters of the settings and any higher temperature."""
        model = self.model
        model.is_debugged = self.settings.debug_llm
        body = await model.request_body(prompt)
        parameters = merged(model.endpoint.provider.parameters, model.endpoint.described.parameters)
        body = merged(body, parameters)
        if prompt.warmer_by and await self._takes_temperature():
            part = body[model.temperature_in] if model.temperature_in else body
            warmer = part.get("temperature", _USUAL_TEMPERATURE) + prompt.warmer_by
            part["temperature"] = min(round(warmer, 2), model.highest_temperature)
        return body

    async def _takes_temperature(self) -> bool:
        known = (await self.model.facts()).takes_temperature
        return not _FIXED_TEMPERATURE.search(self.model.endpoint.model) if known is None else known

    def _check_finish(self, assembly: Assembly) -> None:
        match assembly.finish:
            case None:
                raise unreachable(self.model.endpoint, "the stream ended early")
            case "error":
                raise refused(self.model.endpoint, None, "")
            case "overflow":
                raise ProviderError("overflow", "The reply ran into the end of the window.")
            case "filtered":
                advice = "Reword the task, or /undo it."
                raise ProviderError("request", f"The provider's filter stopped the reply. {advice}")
            case _:
                pass

    def _usage(self, assembly: Assembly, prompt: Prompt) -> Usage:
        if assembly.tokens and assembly.tokens.input and assembly.finish:
            return usage_of(assembly.tokens, self.model.endpoint)
        if not (assembly.tokens or assembly.characters):
            return Usage()
        # A broken stream, or a server that counts nothing, must not get past a limit on cost.
        sent = tokens_in(prompt.system + json.dumps(prompt.tools))
        guess = assembly.tokens or Tokens(sent + sum(map(tokens_of, prompt.messages)))
        written = math.ceil(assembly.characters / BYTES_PER_TOKEN)
        return Usage(cost=cost_of(guess._replace(output=written), self.model.endpoint))

    def _patience(self, has_begun: bool) -> float:
        slow = not self.model.streams_calls or (self.model.endpoint.is_local and not has_begun)
        return self.settings.stall_timeout * (_LOCAL_PATIENCE if slow else 1)

    def _tell_of_images(self, request: Fitted) -> None:
        if new := [i for i in request.left_out if i not in self.model.unseen_images]:
            self.model.unseen_images.update(new)
            names = ", ".join(image.name for image in new)
            why = "it takes no images, or not these, or not so many"
            self.emit(Notice(f"{self.model.endpoint.name} was not shown {names}: {why}."))

    def _show(self, thought: str, text: str) -> None:
        if self.purpose == "step" and thought:
            self.emit(Thought(thought))
        if self.purpose == "step" and text:
            self.emit(Text(text))

    def _trace(self, direction: Literal["request", "response", "error"], body: Json) -> None:
        if self.settings.debug_llm:
            self.emit(Traffic(direction, body))


def _may_be_about_images(error: ProviderError) -> bool:
    """llama.cpp refuses one with a 500, and OpenRouter with a 404."""
    names_them = error.status in (404, 500) and _ABOUT_IMAGES.search(str(error))
    return bool(error.kind == "request" or error.status == 413 or names_them)
