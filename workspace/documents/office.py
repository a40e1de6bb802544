"""What docx, xlsx and pptx have in common: each is a zip of XML."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import ToolError

_LARGEST_UNPACKED = 1_000_000_000
_LARGEST_TREE = 50_000_000  # of XML that is parsed whole, into many times as much memory
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def require_readable(path: Path, *, is_streamed: bool = False) -> None:
    with path.open("rb") as file:
        if file.read(4) == _COMPOUND_FILE:
            raise ToolError("It is encrypted, or in Office's old format. Ask for a plain copy.")
        entries = zipfile.ZipFile(file).infolist()
    size = sum(entry.file_size for entry in entries)  # zipfile unpacks no more than is declared
    xml = sum(entry.file_size for entry in entries if entry.filename.endswith(".xml"))
    if size > _LARGEST_UNPACKED or (xml > _LARGEST_TREE and not is_streamed):
        raise ToolError(f"It unpacks to {size:,} bytes, which is too much. Ask for a smaller copy.")


def row_of(cells: Iterable[str]) -> str:
    return " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells)
