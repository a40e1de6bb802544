"""Which of the user's files a jailed command sees, and how. The same for every back end."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..places import Places
from ..repository import git_folders
from ..survey import Findings

_MASK = "# Hidden by Piton's jail, as it may hold secrets. The read tool can ask the user for it.\n"


@dataclass(frozen=True)
class Mount:
    access: Literal["read", "write", "empty"]
    target: Path
    source: Path | None = None  # if not the target itself


@dataclass(frozen=True)
class Layout:
    places: Places
    cache: Path  # for compilers and package managers; one for each project

    def mounts(self, findings: Findings, *, writable: bool) -> list[Mount]:
        """Later ones lie on top of earlier ones."""
        places, session = self.places, self.places.session
        access = "write" if writable else "read"
        mask = session.path / "mask"
        if not mask.exists():
            mask.touch(0o600)
            mask.write_text(_MASK)
        self.cache.parent.parent.mkdir(mode=0o700, exist_ok=True)
        for folder in (self.cache.parent, self.cache):
            folder.mkdir(mode=0o700, exist_ok=True)

        own_settings = places.root / ".piton"
        if writable:
            with suppress(OSError):
                own_settings.mkdir()  # only what exists can be covered
        # All of .git: with only its config and hooks covered, they can be moved aside.
        repositories = [places.root / ".git", *git_folders(places.root), *findings.repositories]
        # Or a write beside the workspace would seem to succeed, in the jail's own /tmp.
        beside = [root.parent for root in places.roots if Path("/tmp") in root.parent.parents]
        mounts = [
            *(Mount("empty", folder) for folder in beside if not places.is_inside(folder)),
            *(Mount(access, root) for root in places.roots),
            *(Mount("read", git.resolve()) for git in repositories if git.exists()),
            *(
                Mount("empty", path) if path.is_dir() else Mount("read", path, mask)
                for path in (*findings.hidden, places.resolve(str(own_settings)))
                if path.exists() and places.is_inside(path)
            ),
            *(Mount(access, folder) for folder in (session.scratch, session.outputs, self.cache)),
            Mount("read", session.artifacts),
            Mount("write", session.jobs),
        ]
        by_target = {mount.target: mount for mount in mounts}
        return sorted(by_target.values(), key=lambda mount: len(mount.target.parts))

    def tidy(self) -> None:
        """Remove the folder that was made only to be covered."""
        with suppress(OSError):
            (self.places.root / ".piton").rmdir()


def identity_of(mounts: list[Mount]) -> list[tuple[Mount, int]]:
    """A file that is replaced from outside, as editors do on saving, slips out from its cover."""
    return [(mount, os.stat(mount.target).st_ino) for mount in mounts]
