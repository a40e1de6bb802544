"""Telling what a server's refusal means. Each service has its own words and status for it."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from ..core.errors import ProviderError, ProviderFailure
from ..core.text import one_line
from .endpoints import Endpoint

# What reading an answer of the wrong shape raises.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)

# The first that matches wins, whatever the status.
_BY_WORDING: dict[ProviderFailure, str] = {
    "overflow": r"context_length_exceeded|exceed_context_size|ContextWindowExceeded"
    r"|(prompt|input) is too long|maximum (context|prompt) length|context size has been exceeded"
    r'|exceeds the (available )?context|input token count.* exceeds the maximum|"code": ?5021',
    "credit": r"insufficient_quota|credit balance|available credits|spend(ing)? limit|PerDay"
    r'|API usage limits|"code": ?3036',
    "auth": r"API key not valid|valid API key|API_KEY_INVALID|incorrect API key"
    r"|authentication_error",
    "unknown_model": r"model_not_found|not a valid model|model identifier is invalid"
    r'|model not (found|exist)|on-demand throughput|"code": ?5007',
    "overload": r'overloaded_error|"code": ?3040',
    "rate_limit": r"rate_limit_(exceeded|error)|throttlingException",
}
_BY_STATUS: dict[int, ProviderFailure] = {
    401: "auth",
    402: "credit",
    403: "auth",
    404: "unknown_model",
    408: "network",
    413: "overflow",
    424: "overload",  # Bedrock's, for a fault of the model
    429: "rate_limit",
}
_WINDOW = re.compile(
    r'(?:maximum (?:context|prompt) length is |"n_ctx": ?|tokens allowed \(?)(\d+)|> (\d+) maximum'
)
_STATUS_IN_STREAM = re.compile(r'"code": ?"?([45]\d\d)\b')
_REQUEST_AT_FAULT = re.compile(r"invalid_request_error|validationException|invalid_prompt")


def refused(
    endpoint: Endpoint, status: int | None, body: str, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """`status` is None for an error that came in the middle of a stream."""
    wait = _wait(body, headers or {})
    body = body[:100_000]
    kind = _kind(status, body)
    if status == 402 and wait:  # OpenRouter's, while credit is held by requests under way
        kind = "rate_limit"
    said = message_in(body)
    for secret in (endpoint.key, *endpoint.headers.values()):
        if secret and len(secret) > 6:
            said = said.replace(secret, "[key]")
    answered = f"answered {status}" if status else "failed in mid-reply"
    message = f"{endpoint.address} {answered}: {one_line(said, 400).rstrip('.')}."
    error = ProviderError(kind, f"{message} {_advice(kind, said, endpoint)}".strip(), wait, status)
    if kind == "overflow" and (quoted := _WINDOW.search(body)):
        error.window = int(next(filter(None, quoted.groups())))
    return error


def unreachable(endpoint: Endpoint, detail: object) -> ProviderError:
    why = one_line(str(detail), 200).rstrip(".") or "no connection"
    return ProviderError(
        "network",
        f"No whole reply from {endpoint.address} ({why}). "
        "Check that the server is running and that the address is right.",
    )


def _kind(status: int | None, body: str) -> ProviderFailure:
    for kind, wording in _BY_WORDING.items():
        if re.search(wording, body, re.IGNORECASE):
            return kind
    if status is None and (quoted := _STATUS_IN_STREAM.search(body)):
        status = int(quoted[1])
    if status is None:
        return "request" if _REQUEST_AT_FAULT.search(body) else "overload"
    return "overload" if status >= 500 else _BY_STATUS.get(status, "request")


def _wait(body: str, headers: Mapping[str, str]) -> float:
    after = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", after):
        return float(after)
    if date := parsedate_tz(after):
        return max(mktime_tz(date) - time.time(), 0)
    in_body = re.search(r'"retryDelay": ?"(\d+(\.\d+)?)s"', body)  # Gemini's
    return float(in_body[1]) if in_body else 0


def _advice(kind: ProviderFailure, said: str, endpoint: Endpoint) -> str:
    match kind:
        case "auth" if endpoint.provider.type == "bedrock" and not endpoint.key:
            return "Renew your AWS credentials, and check that they may call this model."
        case "auth" if endpoint.key_variable:
            return f"Put a valid key in {endpoint.key_variable}."
        case "auth":
            return "Name the key's variable with api_key_env in the provider's settings."
        case "unknown_model" if "on-demand throughput" in said:
            return f"Name an inference profile, such as global.{endpoint.model}."
        case "unknown_model":
            return "Check the address, or name a model that it serves with --model."
        case "credit":
            return "Add credit, or choose another model with --model."
        case "rate_limit" | "overload":
            return "Try again later."
        case "request":
            return "--debug-llm shows the request."
        case _:
            return ""


def message_in(body: str) -> str:
    try:
        found: Any = json.loads(body)
    except (ValueError, RecursionError):
        return body or "no reason given"
    while True:
        match found:
            case [first, *_]:
                found = first
            case {"message": str(outer), "metadata": {"raw": raw} as upstream}:  # OpenRouter's
                inner = message_in(raw if isinstance(raw, str) else json.dumps(raw))
                return f"{outer} ({upstream.get('provider_name') or 'upstream'}: {inner})"
            case {"message": inner} | {"Message": inner} | {"error": inner} | {"errors": inner}:
                found = inner
            case {"detail": inner}:
                found = inner
            case _:
                return found if isinstance(found, str) else body
