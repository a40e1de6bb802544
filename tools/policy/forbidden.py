"""What is refused in every mode. This catches accidents; it is no defence against a disguise."""

import os
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ...workspace.places import real_path
from .ruling import Situation
from .script import Command, Redirection
from .steps import Step
from .words import Word, literal

_SYSTEM = {
    Path("/", name)
    for name in """
        bin boot dev etc home lib lib64 opt proc root sbin srv sys usr var usr/bin usr/sbin usr/lib
        Applications Library System Users
    """.split()
}
_ORDINARY_DEVICES = re.compile(
    r"/dev/(null|zero|full|tty|u?random|std(in|out|err)|(fd|shm|tcp|udp)/.*)"
)
_DEVICE_WRITERS = re.compile(
    r"mkfs.*|mke2fs|mkswap|wipefs|shred|blkdiscard|[sc]?fdisk|s?gdisk|parted|tee|truncate"
)
_REMOVERS = {"rm", "unlink", "shred"}
_POWER = {"shutdown", "reboot", "halt", "poweroff"}
_FIND_FILTERS = {"-name", "-iname", "-path", "-ipath", "-regex", "-iregex", "-empty"}
_FORK_BOMB = re.compile(r"(?<![\w:])([\w:]+)\s*\(\)\s*\{\s*\1\s*\|\s*\1\s*&")


def is_fork_bomb(source: str) -> bool:
    return bool(_FORK_BOMB.search(source))


def why_forbidden(step: Step, situation: Situation) -> str | None:
    part = step.part
    if any(_is_device(folder, name) for folder in step.directories for name in _written_by(part)):
        return "it writes to a device"
    if isinstance(part, Redirection):
        return None
    is_fed_names = any(outer.program in ("xargs", "parallel") for outer in step.inside)
    if part.program in _REMOVERS and is_fed_names:
        return "xargs into rm deletes whatever it is fed; name the files instead"
    if part.program in _POWER or (part.program == "systemctl" and _POWER & {*part.arguments}):
        return "it stops the machine"
    if part.program == "kill" and len(part.arguments) > 1 and part.arguments[-1] == "-1":
        return "it kills every process"
    for word in (each for braced in _wiped_by(part) for each in _without_braces(braced)):
        for folder in step.directories:
            path = _whole_folder(folder, word)
            if path and _is_vital(path, situation):
                return f"it would wreck {path}"
    return None


def _written_by(part: Command | Redirection) -> list[str]:
    if isinstance(part, Redirection):
        return [part.target.text] if part.writes else []
    arguments = part.arguments
    if part.program == "dd":
        return [word.removeprefix("of=") for word in arguments if word.startswith("of=")]
    if part.program in ("cp", "mv", "install"):
        return arguments[-1:]
    only_lists = {"-l", "--list"} & {*arguments}
    return arguments if _DEVICE_WRITERS.fullmatch(part.program) and not only_lists else []


def _is_device(folder: Path, name: str) -> bool:
    named = os.path.normpath(folder / name).replace("//", "/")
    if _ORDINARY_DEVICES.fullmatch(named):
        return False
    real = os.path.realpath(named)
    return real == "/proc/sysrq-trigger" or (
        real.startswith("/dev/") and not _ORDINARY_DEVICES.fullmatch(real)
    )


def _wiped_by(command: Command) -> list[Word]:
    """The operands that the command removes, or changes throughout."""
    arguments = command.arguments
    operands = [word for word in command.words[1:] if not word.text.startswith("-")]
    is_recursive = any(re.fullmatch(r"-[a-zA-Z]*R[a-zA-Z]*|--recursive", a) for a in arguments)
    match command.program:
        case "rm":
            return operands
        case "mv":
            return [] if {"-t", "--target-directory"} & {*arguments} else operands[:-1]
        case "chmod" | "chown" | "chgrp" if is_recursive:
            return operands
        case "rsync" if any(argument.startswith("--del") for argument in arguments):
            return operands[-1:]
        case "find" if {"-delete", *_REMOVERS} & {*arguments} and not _FIND_FILTERS & {*arguments}:
            words = [word for word in command.words[1:] if word.text not in ("-H", "-L", "-P")]
            return list(takewhile(lambda word: word in operands, words)) or [literal(".")]
        case _:
            return []


def _without_braces(word: Word) -> list[Word]:
    if (braces := re.search(r"\{([^{}]*,[^{}]*)\}", word.text)) is None:
        return [word]
    return [
        replace(word, text=word.text.replace(braces[0], each, 1)) for each in braces[1].split(",")
    ]


def _whole_folder(folder: Path, word: Word) -> Path | None:
    """`x/*` is as bad as `x`."""
    if not word.text:
        return None
    name = re.sub(r"(^|/)(\.?\*++/?)+$", r"\1.", word.text) if word.pattern else word.text
    return real_path(folder / name)


def _is_vital(path: Path, situation: Situation) -> bool:
    home = real_path(situation.environment.get("HOME", "/"))
    return path in _SYSTEM or path == situation.places.home or home.is_relative_to(path)
