"""What a zip or a tar holds. Nothing is extracted."""

import tarfile
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...core.text import printable
from .page import Document, Part


def read(path: Path, offset: int) -> Document:
    is_zip = path.suffix.lower() in (".zip", ".whl", ".jar")
    entries = enumerate(_zipped(path) if is_zip else _tarred(path), 1)
    parts = (Part(number, printable(entry).replace("\n", r"\n")) for number, entry in entries)
    heading = "Archive: each entry's size in bytes, and its name; offset is an entry"
    return Document(heading, islice(parts, offset - 1, None))


def _zipped(path: Path) -> Iterator[str]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            remark = " (encrypted)" if entry.flag_bits & 1 else ""
            yield f"{entry.file_size}\t{entry.filename}{remark}"


def _tarred(path: Path) -> Iterator[str]:
    with tarfile.open(path) as archive:
        for entry in archive:
            link = f" -> {entry.linkname}" if entry.linkname else ""
            name = f"{entry.name}/" if entry.isdir() else entry.name
            yield f"{entry.size}\t{name}{link}"
