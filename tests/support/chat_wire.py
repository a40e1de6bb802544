"""Chat completions: the strictest of compatible servers, and three services' dialects."""

import json
import re

from .base_wire import (
    CACHED_TOKENS,
    LISTED_REPLY,
    LISTED_WINDOW,
    OUTPUT_TOKENS,
    Entry,
    Wire,
    check,
    image_at,
    new_id,
    only,
    pieces,
    seal,
    unseal,
)

_FIELDS = "model messages tools tool_choice stream stream_options max_tokens temperature top_p"
_TOO_LONG = "This model's maximum context length is exceeded. Please reduce the messages."


class Compatible(Wire):
    name, prefix, model = "compatible", "/v1", "scripted"
    route = "/chat/completions"
    fields = f"{_FIELDS} reasoning_effort"
    reply_fields = "reasoning_content reasoning"
    call_fields = ""
    call_id = r"[\w-]{1,40}"
    alternates = True
    errors = (
        ("overflow", 400, _TOO_LONG, "context_length_exceeded"),
        ("overflow", 400, "the request exceeds the available size", "exceed_context_size_error"),
        ("overflow", 400, "litellm.ContextWindowExceededError: too large", None),
        ("auth", 401, "Authentication Fails", "authentication_error"),
        ("credit", 402, "Insufficient Balance", "unknown_error"),
        ("rate_limit", 429, "Rate limit reached", None),
        ("unknown_model", 404, "The model `scripted` does not exist.", "NotFoundError"),
        ("unknown_model", 400, "Model Not Exist", "invalid_request_error"),
        ("overload", 503, "Loading model", "unavailable_error"),
    )

    def is_authorised(self, headers):
        return self.name == "compatible" or super().is_authorised(headers)

    def error_body(self, status, message, code):
        return {"error": {"message": message, "type": code, "code": code}}

    def listing(self, request, server):
        return {"object": "list", "data": [server.listing]}

    def tools(self, body):
        assert all(tool["type"] == "function" for tool in body.get("tools", []))
        return [(t["function"]["name"], t["function"]["parameters"]) for t in body.get("tools", [])]

    def entries(self, request):
        for message in request.messages[1:]:
            entry = Entry(message["role"], answers=message.get("tool_call_id"))
            if isinstance(content := message["content"], str):
                entry.text = content
            else:
                assert entry.role == "user", "content must be a string"
                urls = [part["image_url"]["url"] for part in content if part["type"] != "text"]
                assert urls, "content without an image must be a string"
                entry.images = [image_at(url) for url in urls]
                entry.text = "".join(part.get("text", "") for part in content)
            for call in message.get("tool_calls", []):
                only(call, f"id type function {self.call_fields}")
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                entry.calls.append((call["id"], name, json.loads(arguments)))
            entry.thoughts = self.thoughts(message)
            yield entry

    def thoughts(self, message):
        return [message.get("reasoning_content") or message.get("reasoning")]

    def check(self, request):
        check(request)
        assert request.body["stream"] is True
        assert request.body["max_tokens"] > 0
        assert request.messages[0]["role"] == "system"
        wants_thought = "reasoning_content" in self.reply_fields and re.search(
            "deepseek|kimi", request.model.lower()
        )
        extra = {"assistant": f"tool_calls {self.reply_fields}", "tool": "tool_call_id name"}
        for message in request.messages:
            only(message, f"role content {extra.get(message['role'], '')}")
            for call in message.get("tool_calls", []):
                assert not wants_thought or message.get("reasoning_content"), "no reasoning_content"
                if "mistral" in request.model.lower():
                    assert re.fullmatch("[a-zA-Z0-9]{9}", call["id"]), "ids have nine characters"

    def frames(self, request, turn):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1}
        head["model"] = request.model
        chunks = self.chunks(request, turn)
        return [f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]

    def chunks(self, request, turn):
        for delta in turn.deltas or self.deltas(request, turn):
            yield {"choices": [{"index": 0, "delta": delta}]}
        if turn.failure_in_stream:
            yield self.failure(turn.failure_in_stream)
            return
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": self.finish(turn)}]}
        if self.reports_usage(request):
            yield {"choices": [], "usage": _usage(request, OUTPUT_TOKENS)}

    def reports_usage(self, request):
        return request.body.get("stream_options", {}).get("include_usage")

    def failure(self, message):
        return {"error": {"message": message, "code": 502}}

    def finish(self, turn):
        return turn.finish or ("tool_calls" if turn.calls or turn.deltas else "stop")

    def thought_deltas(self, turn):
        return [{"reasoning_content": piece} for piece in pieces(turn.thought, turn.piece)]

    def deltas(self, request, turn):
        yield {"role": "assistant", "content": ""}
        yield from self.thought_deltas(turn)
        yield from ({"content": piece} for piece in pieces(turn.text, turn.piece))
        for index, call in enumerate(turn.calls):
            id = new_id(call, "", 9) if "mistral" in request.model else new_id(call, "call_")
            start = {"id": id, "type": "function", "function": {"name": call.name, "arguments": ""}}
            yield {"tool_calls": [{"index": index, **start}]}
            for piece in pieces(call.encoded, turn.piece):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _usage(request, written):
    return {
        "prompt_tokens": request.tokens,
        "completion_tokens": written,
        "total_tokens": request.tokens + written,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }


