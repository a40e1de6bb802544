"""What docx, xlsx and pptx have in common: each is a zip of XML."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import ToolError

_LARGEST_UNPACKED = 1_000_000_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def require_readable(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) == _COMPOUND_FILE:
            raise ToolError("It is encrypted, or in Office's old format. Ask for a plain copy.")
        # zipfile never unpacks more than an entry declares.
        size = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
    if size > _LARGEST_UNPACKED:
        raise ToolError(
            f"It unpacks to {size:,} bytes, and the limit is {_LARGEST_UNPACKED:,}. "
            "Ask for a smaller copy."
        )


def row_of(cells: Iterable[str]) -> str:
    return " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells)
