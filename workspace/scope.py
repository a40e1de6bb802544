"""A scope: the globs, from the workspace's root, of the files that may change."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import UsageError
from .globs import rule_matcher

_BRACES = re.compile(r"\{[^{}]*\}")
_LONGEST_BRACES = 500
_WILD = re.compile(r"[*?\[{!\\]")


def checked_scope(globs: Sequence[str]) -> tuple[str, ...]:
    if not all(glob.strip() and glob.isprintable() and glob[0] != "!" for glob in globs):
        raise UsageError("A scope lists files, folders or globs that may change, such as src/**.")
    if any(
        ".." in braces or len(braces) > _LONGEST_BRACES
        for braces in _BRACES.findall(" ".join(globs))
    ):
        raise UsageError("The braces of that scope make too many names. Use a *.")
    return tuple(glob.strip() for glob in globs)


def covers(scope: Sequence[str], path: Path, root: Path) -> bool:
    return any(rule_matcher(_anchored(glob), root, ignore_case=False)(str(path)) for glob in scope)


def is_within(inner: Sequence[str], outer: Sequence[str], root: Path) -> bool:
    """Only where that is certain: a glob is within a folder that holds its fixed start."""
    folders = [glob for glob in outer if not _WILD.search(glob.removesuffix("/**"))]

    def fits(glob: str) -> bool:
        start = Path(os.path.normpath(root / _fixed_start(glob)))
        is_plain = ".." not in glob and "{" not in glob and not glob.startswith("~")
        holders = folders if _WILD.search(glob) else outer
        return glob in outer or (is_plain and covers(holders, start, root))

    return all(map(fits, inner))


def may_overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    starts = [(_fixed_start(a), _fixed_start(b)) for a in one for b in other]
    return any(
        _is_far(a) or _is_far(b) or a.is_relative_to(b) or b.is_relative_to(a) for a, b in starts
    )


def _is_far(start: Path) -> bool:
    """It may lead to any folder of the workspace by another way."""
    return start.is_absolute() or start.parts[:1] in (("..",), ("~",))


def _anchored(glob: str) -> str:
    """A plain name means that file alone, and not any of that name."""
    return glob if _WILD.search(glob) or glob.startswith(("/", "~")) else f"./{glob}"


def _fixed_start(glob: str) -> Path:
    wild = _WILD.search(glob)
    return Path(os.path.normpath(glob[: wild.start()].rpartition("/")[0] if wild else glob))
