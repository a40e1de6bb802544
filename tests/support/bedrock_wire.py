"""Bedrock's Converse API, streamed in binary frames or whole, and its two listings."""

import base64
import json
import re
import struct
import zlib

from .anthropic_wire import (
    check_thinking,
    drops_blocks,
    shown,
    signature,
    signed_thought,
    stop_reason,
)
from .base_wire import CACHED_TOKENS, OUTPUT_TOKENS, Entry, Wire, check, image, new_id, pieces

UNSTREAMED_MODEL = "us.meta.llama3-3-70b-instruct-v1:0"
ON_DEMAND_MODEL = "mistral.devstral-2-123b"
_INVALID = "ValidationException"


class Bedrock(Wire):
    name, prefix, model = "bedrock", "/bedrock", "global.anthropic.claude-sonnet-5-6"
    route = r"/model/.+/converse(-stream)?"
    fields = (
        "messages system inferenceConfig toolConfig additionalModelRequestFields outputConfig "
        "requestMetadata performanceConfig serviceTier"
    )
    call_id = r"[\w.:-]{1,64}"
    errors = (
        ("overflow", 400, "Input is too long for requested model.", _INVALID),
        ("overflow", 400, "The model returned the following errors: prompt is too long", _INVALID),
        ("auth", 403, "The security token is invalid.", "UnrecognizedClientException"),
        ("auth", 403, "You don't have access to the model.", "AccessDeniedException"),
        ("rate_limit", 429, "Too many tokens, please wait.", "ThrottlingException"),
        ("unknown_model", 400, "The provided model identifier is invalid.", _INVALID),
        ("overload", 503, "Bedrock is unable to process it.", "ServiceUnavailableException"),
    )

    def content_type(self, request):
        return "application/" + ("vnd.amazon.eventstream" if _streams(request) else "json")

    def is_authorised(self, headers):
        signed = r"AWS4-HMAC-SHA256 Credential=\w+/\d{8}/[\w-]+/bedrock/aws4_request, .+"
        return re.fullmatch(rf"{signed}|Bearer \S+", headers.get("authorization", ""))

    def error(self, kind, status, message, code):
        return status, {"message": message}, {"x-amzn-errortype": code or _INVALID}

    def listing(self, request, server):
        if request.path == "/inference-profiles":
            profile = {"status": "ACTIVE", "type": "SYSTEM_DEFINED"}
            ids = (self.model, UNSTREAMED_MODEL)
            return {"inferenceProfileSummaries": [profile | {"inferenceProfileId": i} for i in ids]}
        models = [
            {"modelId": id, "inputModalities": ["TEXT"], "outputModalities": ["TEXT"]}
            | {"inferenceTypesSupported": [way], "modelLifecycle": {"status": "ACTIVE"}}
            for id, way in [
                (ON_DEMAND_MODEL, "ON_DEMAND"),
                (self.model.removeprefix("global."), "INFERENCE_PROFILE"),
            ]
            if request.query.get("byInferenceType", way) == way
        ]
        return {"modelSummaries": models} if request.path == "/foundation-models" else None

    def tools(self, body):
        tools = body.get("toolConfig", {}).get("tools", [])
        specs = [tool["toolSpec"] for tool in tools if "cachePoint" not in tool]
        assert all(spec.get("description") != "" for spec in specs)
        return [(spec["name"], spec["inputSchema"]["json"]) for spec in specs]

    def entries(self, request):
        for position, message in enumerate(request.messages):
            entry = Entry(message["role"])
            blocks = [block for block in message["content"] if "cachePoint" not in block]
            kinds = {kind for block in blocks for kind in block}
            is_mixed = "text" in kinds and kinds & {"toolUse", "toolResult"}
            assert not (is_mixed and "meta." in request.model), "text beside calls or results"
            for block in blocks:
                ((kind, value),) = block.items()
                if kind == "toolResult":
                    assert entry == Entry("user"), "results come first in a user message"
                    result = _filled(Entry("tool", answers=value["toolUseId"]), value["content"])
                    assert _is_able(request) or not result.images, "an image in a result"
                    assert _is_able(request) or "status" not in value, "status is not supported"
                    yield result
                elif kind == "toolUse":
                    entry.calls.append((value["toolUseId"], value["name"], value["input"]))
                elif kind == "reasoningContent":
                    entry.thoughts.append(_thought(request, position, value))
                else:
                    _filled(entry, [block])
            if "toolResult" not in blocks[-1]:
                yield entry

    def check(self, request):
        check(request)
        body, roles = request.body, [message["role"] for message in request.messages]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles must alternate"
        assert request.tools or not (request.calls or "toolConfig" in body), "toolConfig is needed"
        points = json.dumps(body).count('"cachePoint": {')
        assert points <= (4 if _is_able(request) else 0), "too many cache points for this model"
        limit = body["inferenceConfig"]["maxTokens"]
        if "claude" in request.model:
            assert "temperature" not in body["inferenceConfig"]
            check_thinking(request, _fields(request), limit)
        else:
            assert not {"thinking", "output_config"} & set(_fields(request)), "Claude's own fields"

    def objection(self, request, server):
        if request.model.startswith("anthropic."):
            message = (
                f"Invocation of model ID {request.model} with on-demand throughput isn't "
                "supported. Retry your request with the ID or ARN of an inference profile."
            )
            return self.error(None, 400, message, _INVALID)
        if request.model == UNSTREAMED_MODEL and request.tools and _streams(request):
            message = "This model doesn't support tool use in streaming mode."
            return self.error(None, 400, message, _INVALID)
        return None

    def frames(self, request, turn):
        cached = CACHED_TOKENS if _is_able(request) else 0
        usage = {"inputTokens": request.tokens - cached, "cacheReadInputTokens": cached}
        usage |= {"outputTokens": OUTPUT_TOKENS, "totalTokens": request.tokens + OUTPUT_TOKENS}
        end = {"usage": usage, "metrics": {"latencyMs": 1}}
        stop = {"stopReason": stop_reason(turn)}
        if not _streams(request):
            content = [{"text": turn.text}] if turn.text else []
            content += [{"toolUse": _use(call) | {"input": call.arguments}} for call in turn.calls]
            output = {"message": {"role": "assistant", "content": content}}
            return [json.dumps({"output": output} | stop | end)]
        frames = [_frame("messageStart", {"role": "assistant"})]
        for index, (start, deltas) in enumerate(_content(request, turn)):
            at = {"contentBlockIndex": index}
            frames += [_frame("contentBlockStart", at | {"start": start})] if start else []
            frames += [_frame("contentBlockDelta", at | {"delta": delta}) for delta in deltas]
            frames.append(_frame("contentBlockStop", at))
        if turn.failure_in_stream:
            failure = {"message": turn.failure_in_stream}
            return [*frames, _frame("serviceUnavailableException", failure, "exception")]
        return [*frames, _frame("messageStop", stop), _frame("metadata", end)]


