"""The Responses API, as OpenAI and xAI serve it."""

import json
import secrets

from .base_wire import (
    CACHED_TOKENS,
    OUTPUT_TOKENS,
    Entry,
    Wire,
    check,
    image_at,
    named_events,
    new_id,
    only,
    pieces,
    seal,
    unseal,
)

_ITEM_FIELDS = {
    "message": "role content phase",
    "reasoning": "summary content encrypted_content",
    "function_call": "call_id name arguments",
    "function_call_output": "call_id output",
}


class OpenAI(Wire):
    name, prefix, model = "openai", "/openai/v1", "gpt-6.2-sol"
    route = "/responses"
    fields = (
        "model input instructions tools tool_choice parallel_tool_calls stream store include text "
        "reasoning max_output_tokens prompt_cache_key service_tier truncation metadata user"
    )
    errors = (
        ("overflow", 400, "Your input exceeds the context window.", "context_length_exceeded"),
        ("auth", 401, "Incorrect API key provided: sk-***.", "invalid_api_key"),
        ("credit", 429, "You exceeded your current quota.", "insufficient_quota"),
        ("rate_limit", 429, "Rate limit reached on tokens per min (TPM).", "rate_limit_exceeded"),
        ("unknown_model", 404, "The model does not exist or you lack access.", "model_not_found"),
        ("overload", 503, "The engine is currently overloaded.", None),
    )

    def error_body(self, status, message, code):
        return {"error": {"message": message, "type": "error", "param": None, "code": code}}

    def listing(self, request, server):
        listed = {"id": self.model, "object": "model", "created": 1, "owned_by": self.name}
        return {"object": "list", "data": [listed]} if request.path == "/models" else None

    def tools(self, body):
        return [(tool["name"], tool["parameters"]) for tool in body.get("tools", [])]

    def entries(self, request):
        items, reply = request.messages, None
        for item in items[items[0].get("role") in ("system", "developer") :]:
            kind = item.get("type", "message")
            only(item, f"type id status {_ITEM_FIELDS[kind]}")
            if kind == "function_call_output" or item.get("role", "assistant") != "assistant":
                yield from [reply] if reply else []
                content, reply = item.get("output", item.get("content")), None
                entry = Entry(item.get("role", "tool"), answers=item.get("call_id"))
                yield _filled(entry, content, "input_text")
                continue
            reply = reply or Entry("assistant")
            if kind == "reasoning":
                assert item["id"].startswith("rs_")
                assert isinstance(item["summary"], list)
                reply.thoughts.append(unseal(self.name, item["encrypted_content"]))
            elif kind == "function_call":
                reply.calls.append((item["call_id"], item["name"], json.loads(item["arguments"])))
            else:
                _filled(reply, item["content"], "output_text")
        yield from [reply] if reply else []

    def check(self, request):
        check(request)
        body, items = request.body, request.messages
        assert body["stream"] is True
        assert body["store"] is False, "the service would keep the conversation"
        assert body["max_output_tokens"] >= 16
        assert len(body.get("prompt_cache_key", "")) <= 64
        only(body.get("reasoning", {}), "effort summary")
        for tool in body.get("tools", []):
            only(tool, "type name description parameters strict")
            # Left unsaid, OpenAI makes every optional argument required.
            assert tool.get("strict") is False or self.name != "openai", "strict must be false"
        ids = [item["id"] for item in items if "id" in item]
        assert len(ids) == len(set(ids)), "an item is sent twice"
        for id in ids:
            needed = id.partition("_after_")[2]
            assert not needed or needed in ids, f"{id} without its required reasoning item"
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                is_output = following.get("type") in ("function_call", "reasoning")
                assert is_output or following.get("role") == "assistant", "reasoning with no sequel"

    def summarises(self, request):
        return request.body.get("reasoning", {}).get("summary")

    def frames(self, request, turn):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": request.model}
        begun = response | {"status": "in_progress", "output": []}
        events, output = [{"type": "response.created", "response": begun}], []
        for index, (item, blank, steps) in enumerate(self._items(request, turn)):
            at = {"output_index": index}
            events.append({"type": "response.output_item.added", "item": item | blank} | at)
            for kind, step in steps:
                events.append({"type": f"response.{kind}", "item_id": item["id"]} | at | step)
            events.append({"type": "response.output_item.done", "item": item} | at)
            output.append(item)
        end = {"status": "completed", "output": output, "usage": _usage(request)}
        if turn.failure_in_stream:
            error = {"code": "server_error", "message": turn.failure_in_stream}
            end |= {"status": "failed", "error": error, "usage": None}
        elif turn.finish == "length":
            end |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        events.append({"type": f"response.{end['status']}", "response": response | end})
        return named_events(event | {"sequence_number": n} for n, event in enumerate(events))

    def _items(self, request, turn):
        """Each item when it is done, how it differs at its start, and the events between."""

        def deltas(kind, text, **at):
            return [(f"{kind}.delta", at | {"delta": piece}) for piece in pieces(text, turn.piece)]

        after = ""
        if turn.thought:
            shown = turn.thought if self.summarises(request) else ""
            item = {"type": "reasoning", "id": f"rs_{secrets.token_hex(4)}"}
            item["summary"] = [{"type": "summary_text", "text": shown}] if shown else []
            if "reasoning.encrypted_content" in request.body.get("include", []):
                item["encrypted_content"] = seal(self.name, turn.thought)
            part = {"summary_index": 0, "part": {"type": "summary_text", "text": ""}}
            steps = [("reasoning_summary_part.added", part)] if shown else []
            steps += deltas("reasoning_summary_text", shown, summary_index=0)
            yield item, {"summary": [], "encrypted_content": "unfinished"}, steps
            after = f"_after_{item['id']}"
        status = {"status": "incomplete" if turn.finish == "length" else "completed"}
        if turn.text:
            part = {"type": "output_text", "text": turn.text, "annotations": []}
            item = {"type": "message", "id": f"msg_{secrets.token_hex(4)}{after}"}
            item |= {"role": "assistant", "content": [part]} | status
            steps = [("content_part.added", {"content_index": 0, "part": part | {"text": ""}})]
            steps += deltas("output_text", turn.text, content_index=0, logprobs=[])
            steps += [("output_text.done", {"content_index": 0, "text": turn.text})]
            yield item, {"content": [], "status": "in_progress"}, steps
        for call in turn.calls:
            item = {"type": "function_call", "id": f"fc_{secrets.token_hex(4)}{after}"} | status
            item |= {"call_id": new_id(call, "call_", 24), "name": call.name}
            steps = deltas("function_call_arguments", call.encoded)
            steps += [("function_call_arguments.done", {"arguments": call.encoded})]
            blank = {"arguments": "", "status": "in_progress"}
            yield item | {"arguments": call.encoded}, blank, steps


