"""Slash commands. Importing a module of them declares them, for every interactive front end."""

from . import (
    access,
    basic,
    context,
    debugging,
    display,
    jobs,
    memory,
    models,
    sessions,
    setup,
    tools,
)
from .registry import COMMANDS, Chat, is_command, run_command

__all__ = [
    "COMMANDS",
    "Chat",
    "access",
    "basic",
    "context",
    "debugging",
    "display",
    "is_command",
    "jobs",
    "memory",
    "models",
    "run_command",
    "sessions",
    "setup",
    "tools",
]
