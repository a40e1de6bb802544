"""Commands and flags. Nothing heavy is imported until one of them runs."""

import os
from difflib import get_close_matches

import typer

from ...core.discovery import modules_beside
from ...core.errors import UsageError
from ..request import Changing, Reading
from . import completion
from .common import command_help, only
from .run import runner

modules_beside(__file__, __package__)


def dispatch(arguments: list[str]) -> int:
    """A first word that names a command selects it; anything else is a task."""
    if request := os.environ.get(completion.REQUEST_VARIABLE):
        return completion.complete(request)
    if arguments[:1] == ["help"] and (arguments[1:] == [] or _is_one_command(arguments[1:])):
        arguments = [*arguments[1:], "--help"]
    if len(arguments) == 1 and arguments[0].isalpha() and arguments[0] not in command_help():
        _refuse_misspelt_command(arguments[0])
    if _has_bare_resume(arguments):
        arguments = ["sessions", *(a for a in arguments if a not in ("--resume", "-p"))]
    app = only(arguments[0]) if arguments[:1] and arguments[0] in command_help() else runner()
    try:
        parsed = app(arguments, prog_name="piton", standalone_mode=False)
        if isinstance(parsed, Reading | Changing):
            from ..debugging import run_request

            return run_request(parsed)
        return parsed or 0
    except typer.TyperException as error:
        raise UsageError(f"{error.format_message().rstrip('.')}. See piton --help.") from None


def _is_one_command(words: list[str]) -> bool:
    return len(words) == 1 and words[0] in command_help()


def _refuse_misspelt_command(word: str) -> None:
    if close := get_close_matches(word, command_help(), n=1, cutoff=0.85):
        raise UsageError(f"Did you mean `piton {close[0]}`? For a task, type: piton -- {word}")


def _has_bare_resume(arguments: list[str]) -> bool:
    pairs = zip(arguments, [*arguments[1:], "-"], strict=False)
    return any(flag == "--resume" and following.startswith("-") for flag, following in pairs)
