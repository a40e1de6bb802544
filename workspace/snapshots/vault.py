"""One project's file contents and snapshots, in a SQLite file of their own.

A snapshot is a number. Each adds a row for every file that differs from the one before, so an
unchanged workspace adds nothing, and a kill leaves a snapshot either whole or absent.
"""

import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.digests import digest_of
from ...core.messages import FileChange
from .versions import Version

LARGEST_VAULT = 2_000_000_000
_SCHEMA = """
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, packed BLOB);
    CREATE TABLE IF NOT EXISTS snapshots (number INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS files (
        snapshot INTEGER, path TEXT, version TEXT, stamp TEXT, PRIMARY KEY (snapshot, path)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS files_by_path ON files (path, snapshot);
"""
_CHANGES = """
    SELECT path,
        (SELECT version FROM files WHERE path = changed.path AND snapshot <= :first
         ORDER BY snapshot DESC LIMIT 1),
        (SELECT version FROM files WHERE path = changed.path AND snapshot <= :last
         ORDER BY snapshot DESC LIMIT 1)
    FROM (SELECT DISTINCT path FROM files WHERE snapshot > :first AND snapshot <= :last) AS changed
    ORDER BY path
"""

Row = tuple[str, Version, str]  # a path, its version and its stamp


class Vault:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            path.touch(0o600)
        self._db = sqlite3.connect(path, timeout=120, isolation_level=None, check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Sessions of one project take turns."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def is_full(self) -> bool:
        names = ("page_count", "freelist_count", "page_size")
        pages, free, size = (self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
        return (pages - free) * size > LARGEST_VAULT

    def keep(self, content: bytes, digest: str | None = None) -> None:
        digest = digest or digest_of(content)
        if not self._db.execute("SELECT 1 FROM contents WHERE digest = ?", [digest]).fetchone():
            self._db.execute(
                "INSERT OR IGNORE INTO contents VALUES (?, ?)", [digest, zlib.compress(content, 1)]
            )

    def content(self, digest: str) -> bytes | None:
        row = self._db.execute("SELECT packed FROM contents WHERE digest = ?", [digest]).fetchone()
        return row and zlib.decompress(row[0])

    def copy_contents_of(self, other: Path) -> None:
        self._db.execute("ATTACH ? AS other", [str(other)])
        self._db.execute("INSERT OR IGNORE INTO contents SELECT * FROM other.contents")
        self._db.execute("DETACH other")

    def newest(self) -> int:
        return self._db.execute("SELECT max(number) FROM snapshots").fetchone()[0] or 0

    def has(self, snapshot: int) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM snapshots WHERE number = ?", [snapshot]).fetchone()
        )

    def rows_after(self, snapshot: int) -> list[Row]:
        query = "SELECT path, version, stamp FROM files WHERE snapshot > ? ORDER BY snapshot"
        return self._db.execute(query, [snapshot]).fetchall()

    def add_snapshot(self, rows: list[Row]) -> int:
        """Numbered by the clock, so that one from another machine is not taken for one of these."""
        number = max(self.newest() + 1, time.time_ns() // 1000)
        self._db.execute("INSERT INTO snapshots VALUES (?)", [number])
        self._db.executemany(
            "INSERT INTO files VALUES (?, ?, ?, ?)", [(number, *row) for row in rows]
        )
        return number

    def changes(self, first: int, last: int) -> list[FileChange]:
        rows = self._db.execute(_CHANGES, {"first": first, "last": last})
        return [FileChange(*row) for row in rows if row[1] != row[2]]

    def keep_only(self, digests: Collection[str]) -> None:
        """Forget all snapshots, and every content but these."""
        with self.transaction():
            stored = [row[0] for row in self._db.execute("SELECT digest FROM contents")]
            unused = [(digest,) for digest in stored if digest not in digests]
            self._db.executemany("DELETE FROM contents WHERE digest = ?", unused)
            self._db.execute("DELETE FROM files")
            self._db.execute("DELETE FROM snapshots")
        self._db.execute("VACUUM")
