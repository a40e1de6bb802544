"""Getting one whole reply out of a model: streaming it, timing it, and trying again."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal

from ..core.errors import ProviderError
from ..core.events import Emit, ModelEnded, Notice, Text, Thought, Traffic
from ..core.messages import Prompt, Reply
from ..core.settings import Settings
from .assembly import Assembly
from .failures import refused, unreachable
from .model import Model
from .prices import priced

_PAUSES = {"network": (0.25, 1), "overload": (0.5, 2, 8), "rate_limit": (2, 8, 20)}
_LONGEST_PAUSE = 60
_LOCAL_PATIENCE = 10  # a local server loads the model and reads the prompt in silence


@dataclass(frozen=True)
class Asker:
    model: Model
    settings: Settings
    emit: Emit
    purpose: Literal["step", "summary"] = "step"

    async def ask(self, prompt: Prompt) -> Reply:
        failures = 0
        while True:
            try:
                return await self._attempt(prompt)
            except ProviderError as error:
                pauses = _PAUSES.get(error.kind, ())
                if failures >= len(pauses) or error.retry_after > _LONGEST_PAUSE:
                    raise
                pause = error.retry_after or pauses[failures]
                failures += 1
                if pause > 1:
                    self.emit(Notice(f"The request failed ({error.kind}); again in {pause:g} s."))
                await asyncio.sleep(pause)

    async def _attempt(self, prompt: Prompt) -> Reply:
        name, started = self.model.endpoint.name, time.monotonic()
        replies = (message for message in prompt.messages if isinstance(message, Reply))
        assembly = Assembly(name, {call.id for reply in replies for call in reply.calls})
        failure = "cancelled"
        try:
            await self._stream(prompt, assembly)
            assembly.usage = priced(assembly.usage, self.model.endpoint)
            reply = assembly.reply()
            failure = "cut_off" if reply.cut_off else None
            return reply
        except ProviderError as error:
            failure = error.kind
            if self.settings.debug_llm:
                self.emit(Traffic("error", {"kind": error.kind, "message": str(error)}))
            raise
        finally:
            seconds = round(time.monotonic() - started, 3)
            self.emit(ModelEnded(name, self.purpose, seconds, assembly.usage, failure))

    async def _stream(self, prompt: Prompt, assembly: Assembly) -> None:
        endpoint, clock = self.model.endpoint, asyncio.get_running_loop()
        body = await self.model.request_body(prompt)
        if self.settings.debug_llm:
            self.emit(Traffic("request", body))
        patience = self._patience(has_begun=False)
        try:
            async with (
                asyncio.timeout(patience) as stall,
                aclosing(self.model.stream(body)) as chunks,
            ):
                async for chunk in chunks:
                    thought, text = assembly.add(chunk)
                    if thought or text or chunk.tool_call_chunks:
                        patience = self._patience(has_begun=True)
                    stall.reschedule(clock.time() + patience)
                    if self.settings.debug_llm:
                        self.emit(Traffic("response", chunk.model_dump(exclude_defaults=True)))
                    self._show(thought, text)
        except TimeoutError:
            raise unreachable(endpoint, f"silent for {patience:g} s") from None
        if assembly.finish_reason is None:
            raise unreachable(endpoint, "the stream ended early")
        if assembly.finish_reason == "error":
            raise refused(endpoint, None, "")
        if assembly.finish_reason == "content_filter":
            raise ProviderError(
                "request", "The provider's filter stopped the reply. Reword the task."
            )

    def _patience(self, has_begun: bool) -> float:
        slow = not self.model.streams_calls or (self.model.endpoint.is_local and not has_begun)
        return self.settings.stall_timeout * (_LOCAL_PATIENCE if slow else 1)

    def _show(self, thought: str, text: str) -> None:
        if self.purpose == "step" and thought:
            self.emit(Thought(thought))
        if self.purpose == "step" and text:
            self.emit(Text(text))
