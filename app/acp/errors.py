"""Piton's failures as the protocol's errors."""

from acp import RequestError

from ...core.text import printable


def error_for(kind: str, message: str) -> RequestError:
    """Editors show the message, so it says what to do. `kind` is the name that `--json` gives."""
    usual = RequestError.invalid_params() if kind == "usage" else RequestError.internal_error()
    return RequestError(usual.code, printable(message), {"kind": kind})
