"""The `cost-v1` and `tool-call-v1` extensions, which protoLabs' agents send.

They come in metadata under the extension's URI, whose host varies. Older agents send them as data
parts with a MIME type.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from a2a.types import Part
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from ...core.text import one_line

_URI = re.compile(r"https?://[\w./-]+/(cost|tool-call)-v1", re.ASCII)
_MIME_TYPE = re.compile(r"application/vnd\.protolabs\.(cost|tool-call)-v1\+json")


class Tokens(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class Cost(BaseModel):
    usage: Tokens | None = None
    dollars: FiniteFloat | None = Field(default=None, validation_alias="costUsd")
    milliseconds: FiniteFloat | None = Field(default=None, validation_alias="durationMs")

    def __str__(self) -> str:
        usage = self.usage
        facts = [
            usage and f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
            self.dollars is not None and f"${self.dollars:.4f}",
            self.milliseconds and f"{self.milliseconds / 1000:.1f} s",
        ]
        return f"cost: {', '.join(str(fact) for fact in facts if fact) or 'unknown'}"


class ToolCall(BaseModel):
    id: str = Field(default="", validation_alias="toolCallId")
    name: str
    phase: str = "started"
    args: Any = None
    result: Any = None
    error: Any = None

    def __str__(self) -> str:
        detail = self.error or self.result or self.args or ""
        text = detail if isinstance(detail, str) else json.dumps(detail, ensure_ascii=False)
        heading = f"tool {self.name} {self.phase}"
        return one_line(f"{heading}: {text}" if text else heading, 200)


_MODELS = {"cost": Cost, "tool-call": ToolCall}


def is_understood(uri: str) -> bool:
    return bool(_URI.fullmatch(uri))


def kind_of(part: Part) -> str | None:
    """Of the extension that it carries. None if it is content."""
    named = MessageToDict(part.metadata).get("mimeType") or part.media_type
    return match[1] if (match := _MIME_TYPE.fullmatch(str(named))) else None


def extensions_in(metadata: Struct, *parts: Part) -> Iterator[Cost | ToolCall]:
    found = [(m[1], v) for k, v in MessageToDict(metadata).items() if (m := _URI.fullmatch(k))]
    found += [(kind, MessageToDict(part.data)) for part in parts if (kind := kind_of(part))]
    for kind, payload in found:
        with suppress(ValidationError):  # the answer is still good
            yield _MODELS[kind].model_validate(payload)
