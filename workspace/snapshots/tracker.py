"""Snapshots of one workspace. Its methods block, and may be called from any thread."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from ...core.home import folder_of_project, make_private_folders
from ...core.messages import FileChange
from .scan import NotCovered, Scan, Scanner, Stamp
from .vault import LARGEST_VAULT, Row, Vault
from .versions import SKIPPED_FOLDER, Version, digest_in, is_kept, look_at

VAULT_NAME = "snapshots.db"
LARGEST_COVERED = 5_000_000
_SETTLED_NANOSECONDS = 50_000_000  # a file's time can stand still for a tick while it changes
_COARSE_NANOSECONDS = 2 * 10**9  # or this long, where times have no fraction
_FULL = f"snapshots have reached {LARGEST_VAULT:,} bytes; `piton sessions prune` frees them"


class Tracker:
    def __init__(self, root: Path, home: Path) -> None:
        self.root = root
        self.home = home
        self._folder = folder_of_project(home, root)
        self._scanner = Scanner(root, home, self._folder / "empty.git")
        self._stamps: dict[str, Stamp | None] = {}  # as of that snapshot; None is read again
        self._known_as_of = 0
        self._turn = threading.Lock()
        self._is_closing = False

    def take(self) -> int:
        """The number of a snapshot of the workspace as it is now. Raises `NotCovered`."""
        if Path.home().resolve().is_relative_to(self.root):
            raise NotCovered("the workspace holds your home folder")
        with self._using() as vault, vault.transaction():
            if not vault.has(self._known_as_of):  # new to us, or pruned
                self._stamps, self._known_as_of = {}, 0
            self._learn(vault.rows_after(self._known_as_of))
            self._known_as_of = vault.newest()
            began = time.time_ns()
            rows = list(self._differences(self._scanner.scan(self._check_in), vault, began))
            return vault.add_snapshot(rows) if rows or not self._known_as_of else self._known_as_of

    def changes_since(self, snapshot: int) -> list[FileChange]:
        now = self.take()
        with self._using() as vault:
            if not vault.has(snapshot):
                raise NotCovered("the snapshot from before it is gone")
            return vault.changes(snapshot, now)

    def not_covered(self) -> list[str]:
        """As of the last snapshot: folders that are skipped, and files that are too large."""
        with self._using() as vault:
            known = {path: version for path, version, _ in vault.rows_after(0)}
        return sorted(
            f"{path}/" if version == SKIPPED_FOLDER else path
            for path, version in known.items()
            if not is_kept(version)
        )

    def keep(self, path: Path) -> Version:
        """The file as it is now, wherever it is, ignored or not."""
        version, content = look_at(path)
        if version and content is not None:
            self.keep_content(content)
        return version

    def keep_content(self, content: bytes) -> None:
        with self._using() as vault:
            if vault.is_full():
                raise NotCovered(_FULL)
            vault.keep(content)

    def take_over_from(self, earlier_root: Path) -> None:
        """Copy the contents that were kept while the workspace had that path."""
        earlier = folder_of_project(self.home, earlier_root) / VAULT_NAME
        if earlier.exists():
            with suppress(NotCovered), self._using() as vault:  # a rewind names what is missing
                vault.copy_contents_of(earlier)

    def content(self, version: Version) -> bytes | None:
        if version is None or not (self._folder / VAULT_NAME).exists():
            return None
        with self._using() as vault:
            return vault.content(digest_in(version))

    def close(self) -> None:
        self._is_closing = True
        with self._turn:
            if "_vault" in vars(self):
                self._vault.close()

    @cached_property
    def _vault(self) -> Vault:
        make_private_folders(self._folder)
        return Vault(self._folder / VAULT_NAME)

    @contextmanager
    def _using(self) -> Iterator[Vault]:
        with self._turn:
            self._check_in()
            try:
                yield self._vault
            except (OSError, sqlite3.Error) as error:
                raise NotCovered(f"{self._folder / VAULT_NAME}: {error}") from None

    def _check_in(self) -> None:
        if self._is_closing:
            raise NotCovered("Piton was closing")

    def _learn(self, rows: list[Row]) -> None:
        for path, version, stamp in rows:
            if version is None:
                self._stamps.pop(path, None)
            else:
                self._stamps[path] = int(stamp) if stamp else None

    def _differences(self, scan: Scan, vault: Vault, began: int) -> Iterator[Row]:
        known = self._stamps
        changed = [path for path, stamp in scan.files.items() if known.get(path) != stamp]
        for count, path in enumerate(changed):
            self._check_in()
            if count % 100 == 0 and vault.is_full():
                raise NotCovered(_FULL)
            version, content = look_at(f"{self.root}/{path}", LARGEST_COVERED)
            if version and content is not None:
                vault.keep(content, digest_in(version))
            is_settled = _was_settled(f"{self.root}/{path}", began)
            yield path, version, str(scan.files[path]) if is_settled else ""
        skipped = set(scan.skipped)
        yield from ((f, SKIPPED_FOLDER, "0") for f in skipped if known.get(f) != 0)
        inside_skipped = tuple(f"{folder}/" for folder in skipped)
        gone = known.keys() - scan.files.keys() - skipped
        yield from ((path, None, "") for path in gone if not path.startswith(inside_skipped))


def _was_settled(path: str, moment: int) -> bool:
    """Only then is any later change sure to alter its stamp."""
    try:
        changed = os.lstat(path).st_ctime_ns
    except OSError:
        return False
    return moment - changed > (_SETTLED_NANOSECONDS if changed % 10**9 else _COARSE_NANOSECONDS)
