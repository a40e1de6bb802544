"""Reading the Markdown files that extend Piton: skills, commands and roles."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from ..core.data import Json
from ..core.errors import UsageError
from ..core.frontmatter import split_front_matter
from ..core.home import read_if_present
from ..workspace.places import Places

_T = TypeVar("_T")
BUNDLED = Path(__file__).with_name("bundled")


def read_each(
    paths: Iterable[Path],
    places: Places,
    parse: Callable[[Path, Json, str], _T],
    problems: list[str],
) -> list[_T]:
    """A broken file is named in `problems`, and skipped."""
    parsed = []
    for path in paths:
        try:
            target = places.resolve(str(path))
            is_pitons = path.is_relative_to(places.home) or path.is_relative_to(BUNDLED)
            is_the_projects = path.is_relative_to(places.root) and not is_pitons
            if is_the_projects and (not places.is_inside(target) or places.is_hidden(target)):
                raise UsageError(f"{path} links to a secret or to a file outside the workspace.")
            parsed.append(parse(path, *split_front_matter(read_if_present(path), path)))
        except UsageError as error:
            problems.append(f"Skipped a file. {error}")
    return parsed
