"""Changing a small text file that the user, or another session, may also be changing."""

import codecs
import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .disk import replace_whole
from .errors import StorageError, UsageError
from .home import piton_home, read_if_present
from .text import encoding_of

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}


def rewrite(path: Path, edit: Callable[[str], str], *, is_private: bool = False) -> None:
    """All or nothing. A link stays a link, and the encoding, line ends and mode are kept."""
    read_if_present(path)  # refuses what is not a small, readable file
    target = Path(os.path.realpath(path))
    folder = target.parent
    try:
        folder.mkdir(0o700 if folder == piton_home() else 0o777, parents=True, exist_ok=True)
        with _locked(folder):
            exists = target.exists()
            if exists and not os.access(target, os.W_OK):
                raise StorageError(f"{path} is read-only. Make it writable, or edit it yourself.")
            mode = stat.S_IMODE(target.stat().st_mode) if exists else 0o644
            data = _edited_bytes(target.read_bytes() if exists else b"", edit)
            replace_whole(target, data, 0o600 if is_private else mode)
    except UnicodeError:
        raise UsageError(f"The encoding of {path} cannot hold this. Save it as UTF-8.") from None
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def _edited_bytes(data: bytes, edit: Callable[[str], str]) -> bytes:
    mark = next(filter(data.startswith, _BYTE_ORDER_MARKS), b"")
    encoding = _BYTE_ORDER_MARKS.get(mark) or (data and encoding_of(data)) or "utf-8"
    text = data.removeprefix(mark).decode(encoding)
    is_all_crlf = "\n" in text and text.count("\r\n") == text.count("\n")
    if is_all_crlf:
        return mark + edit(text.replace("\r\n", "\n")).replace("\n", "\r\n").encode(encoding)
    return mark + edit(text).encode(encoding)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder, since the file itself is replaced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
