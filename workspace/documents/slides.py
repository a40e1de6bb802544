"""pptx, by slide."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pptx
from pptx.shapes.autoshape import Shape
from pptx.shapes.base import BaseShape
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture
from pptx.slide import Slide

from ...core.text import counted
from .office import require_readable, row_of
from .page import Document, Part


def read(path: Path, offset: int) -> Document:
    require_readable(path)
    slides = pptx.Presentation(str(path)).slides
    parts = (_part(slides[number - 1], number) for number in range(offset, len(slides) + 1))
    return Document(f"Presentation, {counted(len(slides), 'slide')}; offset is a slide", parts)


def _part(slide: Slide, number: int) -> Part:
    lines = [f"[slide {number}]", *filter(None, _texts(slide.shapes))]
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
        lines.append(f"Notes: {notes.text}")
    return Part(number, "\n".join(lines).replace("\v", "\n"))


def _texts(shapes: Iterable[BaseShape]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes)
        elif isinstance(shape, Shape):
            yield shape.text
        elif isinstance(shape, GraphicFrame) and shape.has_table:
            yield from (row_of(cell.text for cell in row.cells) for row in shape.table.rows)
        elif isinstance(shape, GraphicFrame | Picture):
            yield f"[not shown: {shape.name}]"
