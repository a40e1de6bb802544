"""Finding what commands must not read or change, freshly enough to do it before each command."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .places import Places
from .secrets import SECRET_FOLDERS, has_secret_name

_DEPENDENCIES = {"node_modules", "site-packages", "__pycache__"}  # huge, and other people's
_OBEYED = (".git", ".piton")
_SETTLED_NANOSECONDS = 2 * 10**9  # a folder's time can stand still this long while it changes


@dataclass
class Findings:
    hidden: list[Path] = field(default_factory=list)  # secrets, and what deny rules cover
    obeyed: list[Path] = field(default_factory=list)  # each `.git` and `.piton`


@dataclass
class _Listing:
    modified: int | None  # None: too recent to rely on
    folders: list[str] = field(default_factory=list)
    of_note: list[str] = field(default_factory=list)


class Survey:
    """Only folders that have changed since the last look are listed again."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._listings: dict[str, _Listing] = {}

    def look(self) -> Findings:
        places = self._places
        noted = set[str]()
        waiting = [str(root) for root in places.roots]
        while waiting:
            with suppress(OSError):
                listing = self._listing(waiting.pop())
                waiting += listing.folders
                noted.update(listing.of_note)
        paths = [Path(path) for path in sorted(noted)]
        # A link named .env makes a secret of whatever it leads to.
        hidden = (places.resolve(str(path)) for path in paths if places.is_hidden(path))
        return Findings(
            hidden=[
                path for path in dict.fromkeys(hidden) if places.is_inside(path) and path.exists()
            ],
            obeyed=[
                path.resolve()
                for path in paths
                if path.name in _OBEYED and places.is_inside(path.resolve())
            ],
        )

    def _listing(self, folder: str) -> _Listing:
        modified = os.stat(folder).st_mtime_ns
        if (known := self._listings.get(folder)) and known.modified == modified:
            return known
        places = self._places
        listing = _Listing(modified if time.time_ns() - modified > _SETTLED_NANOSECONDS else None)
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                is_folder = entry.is_dir(follow_symlinks=False)
                if name in _OBEYED or (places.denied and places.is_denied(entry.path)):
                    listing.of_note.append(entry.path)
                elif not is_folder:
                    if has_secret_name(name):
                        listing.of_note.append(entry.path)
                elif name in SECRET_FOLDERS or entry.path == str(places.home):
                    listing.of_note.append(entry.path)
                elif name not in _DEPENDENCIES:
                    listing.folders.append(entry.path)
        self._listings[folder] = listing
        return listing
