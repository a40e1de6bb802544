"""Slash commands. Importing a module of them declares them, for every interactive front end."""

from ...core.discovery import modules_beside
from .registry import Chat, commands_of, is_command, run_command

__all__ = ["Chat", "commands_of", "is_command", "run_command"]

modules_beside(__file__, __package__)
