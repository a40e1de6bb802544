"""Ollama's /api/chat."""

import json

from .chat_wire import check_tools, pieces

CONTENT_TYPE = "application/x-ndjson"


def check(body):
    # The real server takes these two silently, and then drops the start of the conversation.
    assert body["options"]["num_ctx"] > 0
    assert body["truncate"] is False
    check_tools(body["tools"])
    waiting = []
    for message in body["messages"]:
        assert isinstance(message["content"], str)
        if message["role"] == "tool":
            assert message["tool_name"] == waiting.pop(0), "a result out of order"
        else:
            assert not waiting, "calls without a result"
        for call in message.get("tool_calls", []):
            assert isinstance(call["function"]["arguments"], dict), "arguments must be an object"
            waiting.append(call["function"]["name"])
    assert not waiting, "calls without a result"


def overflow(tokens, window):
    return {"error": "the input length exceeds the context length"}


def frames(body, turn, tokens):
    messages = [{"thinking": piece} for piece in pieces(turn.thought, turn.piece)]
    messages += [{"content": piece} for piece in pieces(turn.text, turn.piece)]
    messages += [
        {"tool_calls": [{"function": {"index": index, "name": c.name, "arguments": c.arguments}}]}
        for index, c in enumerate(turn.calls)
        if isinstance(c.arguments, dict)  # the server passes on only what it could parse
    ]
    blank = {"role": "assistant", "content": ""}
    parts = [{"message": blank | message, "done": False} for message in messages]
    end = {"done_reason": turn.finish or "stop", "prompt_eval_count": tokens, "eval_count": 7}
    if turn.failure_in_stream:
        parts.append({"error": turn.failure_in_stream})
    else:
        parts.append({"message": blank, "done": True, **end})
    return [json.dumps({"model": body["model"]} | part) + "\n" for part in parts]
