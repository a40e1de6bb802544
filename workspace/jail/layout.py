"""Which of the user's files a jailed command sees, and how. The same for every back end."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from ...core.disk import open_private
from ...core.errors import ToolError
from ...core.home import make_private_folders
from ..places import Places
from ..repository import git_folders, git_output
from ..survey import Findings

MOST_MASKS = 400  # each is a mount
_GIT_SETTINGS = re.compile(
    r"(user|status|log|init|safe|filter\.lfs)\.\w+|diff\.(algorithm|renames)"
    r"|core\.(autocrlf|eol|safecrlf|quotepath|ignorecase|excludesfile|attributesfile)"
)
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

    @cached_property
    def git_settings(self) -> list[Path]:
        """The user's own, less any credentials, and the files that they name. Without them git
        would judge line ends and ignored files otherwise than it does outside."""
        listed = git_output(self.places.root, "config", "--global", "--includes", "--list", "-z")
        lines, named = [], []
        for key, _, value in (entry.partition("\n") for entry in (listed or "").split("\0")):
            if _GIT_SETTINGS.fullmatch(key):
                if key.endswith("file"):
                    value = os.path.realpath(os.path.expanduser(value))
                    named.append(Path(value))
                section, _, name = key.rpartition(".")
                quoted = json.dumps(value or "true", ensure_ascii=False)
                lines.append(f"[{section}] {name} = {quoted}\n")
        copy = self.places.session.path / "gitconfig"
        with open_private(copy, "w") as file:
            file.write(os.fsencode("".join(lines)))
        return [copy, *filter(os.path.isfile, named)]

    def mounts(self, findings: Findings, *, writable: bool) -> list[Mount]:
        """Later ones lie on top of earlier ones."""
        places, session = self.places, self.places.session
        access = "write" if writable else "read"
        mask = session.path / "mask"
        if not mask.exists():
            mask.touch(0o600)
            mask.write_text(_MASK)
        make_private_folders(self.cache.parent)
        self.cache.mkdir(mode=0o700, exist_ok=True)

        masked = list(findings.hidden)
        if len(masked) > MOST_MASKS:
            raise ToolError(
                f"The jail can mask {MOST_MASKS} secret or denied paths, and there are "
                f"{len(masked):,}. Ask the user to deny folders, not single files."
            )
        if writable:
            masked.append(places.resolve(str(places.root / ".piton")))
            with suppress(OSError):
                masked[-1].mkdir()  # only what exists can be covered
        # All of .git: with only its config and hooks covered, they can be moved aside.
        repositories = [places.root / ".git", *git_folders(places.root), *findings.obeyed]
        # Or a write beside the workspace would seem to succeed, in the jail's own /tmp.
        beside = [root.parent for root in places.roots if Path("/tmp") in root.parent.parents]
        mounts = [
            *(Mount("empty", folder) for folder in beside if not places.is_inside(folder)),
            *(Mount(access, root) for root in places.roots),
            *(Mount("read", git.resolve()) for git in repositories if git.exists()),
            *(
                Mount("empty", path) if path.is_dir() else Mount("read", path, mask)
                for path in masked
                if path.exists() and places.is_inside(path)
            ),
            *(Mount(access, folder) for folder in (session.scratch, session.outputs, self.cache)),
            *(Mount("read", path) for path in (session.artifacts, *self.git_settings)),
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
