"""Walking through a script in order, into its wrappers, and keeping track of where it is."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...workspace.places import real_path
from .script import Command, Redirection, Script
from .wrappers import inner_scripts

_DEEPEST = 8
_MOST_DIRECTORIES = 16


@dataclass(frozen=True)
class Step:
    part: Command | Redirection
    directories: frozenset[Path]  # every folder that it might run in
    inside: tuple[Command, ...] = ()  # the wrappers around it
    is_judged: bool = True  # False under a wrapper that must be approved as a whole
    is_only_a_wrapper: bool = False


@dataclass
class Walk:
    environment: Mapping[str, str]
    directories: frozenset[Path]
    doubts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._visited = self.directories

    def through(
        self, script: Script, inside: tuple[Command, ...] = (), *, is_judged: bool = True
    ) -> Iterator[Step]:
        if is_judged:
            self.doubts += script.doubts
        if len(inside) > _DEEPEST:
            self.doubts.append("is nested too deeply")
            return
        for part in script.parts:
            if isinstance(part, Redirection):  # opened before or after a `cd` beside it
                yield Step(part, self._visited, inside, is_judged)
                continue
            inners = list(inner_scripts(part, self.environment))
            is_wrapper = bool(inners) and all(inner.is_transparent for inner in inners)
            yield Step(part, self.directories, inside, is_judged, is_wrapper)
            for inner in inners:
                yield from self.through(
                    inner.script, (*inside, part), is_judged=is_judged and is_wrapper
                )
            if part.program in ("cd", "pushd"):
                self._move(part, is_certain=part.is_certain and not inside)

    def _move(self, cd: Command, *, is_certain: bool) -> None:
        operands = [word for word in cd.words[1:] if word.text not in ("-P", "-L", "--")]
        target = operands[0].text if operands else self.environment.get("HOME", "/")
        reached = {real_path(folder / target) for folder in self.directories}
        succeeds = len(cd.words) <= 2 and all(os.access(f"{f}/.", os.X_OK) for f in reached)
        if is_certain and succeeds:
            self.directories = frozenset(reached)
        elif len(self.directories | reached) <= _MOST_DIRECTORIES:
            self.directories |= reached
        else:
            self.doubts.append("changes folder too often to follow")
        self._visited |= self.directories
