"""Slash commands. Importing a module of them declares them, for every interactive front end."""

from . import (
    access,
    basic,
    context,
    debugging,
    display,
    jobs,
    mcp,
    memory,
    models,
    sessions,
    setup,
    skills,
    teams,
    tools,
    voice,
)
from .registry import Chat, commands_of, is_command, run_command

__all__ = [
    "Chat",
    "access",
    "basic",
    "commands_of",
    "context",
    "debugging",
    "display",
    "is_command",
    "jobs",
    "mcp",
    "memory",
    "models",
    "run_command",
    "sessions",
    "setup",
    "skills",
    "teams",
    "tools",
    "voice",
]
