"""Commands that run other commands: `timeout 5 make`, `sudo rm x`, `bash -c '...'`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from .script import Command, Script, parse
from .words import UNKNOWN, Word, literal


@dataclass(frozen=True)
class _Wrapper:
    valued: str = ""  # flags that take the next word
    harmless: str | None = None  # flags with which it adds nothing; None if it always does
    operands: int = 0  # before the command


_WRAPPERS = {
    "env": _Wrapper("-u --unset -C --chdir", harmless="-u --unset"),
    "timeout": _Wrapper("-s --signal -k --kill-after", harmless="-s -k --foreground", operands=1),
    "nice": _Wrapper("-n --adjustment", harmless="-n"),
    "time": _Wrapper("-o --output -f --format", harmless="-p"),
    "command": _Wrapper(harmless=""),
    "nohup": _Wrapper(harmless=""),
    "stdbuf": _Wrapper("-i -o -e", harmless="-oL -eL -o0"),
    "sudo": _Wrapper("-u --user -g --group -C -D -h -p -R -T -U"),
    "doas": _Wrapper("-u -C"),
    "xargs": _Wrapper("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "watch": _Wrapper("-n --interval"),
    "ionice": _Wrapper("-c -n"),
    "flock": _Wrapper("-w -E", operands=1),
    "exec": _Wrapper("-a"),
    **dict.fromkeys(["setsid", "builtin", "busybox", "parallel"], _Wrapper("-j")),
}
_SHELLS = {"bash", "sh", "dash", "zsh", "ksh", "su"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


@dataclass(frozen=True)
class Inner:
    script: Script
    is_transparent: bool  # the wrapper does nothing but run it, so only the inner one matters


def inner_scripts(command: Command, environment: Mapping[str, str]) -> Iterator[Inner]:
    program = command.program
    arguments = command.words[1:]
    if program == "command" and command.arguments[:1] in (["-v"], ["-V"]):
        return  # it only looks the name up
    if program in _WRAPPERS:
        yield from _unwrapped(_WRAPPERS[program], program, arguments, command.fed)
    elif program == "eval":
        yield Inner(parse(" ".join(command.arguments), environment), is_transparent=False)
    elif program in _SHELLS:
        yield from _shell_scripts(command, environment)
    elif program == "find":
        for index, word in enumerate(arguments):
            if word.text in _FIND_ACTIONS:
                words = takewhile(lambda word: word.text not in (";", "+"), arguments[index + 1 :])
                found = [Word("{}", UNKNOWN, False) if w.text == "{}" else w for w in words]
                yield Inner(Script([Command(found)]), is_transparent=False)


def _unwrapped(wrapper: _Wrapper, program: str, words: list[Word], fed: str) -> Iterator[Inner]:
    rest = list(words)
    is_transparent = wrapper.harmless is not None
    while rest and rest[0].text.startswith("-"):
        flag = rest.pop(0).text
        is_transparent &= flag in (wrapper.harmless or "").split()
        if flag in wrapper.valued.split():
            del rest[:1]
    del rest[: wrapper.operands]
    assignments = []
    while rest and "=" in rest[0].text and program in ("env", "sudo", "time"):
        name, _, value = rest.pop(0).text.partition("=")
        assignments.append((name, literal(value)))
    own = words[: len(words) - len(rest)]
    is_transparent &= all(word.is_exact and not word.pattern for word in own)
    if rest:
        yield Inner(Script([Command(rest, assignments, fed=fed)]), is_transparent)


def _shell_scripts(command: Command, environment: Mapping[str, str]) -> Iterator[Inner]:
    words = command.words[1:]
    for index, flag in enumerate(words[:-1]):
        if flag.text.startswith("-") and not flag.text.startswith("--") and "c" in flag.text:
            source = next((w for w in words[index + 1 :] if not w.text.startswith("-")), words[-1])
            # Only bash reads a script as this grammar does.
            is_plain = [command.program, *command.arguments] == ["bash", "-c", source.text]
            is_transparent = is_plain and source.is_exact and not source.pattern
            yield Inner(parse(source.text, environment), is_transparent)
            return
    if command.fed:
        yield Inner(parse(command.fed, environment), is_transparent=False)
