"""A file, for the Files tab."""

import base64
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.color import Color
from rich.console import RenderableType
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text

from ...core.errors import ToolError
from ...core.text import decode, encoding_of
from ...workspace import documents, images
from ...workspace.change import LARGEST_FILE
from ...workspace.documents import notebook
from ..markdown import Code, Prose
from .blocks import text_blocks
from .viewer import Block

_MOST_BYTES = 200_000
_LONGEST_PROSE = 30_000
_DOCUMENT_BYTES = 50_000
_MOST_CELLS = 300


def preview_of(path: Path) -> list[Block]:
    try:
        if path.is_symlink() or not path.is_file():
            return text_blocks("It is not a plain file.")
        if path.suffix.lower() in images.SUFFIXES:
            return [Picture(path.read_bytes(), path.name)]
        if notebook.is_notebook(path):
            return _cells(path) or _contents(path)
        if documents.is_document(path):
            return _document(path)
        return _summary(path) + _contents(path)
    except ToolError as error:
        return text_blocks(str(error))
    except (OSError, ValueError) as error:
        return text_blocks(f"It cannot be shown: {error}")


def _document(path: Path) -> list[Block]:
    page = documents.page_of(path, _DOCUMENT_BYTES)
    scans = [Picture(base64.b64decode(scan), path.name) for scan in page.scans.values()]
    return [*text_blocks(page.text), *scans]


def _cells(path: Path) -> list[Block]:
    """None of a notebook that is broken or huge."""
    cells, blocks = [], []
    if path.stat().st_size <= LARGEST_FILE:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            cells = notebook.cells_of(decode(path.read_bytes()))
    for number, cell in enumerate(cells[:_MOST_CELLS], 1):
        language = "python" if cell.kind == "code" else "markdown"
        blocks += text_blocks(f"[cell {number}: {cell.kind}]")
        blocks += text_blocks(cell.source[:_MOST_BYTES], partial(Code, language=language))
        if cell.output:
            blocks += text_blocks(cell.output)
    if len(cells) > _MOST_CELLS:
        blocks += text_blocks(f"… {len(cells):,} cells in all")
    return blocks


def _summary(path: Path) -> list[Block]:
    with suppress(ToolError):  # compilers write .obj and .pdb files too
        if documents.is_shape(path):
            return text_blocks(documents.page_of(path, _DOCUMENT_BYTES).text + "\n\n")
    return []


def _contents(path: Path) -> list[Block]:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES)
    size = path.stat().st_size
    if data and encoding_of(data) is None:
        return text_blocks(f"Binary, {size:,} bytes.")
    text = decode(data)
    more = text_blocks(f"… {size:,} bytes in all") if size > len(data) else []
    if path.suffix.lower() in (".md", ".markdown") and len(text) <= _LONGEST_PROSE:
        return [Block(partial(Prose, text))]
    return text_blocks(text, partial(Code, language=Syntax.guess_lexer(path.name))) + more


class Picture(Block):
    """In half blocks, two pixels to a cell."""

    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(has_gap=False)
        self._picture = images.picture_of(data, name, 400)

    def draw(self, width: int) -> RenderableType:
        (picture := self._picture.copy()).thumbnail((width, width))
        data, row = picture.tobytes(), 3 * picture.width
        drawn = Text()
        for top in range(0, len(data), 2 * row):
            for at in range(top, top + row, 3):
                upper, lower = data[at : at + 3], data[at + row : at + row + 3]
                below = Color.from_rgb(*lower) if lower else None
                drawn.append("▀", Style(color=Color.from_rgb(*upper), bgcolor=below))
            drawn.append("\n")
        return drawn[:-1]
