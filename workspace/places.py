"""Where the agent works, and what a path that it names really points to."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import ToolError, UsageError
from ..core.text import storable
from ..storage.folder import SessionFolder
from .globs import rule_matcher
from .repository import enclosing_repository
from .secrets import holds_secrets


def real_path(path: Path | str) -> Path:
    """Unlike `Path.resolve` before Python 3.13, this does not raise on a loop of symlinks."""
    return Path(os.path.realpath(path))


def existing_folder(given: str | os.PathLike[str] | None, flag: str = "--cwd") -> Path:
    try:
        folder = real_path(os.path.expanduser(given or "."))
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to one that does.") from None
    if not os.path.isdir(folder):
        raise UsageError(f"{given} is not a folder. Give {flag} one that exists.")
    if storable(str(folder)) != str(folder):
        raise UsageError(f"The name of {folder} is not valid UTF-8. Rename it.")
    return folder


def workspace_root(directory: Path) -> Path:
    """The enclosing repository, unless that is the home folder; otherwise `directory` itself."""
    repository = enclosing_repository(directory)
    return repository if repository and repository != Path.home().resolve() else directory


@dataclass(frozen=True)
class Places:
    root: Path  # the workspace
    start: Path  # relative paths in file tools begin here
    home: Path  # Piton's own
    session: SessionFolder
    added: tuple[Path, ...] = ()  # by --add-dir
    attached: tuple[Path, ...] = ()  # may be read, and not changed
    denied: tuple[str, ...] = ()  # the patterns of the rules that deny reading

    @property
    def roots(self) -> tuple[Path, ...]:
        return self.root, *self.added

    def resolve(self, path: str, base: Path | None = None) -> Path:
        """Absolute, with every symlink followed, so that the policy judges the real target."""
        return real_path(self.as_named(path, base))

    def entry(self, path: str) -> Path:
        """The same, but a symlink at the end stays itself: what `rm` would remove."""
        named = self.as_named(path)
        if named.name == "..":
            return self.resolve(path)
        return self.resolve(str(named.parent)) / named.name

    def as_named(self, path: str, base: Path | None = None) -> Path:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.", "bad_arguments")
        return (base or self.start) / os.path.expanduser(path)

    def is_inside(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.roots)) or self.is_the_sessions(path)

    def is_attached(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.attached))

    def is_the_sessions(self, path: Path) -> bool:
        records = (self.session.jobs, self.session.artifacts)
        return self.is_scratch(path) or any(map(path.is_relative_to, records))

    def is_scratch(self, path: Path) -> bool:
        return any(map(path.is_relative_to, (self.session.scratch, self.session.outputs)))

    def is_secret(self, path: Path) -> bool:
        is_secret = holds_secrets(path) or self._is_pitons_own(path)
        return is_secret and not self.is_the_sessions(path)

    def is_denied(self, path: Path | str) -> bool:
        return any(rule_matcher(p, self.root, ignore_case=True)(str(path)) for p in self.denied)

    def is_hidden(self, path: Path) -> bool:
        """From search, and from the jail."""
        return self.is_secret(path) or self.is_denied(path)

    def shown(self, path: Path | str) -> str:
        """As the model would name it. Works on text, since a search may show thousands."""
        name = str(path).rstrip("/") or "/"
        if name.startswith(f"{self.start}/"):
            return name.removeprefix(f"{self.start}/")
        return os.path.relpath(name, self.start) if f"{name}/".startswith(f"{self.root}/") else name

    def in_workspace(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def _is_pitons_own(self, path: Path) -> bool:
        if not path.is_relative_to(self.home) or path.is_relative_to(self.home / "skills"):
            return False
        return not (self.root.is_relative_to(self.home) and path.is_relative_to(self.root))
