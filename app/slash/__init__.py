"""Slash commands. Importing a module of them declares them, for every interactive front end."""

from . import access, basic, debugging, jobs, models, sessions, setup, tools
from .registry import COMMANDS, Chat, is_command, run_command

__all__ = [
    "COMMANDS",
    "Chat",
    "access",
    "basic",
    "debugging",
    "is_command",
    "jobs",
    "models",
    "run_command",
    "sessions",
    "setup",
    "tools",
]
