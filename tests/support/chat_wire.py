"""Chat completions, with every rule that some real server of that protocol enforces."""

import json
import re
import secrets

CONTENT_TYPE = "text/event-stream"
_FIELDS = {"model", "messages", "tools", "stream", "stream_options", "max_tokens"}
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def check(body):
    """Raises AssertionError for a request that a real server would refuse."""
    assert set(body) <= _FIELDS, f"unknown fields: {set(body) - _FIELDS}"
    assert body["max_tokens"] > 0
    assert body.get("tools") != [], "tools must not be empty"
    check_tools(body.get("tools", []))
    system, *messages = body["messages"]
    assert system["role"] == "system"
    assert messages[0]["role"] == "user", "the user speaks first"
    assert messages[-1]["role"] != "assistant", "the last message is the model's own"
    waiting, used, previous = [], set(), None
    for message in messages:
        role = message["role"]
        assert isinstance(message["content"], str), "content must be a string"
        message["content"].encode()  # a lone surrogate is not valid JSON to most servers
        if role == "tool":
            assert waiting, "a result without a call"
            assert message["tool_call_id"] == waiting.pop(0), "a result out of order"
            assert message["content"], "an empty result"
        else:
            assert role in ("user", "assistant")
            assert role != previous, "roles must alternate"
            assert not waiting, f"calls without a result: {waiting}"
            assert message["content"].strip() or message.get("tool_calls"), "a blank message"
        for call in message.get("tool_calls", []):
            assert re.fullmatch(r"[\w-]{1,40}", call["id"])
            assert call["id"] not in used, "a call id is used twice"
            assert _NAME.fullmatch(call["function"]["name"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            used.add(call["id"])
            waiting.append(call["id"])
        previous = role
    assert not waiting, f"calls without a result: {waiting}"


def check_tools(tools):
    for tool in tools:
        assert tool["type"] == "function"
        assert _NAME.fullmatch(tool["function"]["name"])
        assert tool["function"]["parameters"]["type"] == "object"
        for keyword in ('"anyOf"', '"$ref"', '"$defs"', '"additionalProperties": false'):
            assert keyword not in json.dumps(tool), f"{keyword} in a schema"


def overflow(tokens, window):
    message = f"This model's maximum context length is {window} tokens; you sent {tokens}."
    return {"error": {"message": message, "code": "context_length_exceeded"}}


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def frames(body, turn, tokens):
    finish = turn.finish or ("tool_calls" if turn.calls or turn.deltas else "stop")
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in turn.deltas or _deltas(turn)]
    if turn.failure_in_stream:
        chunks.append({"error": {"message": turn.failure_in_stream, "code": 502}})
    else:
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": tokens, "completion_tokens": 7, "total_tokens": tokens + 7}
        chunks.append(
            {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": 3}}}
        )
    head = {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": body["model"],
    }
    return [f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]


def _deltas(turn):
    yield {"role": "assistant", "content": ""}
    yield from ({"reasoning_content": piece} for piece in pieces(turn.thought, turn.piece))
    yield from ({"content": piece} for piece in pieces(turn.text, turn.piece))
    for index, call in enumerate(turn.calls):
        start = {"id": call.id or f"call_{secrets.token_hex(6)}", "type": "function"}
        yield {
            "tool_calls": [
                {"index": index, **start, "function": {"name": call.name, "arguments": ""}}
            ]
        }
        for piece in pieces(call.encoded, turn.piece):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