class Gemini(Compatible):
    name, prefix, model = "gemini", "/gemini/v1beta/openai", "gemini-3.8-flash"
    fields = f"{_FIELDS} reasoning_effort extra_body"
    reply_fields, call_fields = "extra_content", "extra_content"
    alternates = False
    placeholder = "skip_thought_signature_validator"
    _QUOTA = "You exceeded your current quota, please check your plan and billing details."
    errors = (
        ("overflow", 400, "The input token count (9) exceeds the maximum number allowed.", None),
        ("auth", 400, "API key not valid. Please pass a valid API key.", None),
        ("credit", 429, _QUOTA, "GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
        ("rate_limit", 429, _QUOTA, "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"),
        ("unknown_model", 404, "models/gemini is not found for API version v1main.", None),
        ("overload", 503, "The model is overloaded. Please try again later.", None),
    )

    def error_body(self, status, message, code, delay="0.01s"):
        names = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        error = {"code": status, "message": message}
        error["status"] = names.get(status, "INVALID_ARGUMENT")
        if code:
            kind = "type.googleapis.com/google.rpc."
            error["details"] = [
                {"@type": f"{kind}QuotaFailure", "violations": [{"quotaId": code}]},
                {"@type": f"{kind}RetryInfo", "retryDelay": delay},
            ]
        return [{"error": error}]

    def listing(self, request, server):
        if request.path == "/models":
            return {"object": "list", "data": [{"id": f"models/{self.model}", "object": "model"}]}
        return None

    def thoughts(self, message):
        assert "<thought>" not in str(message["content"]), "a thought sent back as text"
        signatures = filter(None, map(_signature, message.get("tool_calls", [])))
        return [unseal(self.name, each) for each in signatures if each != self.placeholder]

    def check(self, request):
        super().check(request)
        if thinking := _thinking(request):
            only(thinking, "include_thoughts thinking_level thinking_budget")
            assert "reasoning_effort" not in request.body, "reasoning_effort with thinking_config"
            assert not {"thinking_level", "thinking_budget"} <= set(thinking)
            assert thinking.get("thinking_level", "low") in ("minimal", "low", "medium", "high")
        for keyword in ("$schema", "additionalProperties", "const", "exclusiveMinimum"):
            assert f'"{keyword}":' not in json.dumps(request.body.get("tools")), keyword
        for message in reversed(request.messages):
            if message["role"] == "user":
                break
            for call in message.get("tool_calls", [])[:1]:
                assert _signature(call), "Function call is missing a thought_signature"

    def chunks(self, request, turn):
        chunks = [chunk for chunk in super().chunks(request, turn) if "usage" not in chunk]
        for left, chunk in zip(range(len(chunks) - 1, -1, -1), chunks, strict=True):
            so_far = {"usage": _usage(request, max(OUTPUT_TOKENS - left, 1))}
            yield chunk | (so_far if self.reports_usage(request) else {})

    def failure(self, message):
        return self.error_body(503, message, None)[0]

    def finish(self, turn):
        return turn.finish or "stop"

    def deltas(self, request, turn):
        if turn.thought and _thinking(request).get("include_thoughts"):
            marked = {"role": "assistant", "extra_content": {"google": {"thought": True}}}
            first, *rest = pieces(turn.thought, turn.piece)
            yield from (marked | {"content": piece} for piece in [f"<thought>{first}", *rest])
            yield {"role": "assistant", "content": f"</thought>{turn.text[: turn.piece]}"}
        else:
            yield {"role": "assistant", "content": turn.text[: turn.piece]}
        yield from ({"content": piece} for piece in pieces(turn.text, turn.piece)[1:])
        signed = {"extra_content": {"google": {"thought_signature": seal(self.name, turn.thought)}}}
        for call in turn.calls:  # whole, with no index and no id
            function = {"name": call.name, "arguments": call.encoded}
            yield {"tool_calls": [{"id": "", "type": "function", "function": function} | signed]}
            signed = {}


def _signature(call):
    return call.get("extra_content", {}).get("google", {}).get("thought_signature")


def _thinking(request):
    return request.body.get("extra_body", {}).get("google", {}).get("thinking_config", {})


class OpenRouter(Compatible):
    name, prefix, model = "openrouter", "/openrouter/api/v1", "anthropic/claude-sonnet-5.6"
    fields = f"{_FIELDS} provider models reasoning debug cache_control prompt_cache_key session_id"
    reply_fields = "reasoning reasoning_details"
    alternates = False
    errors = (
        ("overflow", 400, "This endpoint's maximum context length is 9000 tokens.", None),
        (
            "overflow",
            400,
            "Provider returned error",
            "prompt is too long: 9001 tokens > 9000 maximum",
        ),
        ("auth", 401, "User not found.", None),
        ("credit", 402, "This request requires more credits, or fewer max_tokens.", None),
        ("rate_limit", 429, "Provider returned error", "temporarily rate-limited upstream"),
        ("unknown_model", 400, "anthropic/claude is not a valid model ID", None),
        ("unknown_model", 404, "No endpoints found for anthropic/claude.", None),
        ("overload", 502, "Provider returned error", "Overloaded"),
        ("overload", 503, "No available provider meets your routing requirements", None),
    )

    def error_body(self, status, message, code):
        raw = json.dumps({"type": "error", "error": {"message": code}})
        upstream = {"metadata": {"provider_name": "Upstream Inc", "raw": raw}} if code else {}
        return {"error": {"code": status, "message": message} | upstream}

    def listing(self, request, server):
        def listed(id, inputs, parameters):
            return {
                "id": id,
                "context_length": LISTED_WINDOW,
                "architecture": {"input_modalities": inputs, "output_modalities": ["text"]},
                "top_provider": {"max_completion_tokens": LISTED_REPLY},
                "pricing": {"prompt": "0.000003", "completion": "0.000015"},
                "supported_parameters": ["max_tokens", *parameters],
            }

        able = listed(self.model, ["text", "image"], ["tools", "reasoning"])
        return (
            {"data": [able, listed("plain/text", ["text"], [])]}
            if request.path == "/models"
            else None
        )

    def _details(self, thought):
        token, form = seal(self.name, thought), {"format": "anthropic-claude-v1"}
        return [
            {"type": "reasoning.text", "index": 0, "text": thought, "signature": token} | form,
            {"type": "reasoning.encrypted", "index": 1, "data": token} | form,
        ]

    def thoughts(self, message):
        if not (details := message.get("reasoning_details")):
            return []
        assert details == self._details(details[0]["text"]), f"altered reasoning: {details}"
        return [details[0]["text"]]

    def thought_deltas(self, turn):
        if not turn.thought:
            return
        text, encrypted = self._details(turn.thought)
        head = {key: text[key] for key in ("type", "index", "format")}
        for piece in pieces(turn.thought, turn.piece):
            yield {"reasoning": piece, "reasoning_details": [head | {"text": piece}]}
        yield {"reasoning": None, "reasoning_details": [head | {"signature": text["signature"]}]}
        yield {"reasoning": None, "reasoning_details": [encrypted]}

    def check(self, request):
        super().check(request)
        only(request.body.get("provider", {}), "order allow_fallbacks require_parameters sort")
        only(request.body.get("reasoning", {}), "effort max_tokens enabled exclude summary")

    def frames(self, request, turn):
        return [": OPENROUTER PROCESSING\n\n", *super().frames(request, turn)]

    def chunks(self, request, turn):
        if request.body.get("debug", {}).get("echo_upstream_body"):
            yield {"choices": [], "debug": {"echo_upstream_body": {"model": "as-sent-upstream"}}}
        yield from super().chunks(request, turn)

    def reports_usage(self, request):
        return True

    def failure(self, message):
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        return super().failure(message) | {"choices": [choice]}


class Cloudflare(Compatible):
    name, prefix = "cloudflare", "/cloudflare/client/v4/accounts/0123abcd/ai/v1"
    model = "@cf/moonshotai/kimi-k2.7-code"
    errors = (
        ("overflow", 413, "AiError: The estimated number of tokens exceeded the limit.", 5021),
        ("auth", 401, "Authentication error", 10000),
        ("credit", 429, "AiError: You have used up your daily free allocation of neurons.", 3036),
        ("rate_limit", 429, "Too many requests", 971),
        ("unknown_model", 400, "AiError: No such model @cf/a/b or task", 5007),
        ("overload", 429, "AiError: Capacity temporarily exceeded, please try again.", 3040),
    )

    def error_body(self, status, message, code):
        return {"errors": [{"code": code, "message": message}], "success": False, "result": {}}

    def check(self, request):
        super().check(request)
        assert request.model.startswith(("@cf/", "@hf/")), "No such model"

    def listing(self, request, server):
        if not request.path.endswith("/ai/models/search"):
            return None
        facts = {"context_window": str(LISTED_WINDOW), "function_calling": "true"}
        facts |= {"vision": "true", "reasoning": "true"}
        listed = {
            "id": "5f0c2f0e-0000-4000-8000-000000000000",
            "name": self.model,
            "task": {"name": "Text Generation"},
            "properties": [{"property_id": key, "value": value} for key, value in facts.items()],
        }
        return {"success": True, "result": [listed], "result_info": {"page": 1, "total_count": 1}}
