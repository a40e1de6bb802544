"""Path patterns, as search and permission rules use them."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

Matcher = Callable[[str], bool]


def matcher(*patterns: str, ignore_case: bool = False) -> Matcher:
    """With `**` and `{a,b}`. A pattern with no slash matches a name at any depth."""
    from wcmatch import glob

    flags = (
        glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.NEGATEALL | glob.NEGATE
    )
    return glob.compile(patterns, flags=flags | (glob.IGNORECASE if ignore_case else 0)).match


def escaped(path: str) -> str:
    from wcmatch import glob

    return glob.escape(path)


@lru_cache(maxsize=256)
def rule_matcher(pattern: str, root: Path, *, ignore_case: bool) -> Matcher:
    """For absolute paths. A rule about a folder covers all that is in it."""
    is_anchored = "/" in pattern.rstrip("/") or pattern in ("~", "/")
    pattern = pattern.removesuffix("/**").rstrip("/")
    if pattern == "~" or pattern.startswith("~/"):
        pattern = escaped(os.path.realpath(Path.home())) + pattern[1:]
    elif pattern and not pattern.startswith("/"):
        pattern = os.path.normpath(f"{escaped(str(root))}/{'' if is_anchored else '**/'}{pattern}")
    return matcher(pattern or "/", f"{pattern}/**", ignore_case=ignore_case)
