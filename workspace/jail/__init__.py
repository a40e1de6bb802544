"""Confining commands: one plan of what they may see, and two programs that enforce it."""

from ...core.errors import UsageError
from ...core.settings import Settings
from .bubblewrap import Bubblewrap
from .docker import Docker
from .jail import Jail, JailMissing, Progress
from .layout import Layout

__all__ = ["Jail", "Layout", "is_required", "open_jail"]


def is_required(settings: Settings) -> bool:
    """Then every command runs in the jail. Otherwise it only serves those that run unasked."""
    return settings.mode == "auto" or settings.sandbox in ("bwrap", "docker")


async def open_jail(settings: Settings, layout: Layout, progress: Progress) -> Jail | None:
    """A jail that has been seen to work. One that was asked for is never silently left out."""
    if settings.sandbox == "none" and settings.mode == "auto":
        raise UsageError("Mode auto runs commands in a jail, and the sandbox is none. Change one.")
    if settings.sandbox == "none" or (settings.mode == "yolo" and not is_required(settings)):
        return None
    jail = (Docker if settings.sandbox == "docker" else Bubblewrap)(settings.jail, layout)
    try:
        await jail.probe(progress, writable=is_required(settings))
    except JailMissing:
        if is_required(settings):
            raise
        return None
    return jail
