"""Anthropic's Messages API, and the rules of Claude's thinking, which hold on Bedrock too."""

import json

from .base_wire import (
    CACHED_TOKENS,
    LISTED_REPLY,
    LISTED_WINDOW,
    OUTPUT_TOKENS,
    Entry,
    Wire,
    check,
    digest,
    image,
    named_events,
    new_id,
    only,
    pieces,
    seal,
    unseal,
)

OLDER_MODEL = "claude-haiku-4-5"  # thinks within a budget, and takes no effort
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_BLOCK_FIELDS = {
    "text": "text cache_control",
    "image": "source cache_control",
    "thinking": "thinking signature",
    "redacted_thinking": "data",
    "tool_use": "id name input cache_control",
    "tool_result": "tool_use_id content is_error cache_control",
}


def _unmarked(value):
    if isinstance(value, list):
        return [_unmarked(v) for v in value if not (isinstance(v, dict) and "cachePoint" in v)]
    if isinstance(value, dict):
        return {
            key: _unmarked(_blocks(v) if key in ("content", "system") else v)
            for key, v in value.items()
            if key != "cache_control"
        }
    return value


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _prefix(request, position):
    body = request.body
    before = {key: body.get(key) for key in ("system", "tools", "toolConfig")}
    return digest(_unmarked(before | {"messages": body["messages"][:position]}))


def signature(request, thought):
    return _prefix(request, None) + seal(request.wire.name, thought)


def signed_thought(request, position, text, token, *, may_drop=False):
    thought = unseal(request.wire.name, token[16:])
    assert text in (thought, ""), "thinking blocks cannot be modified"
    if token[:16] == _prefix(request, position):
        return thought
    assert may_drop, f"messages.{position}: the thinking is bound to a different conversation"
    return ""


def drops_blocks(fields, betas):
    binding = fields.get("thinking", {}).get("block_binding", {})
    assert not binding or _BINDING_BETA in betas, "block_binding needs its beta"
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def shown(thought, fields):
    """Recent models keep their thinking to themselves unless a summary is asked for."""
    thinking = fields.get("thinking", {})
    is_shown = thinking.get("display") == "summarized" or thinking.get("type") == "enabled"
    return thought if is_shown else ""


def check_thinking(request, fields, limit):
    thinking, effort = fields.get("thinking", {}), fields.get("output_config", {}).get("effort")
    only(thinking, "type display budget_tokens block_binding")
    if OLDER_MODEL in request.model:
        assert thinking.get("type") != "adaptive", "adaptive thinking is not supported"
        assert effort is None, "this model does not support effort"
        assert thinking.get("type") != "enabled" or 1024 <= thinking["budget_tokens"] < limit
    else:
        assert "budget_tokens" not in thinking, "use adaptive thinking"
        assert effort in (None, *_EFFORTS), f"the effort {effort}"


