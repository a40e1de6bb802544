"""Messages in the form of chat completions: what that family is sent, and what `inspect` shows."""

from collections.abc import Callable, Iterable

from ..core.data import Json
from ..core.messages import Image, Reply, Result, Said, Sendable


def plain_reply(reply: Reply) -> Json:
    wire: Json = {"role": "assistant", "content": reply.text}  # some refuse null
    if reply.calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool, "arguments": call.arguments},
            }
            for call in reply.calls
        ]
        if reply.thought and reply.thought_field:
            wire[reply.thought_field] = reply.thought
    return wire


def plain_messages(
    system: str, messages: Iterable[Sendable], reply_as: Callable[[Reply], Json] = plain_reply
) -> list[Json]:
    wire: list[Json] = [{"role": "system", "content": system}]
    images: list[Image] = []  # a result cannot hold one, so they follow the last of the results
    for message in messages:
        if images and isinstance(message, Reply):
            wire.append(_from_user("", images))
        match message:
            case Said():
                wire.append(_from_user(message.text, [*images, *message.images]))
            case Result():
                wire.append(
                    {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
                )
            case Reply():
                wire.append(reply_as(message))
        images = [*images, *message.images] if isinstance(message, Result) else []
    return [*wire, _from_user("", images)] if images else wire


def plain_tools(tools: Iterable[Json]) -> list[Json]:
    return [{"type": "function", "function": tool} for tool in tools]


def _from_user(text: str, images: list[Image]) -> Json:
    if not images:
        return {"role": "user", "content": text}
    parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
    text = text or f"[From the results above: {', '.join(image.name for image in images)}]"
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts]}
