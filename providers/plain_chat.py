"""Messages in the form of chat completions: what that family is sent, and what `inspect` shows."""

from collections.abc import Iterable

from ..core.messages import Json, Reply, Result, Said, Sendable


def plain_messages(system: str, messages: Iterable[Sendable], model: str) -> list[Json]:
    return [
        {"role": "system", "content": system},
        *(_plain(message, model) for message in messages),
    ]


def plain_tools(tools: Iterable[Json]) -> list[Json]:
    return [{"type": "function", "function": tool} for tool in tools]


def _plain(message: Sendable, model: str) -> Json:
    match message:
        case Said():
            return {"role": "user", "content": message.text}
        case Result():
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        case Reply():
            wire: Json = {"role": "assistant", "content": message.text}  # some refuse null
            if message.calls:
                wire["tool_calls"] = [
                    {
                        "id": call.id,
                        "type": "function",
                        "function": {"name": call.tool, "arguments": call.arguments},
                    }
                    for call in message.calls
                ]
                # DeepSeek and Kimi refuse a call that comes back without its reasoning.
                if message.thought and message.model == model:
                    wire[message.thought_field] = message.thought
            return wire
