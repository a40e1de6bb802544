"""Finding a session's workspace again: where it was, where it has moved, or another checkout."""

import os
import secrets
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..core.errors import UsageError
from ..core.text import storable
from ..storage.sessions import SessionRecord, Site
from .places import workspace_root
from .repository import git_output

_LANDMARKS = 8


def installation_of(home: Path) -> str:
    """Tells one `PITON_HOME` from another, since two machines may use the same paths."""
    path = home / "installation"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        draft = home / f"installation.{os.getpid()}.{secrets.token_hex(2)}"
        draft.touch(0o600)
        draft.write_text(secrets.token_hex(8))
        with suppress(FileExistsError):
            os.link(draft, path)
        draft.unlink()
    return path.read_text()


def site_at(root: Path, home: Path) -> Site:
    head = head_of(root)
    return Site(installation_of(home), landmarks_of(root), head, head)


def head_of(root: Path) -> str | None:
    if not (root / ".git").exists():
        return None
    return git_output(root, "rev-parse", "-q", "--verify", "HEAD")


def git_position(root: Path) -> str | None:
    """As "BRANCH COMMIT". The branch is HEAD when detached, and the commit "none" before any."""
    if not (root / ".git").exists():
        return None
    if both := git_output(root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD"):
        commit, branch = both.split()
        return storable(f"{branch} {commit[:12]}")
    return storable(f"{git_output(root, 'branch', '--show-current') or 'HEAD'} none")


def landmarks_of(root: Path) -> dict[str, int]:
    with suppress(OSError), os.scandir(root) as entries:
        inside = {e.name: e.inode() for e in islice(entries, _LANDMARKS) if e.name.isascii()}
        return {".": root.stat().st_ino, **inside}
    return {}


def has_moved_to(record: SessionRecord, root: Path) -> bool:
    """A new folder can be given an old one's inode, so something in it must be the same too."""

    def is_same(name: str) -> bool:
        with suppress(OSError):
            return (root / name).lstat().st_ino == record.site.landmarks.get(name)
        return False

    if _is_where_it_was(record) or not is_same("."):
        return False
    inside = [name for name in record.site.landmarks if name != "."]
    return not inside or any(map(is_same, inside))


def locate(record: SessionRecord, here: Path, home: Path, *, was_given: bool) -> bool:
    """Point the record at its workspace. True if that is another checkout than it last ran in."""
    old = Path(record.workspace)
    root = workspace_root(here)
    is_foreign = record.site.installation != installation_of(home)
    if not was_given:
        root = _found(record, root, is_foreign=is_foreign)
    if root == old:
        is_same = _is_where_it_was(record)
    else:
        is_same = not old.is_dir() or has_moved_to(record, root)
    same_folder = root / Path(record.directory).relative_to(old)
    if record.status != "done":  # the paths of its open calls start there
        if root != old and not is_foreign and not same_folder.is_dir():
            raise UsageError(f"The unfinished turn works in {same_folder}, which is not there.")
        here = same_folder
    elif not was_given:
        here = same_folder if same_folder.is_dir() else root
    if str(here) != record.directory:
        record.surroundings = ""
    record.workspace, record.directory = str(root), str(here)
    record.site = replace(
        record.site, installation=installation_of(home), landmarks=landmarks_of(root)
    )
    if is_foreign or not is_same:
        record.site.last_commit = head_of(root)
    return is_foreign or not is_same


def _is_where_it_was(record: SessionRecord) -> bool:
    return landmarks_of(Path(record.workspace)).get(".") == record.site.landmarks.get(".", 0)


def _found(record: SessionRecord, current: Path, *, is_foreign: bool) -> Path:
    old = Path(record.workspace)
    base = record.site.base_commit
    if _is_where_it_was(record) and not is_foreign:
        return old
    if not is_foreign:
        for candidate in (current, *islice(old.parent.glob("*"), 2000)):
            if has_moved_to(record, candidate):
                return candidate
    if base and git_output(current, "cat-file", "-t", base) == "commit":
        return current
    if old.is_dir():
        return old
    raise UsageError(f"The session's folder, {old}, is not there. Give its new place with --cwd.")