class Anthropic(Wire):
    name, prefix, model = "anthropic", "/anthropic", "claude-sonnet-5-6"
    route = "/v1/messages"
    fields = (
        "model messages system tools tool_choice stream max_tokens thinking output_config "
        "cache_control metadata service_tier stop_sequences"
    )
    call_id = r"[\w-]+"
    _INVALID = "invalid_request_error"
    errors = (
        ("overflow", 400, "prompt is too long: 9001 tokens > 9000 maximum", _INVALID),
        ("overflow", 413, "Request exceeds the maximum size", "request_too_large"),
        ("auth", 401, "invalid x-api-key", "authentication_error"),
        ("credit", 400, "Your credit balance is too low to access the Anthropic API.", _INVALID),
        ("credit", 400, "You have reached your specified API usage limits.", _INVALID),
        ("credit", 402, "There is a problem with your payment.", "billing_error"),
        ("rate_limit", 429, "This request would exceed your rate limit.", "rate_limit_error"),
        ("unknown_model", 404, "model: claude", "not_found_error"),
        ("overload", 529, "Overloaded", "overloaded_error"),
    )

    def is_authorised(self, headers):
        has_key = headers.get("x-api-key") or super().is_authorised(headers)  # as the SDK sends it
        return has_key and headers.get("anthropic-version") in ("2023-06-01", "2026-10-21")

    def error_body(self, status, message, code):
        return {"type": "error", "error": {"type": code, "message": message}}

    def listing(self, request, server):
        models = [_listed(self.model, is_recent=True), _listed(OLDER_MODEL, is_recent=False)]
        page = {"data": models, "has_more": False, "first_id": self.model, "last_id": OLDER_MODEL}
        return ({"/v1/models": page} | {f"/v1/models/{m['id']}": m for m in models}).get(
            request.path
        )

    def tools(self, body):
        return [(tool["name"], tool["input_schema"]) for tool in body.get("tools", [])]

    def entries(self, request):
        may_drop = drops_blocks(request.body, request.headers.get("anthropic-beta", ""))
        for position, message in enumerate(request.messages):
            only(message, "role content")
            entry, blocks = Entry(message["role"]), _blocks(message["content"])
            for block in blocks:
                kind = block["type"]
                only(block, f"type {_BLOCK_FIELDS[kind]}")
                if kind == "tool_result":
                    assert entry == Entry("user"), "results come first in a user message"
                    result = Entry("tool", answers=block["tool_use_id"])
                    yield _filled(result, _blocks(block["content"]))
                elif kind == "tool_use":
                    entry.calls.append((block["id"], block["name"], block["input"]))
                elif "thinking" in kind:
                    signed = block.get("thinking", ""), block.get("data") or block["signature"]
                    thought = signed_thought(request, position, *signed, may_drop=may_drop)
                    entry.thoughts.append(thought)
                else:
                    _filled(entry, [block])
            if blocks[-1]["type"] != "tool_result":
                yield entry

    def check(self, request):
        check(request)
        body = request.body
        assert body["stream"] is True
        assert 0 < body["max_tokens"] <= LISTED_REPLY
        assert json.dumps(body).count('"cache_control": {') <= 4, "more than four cache markers"
        check_thinking(request, body, body["max_tokens"])
        for tool in body.get("tools", []):
            only(tool, "type name description input_schema cache_control eager_input_streaming")
            assert not {"oneOf", "allOf"} & set(tool["input_schema"])

    def frames(self, request, turn):
        usage = {
            "input_tokens": request.tokens - CACHED_TOKENS - 2,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 2,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request.model, "usage": usage | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": message}, {"type": "ping"}]
        for index, (block, deltas) in enumerate(_content(request, turn)):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        if turn.failure_in_stream:
            failure = self.error_body(529, turn.failure_in_stream, "overloaded_error")
            return named_events([*events, failure])
        end = {"type": "message_delta", "delta": {"stop_reason": stop_reason(turn)}}
        end["usage"] = usage | {"output_tokens": OUTPUT_TOKENS}
        return named_events([*events, end, {"type": "message_stop"}])


def stop_reason(turn):
    usual = "tool_use" if turn.calls else "end_turn"
    return {None: usual, "length": "max_tokens"}.get(turn.finish, turn.finish)


def _content(request, turn):
    def deltas(kind, key, text):
        return [{"type": f"{kind}_delta", key: piece} for piece in pieces(text, turn.piece)]

    if turn.thought and turn.is_redacted:
        yield {"type": "redacted_thinking", "data": signature(request, turn.thought)}, []
    elif turn.thought:
        signed = {"type": "signature_delta", "signature": signature(request, turn.thought)}
        thinking = deltas("thinking", "thinking", shown(turn.thought, request.body))
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*thinking, signed]
    if turn.text:
        yield {"type": "text", "text": ""}, deltas("text", "text", turn.text)
    for call in turn.calls:
        block = {"type": "tool_use", "id": new_id(call, "toolu_", 24), "name": call.name}
        arguments = call.encoded if call.arguments else ""  # no arguments, no deltas
        yield block | {"input": {}}, deltas("input_json", "partial_json", arguments)


def _filled(entry, blocks):
    for block in blocks:
        if block["type"] == "image":
            source = block["source"]
            assert (source["type"], entry.role != "assistant") == ("base64", True)
            entry.images.append(image(source["data"], source["media_type"].removeprefix("image/")))
        else:
            assert block["text"].strip(), "text blocks must not be blank"
            entry.text += block["text"]
    return entry


def _listed(id, is_recent):
    yes, recent = {"supported": True}, {"supported": is_recent}
    types = {"adaptive": recent, "enabled": {"supported": not is_recent}, "disabled": yes}
    return {
        "type": "model",
        "id": id,
        "display_name": id,
        "created_at": "2026-01-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": LISTED_WINDOW,
        "max_tokens": LISTED_REPLY,
        "capabilities": {
            "image_input": yes,
            "effort": recent | dict.fromkeys(_EFFORTS, recent),
            "thinking": yes | {"types": types},
        },
    }
