"""Whether one part of a script is known to do nothing but read inside the workspace."""

import glob
import os
import re
import shutil
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ...workspace.places import real_path
from ...workspace.repository import enclosing_repository, may_run_programs, tracked_among
from .git import git_reading
from .programs import PROGRAMS
from .ruling import Situation
from .script import Command, Redirection
from .steps import Step
from .usage import Depth, Reading
from .words import Word

DISCARDED = ("/dev/null", "/dev/stdout", "/dev/stderr")
_MOST_MATCHES = 5000
_SYSTEM_PROGRAM = re.compile(r"(/usr)?/bin/[\w-]+|[\w:-]+")
_HARMLESS_ASSIGNMENT = re.compile(
    r"(LC_[A-Z]+|LANG|TZ|NO_COLOR|COLUMNS|CI)=[\w./-]*|(GIT_)?PAGER=(cat)?"
)
_HARMLESS_VARIABLES = {"PWD", "HOME", "PATH", "USER", "SHELL", "LANG", "VIRTUAL_ENV", "?"}


@dataclass(frozen=True)
class Objection:
    reason: str = ""  # empty if the command is simply not known to be harmless
    is_about_secrets: bool = False


def objection_to(step: Step, situation: Situation, *, jailed: bool) -> Objection | None:
    part = step.part
    if not step.is_judged or (isinstance(part, Redirection) and part.target.source in DISCARDED):
        return None
    if isinstance(part, Command) and step.is_only_a_wrapper:
        return None if _has_harmless_form(part) else Objection()
    for folder in step.directories:
        if isinstance(part, Command):
            objection = _objection_to_command(part, folder, situation, jailed=jailed)
        elif part.writes or not part.target.is_exact:
            objection = Objection(f"{'writes' if part.writes else 'reads'} {part.target.source}")
        else:
            reading = Reading(expanded(part.target, folder), Depth.CONTENTS)
            objection = _objection_to_reading(reading, folder, situation, jailed=jailed)
        if objection:
            return objection
    return None


def _has_harmless_form(command: Command) -> bool:
    """No variable is set that could change what the program does, and it is the system's own."""
    assignments = [f"{name}={value.source}" for name, value in command.assignments]
    return (
        bool(command.words)
        and bool(_SYSTEM_PROGRAM.fullmatch(command.words[0].source))
        and all(map(_HARMLESS_ASSIGNMENT.fullmatch, assignments))
    )


def _objection_to_command(
    command: Command, folder: Path, situation: Situation, *, jailed: bool
) -> Objection | None:
    if not _has_harmless_form(command):
        return Objection()
    if command.program == "echo":  # what a substitution in it runs is judged by itself
        revealed = {name for word in command.words for name in word.variables}
        words = [word for word in command.words[1:] if word.pattern]
        is_fine = revealed <= _HARMLESS_VARIABLES and all(word.is_exact for word in words)
    else:
        words = command.words[1:]
        is_fine = all(word.is_exact for word in words)
    expansions = [expanded(word, folder) for word in words]
    arguments = [name for names in expansions for name in names]
    if not is_fine or len(arguments) >= _MOST_MATCHES:
        return Objection()
    if command.program == "git" and arguments[:1] == ["-C"] and len(arguments) > 2:
        folder = real_path(folder / arguments[1])
        arguments = arguments[2:]
    if (reading := _reading(command.program, arguments, folder)) is None:
        return Objection()
    # Bash sorts matches its own way, so any of them may land where a path is expected.
    matched = [
        name
        for word, names in zip(words, expansions, strict=True)
        if names != [word.text]
        for name in names
    ]
    if any(name.startswith("-") for name in matched):
        return Objection()
    if not jailed and (objection := _objection_to_running_unjailed(command, folder, situation)):
        return objection
    return _objection_to_reading(
        replace(reading, paths=[*reading.paths, *matched]), folder, situation, jailed=jailed
    )


def expanded(word: Word, folder: Path) -> list[str]:
    if word.pattern is None:
        return [word.text]
    if word.pattern.count("/") > 8:  # too deep to search, so it counts as matching too much
        return [word.text] * _MOST_MATCHES
    return sorted(islice(glob.iglob(word.pattern, root_dir=folder), _MOST_MATCHES)) or [word.text]


def _objection_to_reading(
    reading: Reading, folder: Path, situation: Situation, *, jailed: bool
) -> Objection | None:
    places = situation.places
    for name in dict.fromkeys(reading.paths):
        path = real_path(folder / name)
        if name in ("-", "/dev/null"):
            continue
        shows_content = reading.depth is not Depth.NAMES
        if shows_content and (places.is_hidden(path) or places.is_hidden(folder / name)):
            return Objection(f"reads {name}, which may hold secrets", is_about_secrets=True)
        if not places.is_inside(path):
            return Objection(f"reads {path}, outside the workspace")
        sees_all_below = reading.depth is Depth.TREE and not jailed
        if sees_all_below and (secret := _secret_below(path, situation)):
            return Objection(
                f"could read {places.shown(secret)}, which may hold secrets", is_about_secrets=True
            )
    if reading.depth is Depth.HISTORY:
        return _objection_to_history(reading, folder, situation, jailed=jailed)
    return None


def _objection_to_history(
    reading: Reading, folder: Path, situation: Situation, *, jailed: bool
) -> Objection | None:
    repository = enclosing_repository(folder)
    paths = [real_path(folder / name) for name in reading.paths]
    if repository is None or not all(path.is_relative_to(repository) for path in paths):
        # There `git diff` compares whole folders.
        return _objection_to_reading(
            Reading(reading.paths, Depth.TREE), folder, situation, jailed=jailed
        )
    shown = [real_path(folder / n) for n in reading.limited_to if os.path.lexists(folder / n)]
    for secret in tracked_secrets(folder, situation):
        if any(map(secret.is_relative_to, shown or [repository])):
            return Objection(f"could show {situation.places.shown(secret)}, which may hold secrets")
    return None


def tracked_secrets(folder: Path, situation: Situation) -> list[Path]:
    """A mask does not hide them from git, which has its own copy."""
    repository = enclosing_repository(folder)
    return tracked_among(repository, situation.hidden_files()) if repository else []


def _reading(program: str, arguments: list[str], folder: Path) -> Reading | None:
    if program == "git":
        return git_reading(arguments)
    if program != "cd":
        return PROGRAMS[program](arguments) if program in PROGRAMS else None
    if len(arguments) != 1 or arguments[0].startswith("-"):
        return None
    # Past a symlink, `cd ..` goes to one folder and `cat ../x` looks in another.
    is_direct = os.path.realpath(folder / arguments[0]) == os.path.normpath(folder / arguments[0])
    return Reading(arguments) if is_direct else None


def _objection_to_running_unjailed(
    command: Command, folder: Path, situation: Situation
) -> Objection | None:
    search_path = [folder / entry for entry in os.get_exec_path(situation.environment)]
    found = shutil.which(command.words[0].text, path=os.pathsep.join(map(str, search_path)))
    if found and situation.places.is_inside(real_path(found)):
        return Objection(f"runs {situation.places.shown(found)}, a program in the workspace")
    if command.program == "git" and may_run_programs(folder):
        return Objection("runs git in a repository whose own settings can start programs")
    return None


def _secret_below(path: Path, situation: Situation) -> Path | None:
    if not os.path.isdir(path):
        return None
    if situation.places.home.is_relative_to(path):  # known without a long search of the home folder
        return situation.places.home
    return next(
        (secret for secret in situation.hidden_files() if secret.is_relative_to(path)), None
    )
