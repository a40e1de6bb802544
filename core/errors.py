"""Failures that Piton expects. Each message says what happened and what to do next."""

import errno
from typing import Literal

ProviderFailure = Literal[
    "auth", "credit", "rate_limit", "unknown_model", "overflow", "overload", "network", "request"
]
ToolFailure = Literal[
    "unknown_tool",
    "bad_arguments",
    "failed",
    "stale",
    "refused",  # by the policy
    "denied",  # by the user
    "exit_status",
    "timeout",
    "cancelled",
    "outcome_unknown",
]
_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


class PitonError(Exception):
    """The base of all of them. `kind` is the stable name that scripts see."""

    kind: str = "internal"

    @staticmethod
    def of(error: Exception, where_to_look: str) -> "PitonError":
        """Any failure, as the user is told it."""
        if isinstance(error, PitonError):
            return error
        if isinstance(error, OSError) and error.errno in _STORAGE_ERRORS:
            place = f" ({error.filename})" if error.filename else ""
            return StorageError(
                f"{error.strerror}{place}. Free some space or mend the permissions."
            )
        return PitonError(f"Piton met {error!r}. {where_to_look}")


class UsageError(PitonError):
    """A wrong flag, setting or id. Nothing ran."""

    kind = "usage"


class MissingExtra(UsageError):
    def __init__(self, what: str, extra: str) -> None:
        super().__init__(f"{what} needs an extra. In Piton's clone: pip install '.[{extra}]'")


class SessionInUse(UsageError):
    pass


class StorageError(PitonError):
    kind = "storage"


class ProviderError(PitonError):
    window: int | None = None  # as an overflow error gave it

    def __init__(
        self,
        kind: ProviderFailure,
        message: str,
        retry_after: float = 0,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after, self.status = retry_after, status


class ToolError(PitonError):
    """Raised in a tool; the message goes back to the model as the call's result."""

    def __init__(self, message: str, kind: ToolFailure = "failed") -> None:
        super().__init__(message)
        self.kind = kind


class RewindRefused(PitonError):
    kind = "rewind"


class BisectFailed(PitonError):
    kind = "bisect"


class Cancelled(PitonError):
    kind = "cancelled"


class Stopped(PitonError):
    kind = "stopped"
