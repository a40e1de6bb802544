"""docx, by paragraph. The file has no pages: those are made when it is laid out."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import docx
from docx.document import Document as WordFile
from docx.oxml.ns import qn
from docx.oxml.table import CT_Row
from docx.oxml.text.paragraph import CT_P
from docx.oxml.text.run import CT_R

from .office import require_readable, row_of
from .page import Document, Part

# Unlike `Paragraph.text`, this takes in tracked insertions, fields and equations.
_RUNS = "(.//w:r | .//m:t)[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"
_MOST_COLUMNS = 63  # in Word
_RAISED_OR_LOWERED = {"superscript": "^({})", "subscript": "_({})"}


def read(path: Path, offset: int) -> Document:
    require_readable(path)
    texts = filter(str.strip, _texts(docx.Document(str(path))))
    parts = (Part(number, text) for number, text in enumerate(texts, 1))
    heading = "Word document; offset is a paragraph or a table's row"
    return Document(heading, islice(parts, offset - 1, None))


def _texts(file: WordFile) -> Iterator[str]:
    marks = {style.style_id: _mark(style.name or "") for style in file.styles}
    for control in file.element.body.xpath(".//w:sdt"):  # a form's field may wrap anything
        for inner in control.findall("{*}sdtContent/*"):
            control.addprevious(inner)
    for block in file.element.body.xpath("./w:p | ./w:tbl"):
        if block.tag.endswith("}tbl"):
            yield from (row_of(_cells(row)) for row in block.tr_lst)
        elif text := _text(block):
            bullet = "- " if block.xpath("./w:pPr/w:numPr") else ""
            yield (marks.get(block.style) or bullet) + text


def _cells(row: CT_Row) -> Iterator[str]:
    for cell in row.tc_lst:
        yield " ".join(map(_text, cell.xpath(".//w:p")))
        yield from [""] * (min(cell.grid_span, _MOST_COLUMNS) - 1)


def _text(paragraph: CT_P) -> str:
    return "".join(map(_run_text, paragraph.xpath(_RUNS)))


def _run_text(run: CT_R) -> str:
    position = run.find("{*}rPr/{*}vertAlign")
    form = _RAISED_OR_LOWERED.get("" if position is None else position.get(qn("w:val")), "{}")
    return form.format(run.text) if run.text else ""


def _mark(style: str) -> str:
    """As Markdown would begin such a paragraph."""
    if heading := re.fullmatch(r"Title|Heading (\d)", style):
        return "#" * int(heading[1] or 1) + " "
    return "- " if style.startswith("List") else ""
