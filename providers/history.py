"""Fitting a history, which any model may have written, to the model that is asked now."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..core.data import Json
from ..core.messages import Call, Image, Prompt, Reply, Result, Said, Sendable
from .facts import Facts
from .model import Model

MOST_IMAGES = 20  # in a request; Bedrock takes no more, and Anthropic only smaller ones


@dataclass(frozen=True)
class Fitted:
    prompt: Prompt
    prefix: str  # what a reply's reasoning will be tied to
    images: list[Image]  # those that are sent
    left_out: list[Image]


def fitted(prompt: Prompt, model: Model, facts: Facts) -> Fitted:
    """Reasoning goes back only to the model that wrote it. Claude also refuses its own once
    anything before it has changed, as after a compaction or a change of tools."""
    endpoint = model.endpoint
    is_tied = endpoint.provider.type in ("anthropic", "bedrock") or "claude" in endpoint.model
    images = [i for m in prompt.messages if not isinstance(m, Reply) for i in m.images]
    sent = [i for i in images if i.data not in model.refused.images][-MOST_IMAGES:]
    sent = [] if facts.vision is False else sent
    prefix = hashlib.sha256(json.dumps([prompt.system, prompt.tools]).encode() if is_tied else b"")
    messages: list[Sendable] = []
    for message in prompt.messages:
        if isinstance(message, Reply):
            is_foreign = message.model != endpoint.name
            is_stale = is_tied and message.prefix != prefix.hexdigest()[:16]
            if is_foreign or is_stale or message.prefix in model.refused.reasoning:
                message = _without_reasoning(message)
        elif message.images:
            message = _with_only(sent, message)
        if is_tied:
            prefix.update(_fingerprint(message))
        messages.append(message)
    return Fitted(
        replace(prompt, messages=messages),
        prefix.hexdigest()[:16] if is_tied else f"{len(messages):x}",
        sent,
        [image for image in images if image not in sent],
    )


def in_order(reply: Reply) -> Iterator[str | Call | Json]:
    """Its reasoning, text and calls, as the model wrote them. No text is blank."""
    text = calls = 0
    for reasoning in (*reply.reasoning, None):
        next_text = reasoning.text_before if reasoning else len(reply.text)
        next_call = reasoning.calls_before if reasoning else len(reply.calls)
        if reply.text[text:next_text].strip():
            yield reply.text[text:next_text]
        yield from reply.calls[calls:next_call]
        text, calls = next_text, next_call
        if reasoning and (reply.text[text:].strip() or reply.calls):  # it may not end a message
            yield reasoning.item


def with_results_answered(messages: list[Sendable]) -> list[Sendable]:
    """For models that refuse a user's message straight after a result."""
    answered: list[Sendable] = []
    for message in messages:
        if isinstance(message, Said) and answered and isinstance(answered[-1], Result):
            answered.append(Reply("I have the results."))
        answered.append(message)
    return answered


def _with_only(sent: list[Image], message: Said | Result) -> Said | Result:
    kept = tuple(image for image in message.images if any(image is other for other in sent))
    others = (image.name for image in message.images if image not in kept)
    notes = "".join(f"\n[{name} is an image that you cannot be shown.]" for name in others)
    return replace(message, text=message.text + notes, images=kept)


def _without_reasoning(reply: Reply) -> Reply:
    has_any = reply.reasoning or reply.thought
    return replace(reply, reasoning=(), thought="") if has_any else reply


def _fingerprint(message: Sendable) -> bytes:
    more = (message.calls, len(message.reasoning)) if isinstance(message, Reply) else message.images
    return f"{message.text}\0{more}\0".encode()
