"""The files that snapshots cover: all but dependencies, builds and heaps of ignored files."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ...core.text import storable
from ..repository import CAREFUL_GIT

MOST_FILES = 200_000
_MOST_IN_AN_IGNORED_FOLDER = 1000
_UNNOTICED = {".git", "__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".hypothesis"}
_DEPENDENCIES = {"node_modules", ".tox", ".nox"}
_BUILDS_IF_IGNORED = set(
    "build dist target out vendor coverage .next .nuxt .gradle .cache .turbo".split()
)

Stamp = int  # a hash of a file's ctime, size and inode: any change to it alters one of them


class NotCovered(Exception):
    """No snapshot could be taken; the message says why."""


@dataclass
class Scan:
    files: dict[str, Stamp] = field(default_factory=dict)  # by path from the root
    skipped: list[str] = field(default_factory=list)  # folders


class Scanner:
    def __init__(self, root: Path, home: Path, empty_repository: Path) -> None:
        self._root, self._home, self._empty_repository = root, home, empty_repository
        self._is_skipped: dict[str, bool] = {}

    def scan(self, check_in: Callable[[], None]) -> Scan:
        scan = Scan()
        level = [""]
        while level:
            below: list[str] = []
            for folder in level:
                check_in()
                self._list(folder, scan, below)
                if len(scan.files) > MOST_FILES:
                    raise NotCovered(f"the workspace has over {MOST_FILES:,} files")
            self._decide([folder for folder in below if folder not in self._is_skipped])
            scan.skipped += [folder for folder in below if self._is_skipped[folder]]
            level = [f"{folder}/" for folder in below if not self._is_skipped[folder]]
        return scan

    def _list(self, folder: str, scan: Scan, below: list[str]) -> None:
        try:  # through a descriptor, so that the kernel does not walk each file's path again
            descriptor = os.open(f"{self._root}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            scan.skipped.append(folder.rstrip("/"))
            return
        try:
            for entry in list(os.scandir(descriptor)):
                name = entry.name
                if name in _UNNOTICED or not (name.isascii() or name == storable(name)):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    below.append(folder + name)
                    continue
                try:  # `suppress` would double the cost of this, which runs for every file
                    status = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                stamp = hash((status.st_ctime_ns, status.st_size, status.st_ino))
                scan.files[folder + name] = stamp
        finally:
            os.close(descriptor)

    def _decide(self, folders: list[str]) -> None:
        ignored = self._ignored_among(folders)
        for folder in folders:
            path = f"{self._root}/{folder}"
            name = folder.rpartition("/")[2]
            is_derived = name in _DEPENDENCIES or os.path.exists(f"{path}/pyvenv.cfg")
            is_bulk = folder in ignored and (name in _BUILDS_IF_IGNORED or _holds_many(path))
            self._is_skipped[folder] = is_derived or is_bulk or path == str(self._home)

    def _ignored_among(self, folders: list[str]) -> set[str]:
        """Asked of an empty repository, so the user's need not exist and is never touched."""
        if not folders:
            return set()
        git = self._empty_repository
        for folder in (git, git / "objects", git / "refs"):
            folder.mkdir(mode=0o700, exist_ok=True)
        (git / "HEAD").touch(0o600)
        (git / "HEAD").write_text("ref: refs/heads/main\n")
        with suppress(FileNotFoundError):
            listed = subprocess.run(
                ["git", f"--git-dir={git}", "--work-tree=.", "check-ignore", "--stdin", "-z"],
                input="".join(f"./{folder}\0" for folder in folders).encode(),
                cwd=self._root,
                env=os.environ | CAREFUL_GIT,
                capture_output=True,
            ).stdout
            return {name.removeprefix("./") for name in listed.decode().split("\0")}
        return set()


def _holds_many(top: str) -> bool:
    """Stops counting at the limit, however many there are."""
    room = _MOST_IN_AN_IGNORED_FOLDER
    waiting = [top]
    while waiting and room >= 0:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            entries = list(islice(listing, room + 1))
            room -= len(entries)
            waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return room < 0
