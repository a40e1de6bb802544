"""Ollama's /api/chat."""

import json

from .base_wire import OUTPUT_TOKENS, Entry, Wire, check, image, only, pieces


class Ollama(Wire):
    name, model, route = "ollama", "scripted", "/api/chat"
    fields = "model messages tools stream options think truncate shift keep_alive format"
    errors = (
        ("overflow", 400, "the input length exceeds the context length", None),
        ("auth", 401, "unauthorized", None),
        ("rate_limit", 429, "too many concurrent requests", None),
        ("unknown_model", 404, "model 'scripted' not found", None),
        ("overload", 503, "server busy, please try again.  maximum pending requests", None),
    )

    def content_type(self, request):
        return "application/x-ndjson"

    def is_authorised(self, headers):
        return True

    def error_body(self, status, message, code):
        return {"error": message}

    def listing(self, request, server):
        if request.path == "/api/tags":
            return {"models": [{"name": server.listing["id"], "model": server.listing["id"]}]}
        return {"version": "0.30.0"} if request.path == "/api/version" else None

    def show(self, name, server):
        if name != server.listing["id"] or not server.listed_by_ollama:
            return 404, {"error": f"model '{name}' not found"}
        facts = {"general.architecture": "llama", "llama.context_length": server.window}
        return 200, {"model_info": facts, "capabilities": server.capabilities}

    def tools(self, body):
        return [(t["function"]["name"], t["function"]["parameters"]) for t in body.get("tools", [])]

    def entries(self, request):
        for message in request.messages[1:]:
            only(message, "role content thinking images tool_calls tool_name tool_call_id")
            functions = [call["function"] for call in message.get("tool_calls", [])]
            yield Entry(
                message["role"],
                message["content"],
                [image(data) for data in message.get("images", [])],
                [message.get("thinking")],
                # A result finds its call by name and order alone.
                [(each["name"], each["name"], each["arguments"]) for each in functions],
                message.get("tool_name"),
            )

    def check(self, request):
        check(request)
        assert request.messages[0]["role"] == "system"
        # The real server takes these two silently, and then drops the start of the conversation.
        assert request.body["options"]["num_ctx"] > 0
        assert request.body["truncate"] is False
        assert request.body.get("think") in (None, True, False, "low", "medium", "high", "max")

    def objection(self, request, server):
        asked = {"tools": request.tools, "thinking": request.body.get("think")}
        for ability, is_used in (asked | {"vision": request.images}).items():
            if is_used and ability not in server.capabilities:
                return 400, {"error": f'"{request.model}" does not support {ability}'}, {}
        return None

    def frames(self, request, turn):
        messages = [{"thinking": piece} for piece in pieces(turn.thought, turn.piece)]
        messages += [{"content": piece} for piece in pieces(turn.text, turn.piece)]
        messages += [
            {"tool_calls": [{"function": {"index": i, "name": c.name, "arguments": c.arguments}}]}
            for i, c in enumerate(turn.calls)
            if isinstance(c.arguments, dict)  # the server passes on only what it could parse
        ]
        blank = {"role": "assistant", "content": ""}
        parts = [{"message": blank | message, "done": False} for message in messages]
        end = {"prompt_eval_count": request.tokens, "eval_count": OUTPUT_TOKENS}
        if turn.failure_in_stream:
            parts.append({"error": turn.failure_in_stream})
        else:
            end["done_reason"] = turn.finish or "stop"
            parts.append({"message": blank, "done": True, **end})
        return [json.dumps({"model": request.model} | part) + "\n" for part in parts]
