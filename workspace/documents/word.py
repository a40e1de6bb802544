"""docx, by paragraph. The file has no pages: those are made when it is laid out."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import docx
from docx.document import Document as WordFile
from docx.oxml.text.paragraph import CT_P

from .office import require_readable, row_of
from .page import Document, Part

# Unlike `Paragraph.text`, this takes in tracked insertions, fields and content controls.
_RUNS = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"
_BLOCKS = "(. | ./w:sdt/w:sdtContent)/*[self::w:p or self::w:tbl]"


def read(path: Path, offset: int) -> Document:
    require_readable(path)
    texts = filter(str.strip, _texts(docx.Document(str(path))))
    parts = (Part(number, text) for number, text in enumerate(texts, 1))
    heading = "Word document; offset is a paragraph or a table's row"
    return Document(heading, islice(parts, offset - 1, None))


def _texts(file: WordFile) -> Iterator[str]:
    marks = {style.style_id: _mark(style.name or "") for style in file.styles}
    for block in file.element.body.xpath(_BLOCKS):
        if block.tag.endswith("}tbl"):
            for row in block.tr_lst:
                yield row_of(" ".join(map(_text, cell.xpath(".//w:p"))) for cell in row.tc_lst)
        elif text := _text(block):
            yield (marks.get(block.style) or "- " * bool(block.xpath("./w:pPr/w:numPr"))) + text


def _text(paragraph: CT_P) -> str:
    return "".join(run.text for run in paragraph.xpath(_RUNS))


def _mark(style: str) -> str:
    """As Markdown would begin such a paragraph."""
    if heading := re.fullmatch(r"Title|Heading (\d)", style):
        return "#" * int(heading[1] or 1) + " "
    return "- " * style.startswith("List")
