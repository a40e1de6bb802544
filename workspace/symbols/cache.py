"""The tags of a project's files, kept between sessions. Losing them costs only time."""

import marshal
import os
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from ...core import VERSION
from ...core.home import make_private_folders
from .grammars import GRAMMARS
from .tags import Tags

Stamp = tuple[int, int, int]  # a file's size, and when its content and its inode last changed
Entries = dict[str, tuple[Stamp, Tags]]

_NAME = "symbols.cache"
# Part of the checksum, so that what another version wrote is rebuilt like a damaged file.
_WRITER = zlib.crc32(repr((VERSION, sys.version_info[:2], GRAMMARS)).encode())


def load(project_folder: Path) -> Entries:
    try:
        data = memoryview((project_folder / _NAME).read_bytes())
    except OSError:
        return {}
    if data[:4] != _checksum(data[4:]) or not data[4:]:
        return {}
    return {path: (stamp, Tags(*tags)) for path, stamp, *tags in marshal.loads(data[4:])}


def save(project_folder: Path, entries: Entries) -> None:
    """All at once, so that another session reads either the old file or the new."""
    data = marshal.dumps([(path, stamp, *tags) for path, (stamp, tags) in entries.items()])
    with suppress(OSError):
        make_private_folders(project_folder)
        descriptor, draft = tempfile.mkstemp(prefix=f"{_NAME}.", dir=project_folder)
        try:
            with open(descriptor, "wb") as file:
                file.writelines([_checksum(data), data])
            os.replace(draft, project_folder / _NAME)
        finally:
            Path(draft).unlink(missing_ok=True)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data, _WRITER).to_bytes(4)