def _filled(entry, content, text_type):
    for part in [{"type": text_type, "text": content}] if isinstance(content, str) else content:
        if part["type"] == "input_image" and entry.role != "assistant":
            entry.images.append(image_at(part["image_url"]))
        else:
            assert part["type"] == text_type, f"{part['type']} in the role {entry.role}"
            entry.text += part["text"]
    return entry


def _usage(request):
    return {
        "input_tokens": request.tokens,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 2},
        "total_tokens": request.tokens + OUTPUT_TOKENS,
    }


class XAI(OpenAI):
    name, prefix, model = "xai", "/xai/v1", "grok-4.7"
    _INVALID = "Client specified an invalid argument"
    _SPENT = "Your team has either used all available credits or reached its spending limit."
    _EXHAUSTED = "Some resource has been exhausted"
    errors = (
        ("overflow", 400, "This model's maximum prompt length is 9000 tokens.", _INVALID),
        ("auth", 400, "Incorrect API key provided: xa***ey.", _INVALID),
        ("credit", 403, _SPENT, "The caller does not have permission to execute the operation"),
        ("credit", 429, _SPENT, _EXHAUSTED),
        ("rate_limit", 429, "Too many requests for your team.", _EXHAUSTED),
        ("unknown_model", 400, "Model not found: grok", _INVALID),
        ("unknown_model", 404, "The model grok does not exist.", "Some entity was not found"),
        ("overload", 503, "Service temporarily unavailable.", "The service is unavailable"),
    )

    def error_body(self, status, message, code):
        return {"code": code, "error": message}

    def summarises(self, request):
        return True
