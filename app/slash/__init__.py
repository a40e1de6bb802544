"""Slash commands. Importing a module of them declares them, for every interactive front end."""

from . import basic, tools
from .registry import COMMANDS, Chat, is_command, run_command

__all__ = ["COMMANDS", "Chat", "basic", "is_command", "run_command", "tools"]
