"""Where the agent works, and what a path that it names really points to."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import ToolError, UsageError

_SECRET_NAME = re.compile(
    r"\.env(rc|[._-].*)?|.*\.env|id_(rsa|dsa|ecdsa|ed25519)(_.*)?|.*\.(pem|key|p12|pfx|jks|keystore)"
    r"|\.(netrc|npmrc|pypirc|pgpass|git-credentials)|credentials(\.json)?",
    re.IGNORECASE,
)
_HARMLESS_ENDING = (".example", ".sample", ".template", ".dist", ".pub")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name)) and not name.lower().endswith(_HARMLESS_ENDING)


def starting_directory(given: str | os.PathLike[str] | None) -> Path:
    try:
        directory = Path(os.path.realpath(os.path.expanduser(given or ".")))
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to one that does.") from None
    if not os.path.isdir(directory):
        raise UsageError(f"{given} is not a folder. Give --cwd one that exists.")
    return directory


def workspace_root(directory: Path) -> Path:
    """The enclosing repository, unless that is the home folder; otherwise `directory` itself."""
    for folder in (directory, *directory.parents):
        if os.path.exists(folder / ".git"):
            return directory if folder == Path.home().resolve() else folder
    return directory


@dataclass(frozen=True)
class Places:
    root: Path  # the workspace
    start: Path  # relative paths in file tools begin here
    home: Path  # Piton's own
    session: tuple[Path, ...] = ()  # folders under `home` that belong to this session

    def resolve(self, path: str, base: Path | None = None) -> Path:
        """Absolute, with every symlink followed, so that the policy judges the real target."""
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.", "bad_arguments")
        return Path(os.path.realpath((base or self.start) / os.path.expanduser(path)))

    def is_inside(self, path: Path) -> bool:
        return path.is_relative_to(self.root) or self.is_the_sessions(path)

    def is_the_sessions(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.session))

    def is_secret(self, path: Path) -> bool:
        if self.is_the_sessions(path):
            return False
        return is_secret_name(path.name) or path.is_relative_to(self.home)

    def shown(self, path: Path | str) -> str:
        """As the model would name it. Works on text, since a search may show thousands."""
        name = str(path).rstrip("/") or "/"
        if name.startswith(f"{self.start}/"):
            return name.removeprefix(f"{self.start}/")
        return os.path.relpath(name, self.start) if f"{name}/".startswith(f"{self.root}/") else name

    def in_workspace(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
