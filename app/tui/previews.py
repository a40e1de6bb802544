"""A file, for the Files tab."""

from functools import partial
from pathlib import Path

from rich.color import Color
from rich.console import RenderableType
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text

from ...core.text import decode, encoding_of
from ...workspace import images
from ..markdown import Code, Prose
from .blocks import text_blocks
from .viewer import Block

_MOST_BYTES = 200_000
_LONGEST_PROSE = 30_000


def preview_of(path: Path) -> list[Block]:
    try:
        if path.is_symlink() or not path.is_file():
            return text_blocks("It is not a plain file.")
        if path.suffix.lower() in images.SUFFIXES:
            return [Picture(path)]
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        return text_blocks(f"It cannot be shown: {error}")
    if data and encoding_of(data) is None:
        return text_blocks(f"Binary, {size:,} bytes.")
    text, more = decode(data), text_blocks(f"… {size:,} bytes in all") * (size > len(data))
    if path.suffix.lower() in (".md", ".markdown") and len(text) <= _LONGEST_PROSE:
        return [Block(partial(Prose, text))]
    return text_blocks(text, partial(Code, language=Syntax.guess_lexer(path.name))) + more


class Picture(Block):
    """In half blocks, two pixels to a cell."""

    def __init__(self, path: Path) -> None:
        super().__init__(has_gap=False)
        self._picture = images.picture_of(path.read_bytes(), path.name, 400)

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
