"""A file's content and mode as a short text, which is what results and snapshots hold.

`644:DIGEST` is a file, and `link:DIGEST` a symlink. One that begins with `?` stands for something
whose content was not kept. None is the absence of a file.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

from ...core.digests import digest_of
from ...core.disk import open_unfollowed
from ..change import LARGEST_FILE, draft_of, write_whole

Version = str | None
SKIPPED_FOLDER = "?folder"


def is_kept(version: Version) -> bool:
    return version is None or not version.startswith("?")


def mode_in(version: str) -> str:
    return version.partition(":")[0]


def digest_in(version: str) -> str:
    return version.partition(":")[2]


def with_content(version: str, content: bytes) -> str:
    return f"{mode_in(version)}:{digest_of(content)}"


def look_at(path: Path | str, largest: int = LARGEST_FILE) -> tuple[Version, bytes | None]:
    """What is there now, with its raw bytes."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(os.readlink(path))
            return f"link:{digest_of(target)}", target
        if stat.S_ISDIR(status.st_mode):
            return SKIPPED_FOLDER, None
        if not stat.S_ISREG(status.st_mode) or status.st_size > largest:
            return f"?{status.st_size}-{status.st_mtime_ns}", None
        with open_unfollowed(path) as file:
            content = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None, None
    except OSError:
        return "?unreadable", None
    return f"{stat.S_IMODE(status.st_mode):o}:{digest_of(content)}", content


def put(path: Path, version: Version, content: bytes | None, root: Path) -> None:
    """Make the file that version. A folder that this leaves empty goes, up to `root`."""
    if version is None:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in path.parents:
                if folder == root or not folder.is_relative_to(root):
                    break
                folder.rmdir()
        return
    assert content is not None
    if not path.is_symlink():
        for folder, _, _ in os.walk(path, topdown=False):  # fails unless there are only folders
            os.rmdir(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    if version.startswith("link:"):
        draft = draft_of(path)
        draft.symlink_to(os.fsdecode(content))
        draft.replace(path)
        return
    if path.is_symlink():
        path.unlink()
    write_whole(path, content, mode=int(mode_in(version), 8) & 0o777)
