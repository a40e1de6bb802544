"""Telling what a server's refusal means. Each service has its own words and status for it."""

import json
import re
from typing import Any

from ..core.errors import ProviderError, ProviderFailure
from ..core.text import one_line
from .endpoints import Endpoint

_BY_WORDING: dict[ProviderFailure, re.Pattern[str]] = {
    "overflow": re.compile(
        r"context_length_exceeded|exceed_context_size|ContextWindowExceeded|prompt is too long"
        r"|maximum (context|prompt) length|exceeds the (context|maximum number of tokens)"
        r"|input is too long|context size has been exceeded",
        re.IGNORECASE,
    ),
    "credit": re.compile(r"insufficient_quota|credit balance|available credits", re.IGNORECASE),
    "unknown_model": re.compile(r"model_not_found|not a valid model", re.IGNORECASE),
}
_BY_STATUS: dict[int, ProviderFailure] = {
    401: "auth",
    402: "credit",
    403: "auth",
    404: "unknown_model",
    408: "network",
    413: "overflow",
    429: "rate_limit",
}


def refused(
    endpoint: Endpoint, status: int | None, body: str, retry_after: str = ""
) -> ProviderError:
    """`status` is None for an error that came in the middle of a stream."""
    kind = _kind(status, body)
    said = _message_in(body)
    if endpoint.key:
        said = said.replace(endpoint.key, "[key]")
    answered = f"answered {status}" if status else "failed in mid-reply"
    message = f"{endpoint.address} {answered}: {one_line(said, 300).rstrip('.')}."
    wait = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else 0
    return ProviderError(kind, f"{message} {_advice(kind, endpoint)}".strip(), wait)


def unreachable(endpoint: Endpoint, detail: object) -> ProviderError:
    return ProviderError(
        "network",
        f"No whole reply from {endpoint.address} ({one_line(str(detail), 200).rstrip('.')}). "
        "Check that the server is running and that the address is right.",
    )


def _kind(status: int | None, body: str) -> ProviderFailure:
    for kind, wording in _BY_WORDING.items():
        if wording.search(body):
            return kind
    if status is None or status >= 500:
        return "overload"
    return _BY_STATUS.get(status, "request")


def _advice(kind: ProviderFailure, endpoint: Endpoint) -> str:
    match kind:
        case "auth" if endpoint.key_variable:
            return f"Put a valid key in {endpoint.key_variable}."
        case "auth":
            return "Name the key's variable with api_key_env in the provider's settings."
        case "unknown_model":
            return "Check the address, or name a model that it serves with --model."
        case "credit":
            return "Add credit, or choose another model with --model."
        case "rate_limit" | "overload":
            return "Try again later."
        case _:
            return ""


def _message_in(body: str) -> str:
    try:
        found: Any = json.loads(body)
    except ValueError:
        return body or "no reason given"
    while True:
        match found:
            case [first, *_]:
                found = first
            case {"message": inner} | {"error": inner} | {"errors": inner} | {"detail": inner}:
                found = inner
            case _:
                return found if isinstance(found, str) else body