def _streams(request):
    return request.path.endswith("-stream")


def _is_able(request):
    """To cache, and to take images and a status in a result."""
    return bool(re.search("claude|nova", request.model))


def _fields(request):
    return request.body.get("additionalModelRequestFields", {})


def _thought(request, position, content):
    if "redactedContent" in content:
        signed = "", base64.b64decode(content["redactedContent"]).decode()
    else:
        signed = content["reasoningText"]["text"], content["reasoningText"]["signature"]
    may_drop = drops_blocks(_fields(request), _fields(request).get("anthropic_beta", []))
    return signed_thought(request, position, *signed, may_drop=may_drop)


def _filled(entry, blocks):
    for block in blocks:
        if "image" in block:
            assert entry.role != "assistant"
            entry.images.append(image(block["image"]["source"]["bytes"], block["image"]["format"]))
        else:
            assert block["text"].strip(), "text blocks must not be blank"
            entry.text += block["text"]
    return entry


def _use(call):
    return {"toolUseId": new_id(call, "tooluse_", 22), "name": call.name}


def _content(request, turn):
    if turn.thought:
        token = signature(request, turn.thought)
        parts = [{"text": p} for p in pieces(shown(turn.thought, _fields(request)), turn.piece)]
        parts.append({"signature": token})
        if turn.is_redacted:
            parts = [{"redactedContent": base64.b64encode(token.encode()).decode()}]
        yield None, [{"reasoningContent": part} for part in parts]
    if turn.text:
        yield None, [{"text": piece} for piece in pieces(turn.text, turn.piece)]
    for call in turn.calls:
        parts = pieces(call.encoded, turn.piece) if call.arguments else [""]
        yield {"toolUse": _use(call)}, [{"toolUse": {"input": part}} for part in parts]


def _frame(name, payload, kind="event"):
    """Two lengths and their checksum, the headers, the payload, and a checksum of it all."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    data = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))
