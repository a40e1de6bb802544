"""Opening and replacing files with more care than `open` takes."""

import os
import tempfile
from pathlib import Path
from typing import BinaryIO, cast


def open_private(path: Path, mode: str) -> BinaryIO:
    """Open for writing bytes; a new file is for the user's eyes only."""
    file = open(path, mode + "b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    return cast(BinaryIO, file)


def open_unfollowed(path: Path | str) -> BinaryIO:
    """Open for reading bytes what may have just become a link, which fails, or a pipe, which
    would otherwise block."""
    return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def replace_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
    """A reader, or a crash, finds either the old content or the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
