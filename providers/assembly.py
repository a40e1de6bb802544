"""Putting streamed chunks together as one reply.

LangChain's own sum of chunks mends half-written JSON, which turns a cut-off `write` into a valid
call with half a file. It is also quadratic, and merges the calls of servers that omit `index`.
"""

import re
import secrets
from dataclasses import dataclass, field

from langchain_core.messages import AIMessageChunk, ToolCallChunk
from pydantic_core import from_json

from ..core.messages import Call, Reply, Usage
from ..core.text import storable

THOUGHT_FIELDS = ("reasoning_content", "reasoning")
_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


@dataclass
class _GrowingCall:
    index: int | None
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)

    def continues_with(self, part: ToolCallChunk) -> bool:
        if self.id and part["id"]:
            return self.id == part["id"]
        if not (self.name and part["name"]):
            return True
        # With no ids, a name is either repeated in every piece or the start of the next call.
        looks_closed = bool(self.pieces) and self.pieces[-1].rstrip().endswith("}")
        return self.name == part["name"] and not (looks_closed and not self.problem())

    def problem(self) -> str:
        try:
            parsed = from_json(self.arguments(), allow_inf_nan=False)
        except ValueError as error:
            return f"The arguments are not valid JSON: {error}."
        return "" if isinstance(parsed, dict) else "The arguments must be a JSON object."

    def arguments(self) -> str:
        return storable("".join(self.pieces)).strip() or "{}"


class Assembly:
    def __init__(self, model: str, ids_in_use: set[str]) -> None:
        self.finish_reason: str | None = None
        self.usage = Usage()
        self._model, self._ids_in_use = model, set(ids_in_use)
        self._text: list[str] = []
        self._thought: list[str] = []
        self._thought_field = ""
        self._calls: list[_GrowingCall] = []

    def add(self, chunk: AIMessageChunk) -> tuple[str, str]:
        """Returns the chunk's new thought and new text."""
        thought = ""
        for name in THOUGHT_FIELDS:
            if thought := chunk.additional_kwargs.get(name, ""):
                self._thought_field = name
                self._thought.append(thought)
                break
        self._text.append(text := str(chunk.text))
        for part in chunk.tool_call_chunks:
            self._add_to_call(part)
        if usage := chunk.usage_metadata:  # some servers repeat a running total: keep the last
            cached = usage.get("input_token_details", {}).get("cache_read", 0)
            self.usage = Usage(usage["input_tokens"], cached, usage["output_tokens"])
        self.finish_reason = chunk.response_metadata.get("finish_reason") or self.finish_reason
        return thought, text

    def reply(self) -> Reply:
        cut_off = None
        if self.finish_reason == "length":
            cut_off = "in a call" if self._calls else "in text"
        return Reply(
            text=storable("".join(self._text)),
            calls=() if cut_off else tuple(map(self._finished, self._calls)),
            thought=storable("".join(self._thought)),
            thought_field=self._thought_field,
            model=self._model,
            usage=self.usage,
            cut_off=cut_off,
        )

    def _add_to_call(self, part: ToolCallChunk) -> None:
        index = part["index"]
        call = next((c for c in reversed(self._calls) if index in (None, c.index)), None)
        if call is None or not call.continues_with(part):
            self._calls.append(call := _GrowingCall(index, part["id"] or ""))
        call.name = call.name or part["name"] or ""
        if part["args"]:
            call.pieces.append(part["args"])

    def _finished(self, call: _GrowingCall) -> Call:
        """With an id and a name that every server will accept back."""
        call_id = call.id
        if call_id in self._ids_in_use or not _PORTABLE_ID.fullmatch(call_id):
            call_id = secrets.token_hex(5)[:9]  # Mistral's models want nine alphanumerics
        self._ids_in_use.add(call_id)
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
        problem = call.problem()
        return Call(call_id, name, "{}" if problem else call.arguments(), problem)
