"""PDF, by page."""

import base64
import io
from pathlib import Path

import pypdfium2 as pdfium

from ...core.errors import ToolError
from ...core.text import counted
from .page import Document, Part

_LONGEST_SIDE = 1568
_STAMP = 40  # characters: a scanner may add a date or a page number as text
_DRAWN = [pdfium.raw.FPDF_PAGEOBJ_IMAGE, pdfium.raw.FPDF_PAGEOBJ_PATH]


def read(path: Path, offset: int) -> Document:
    try:
        pdf = pdfium.PdfDocument(path.open("rb"))
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            raise ToolError("It is encrypted. Ask for a copy without a password.") from None
        raise
    parts = (_part(pdf[number - 1], number) for number in range(offset, len(pdf) + 1))
    return Document(f"PDF, {counted(len(pdf), 'page')}; offset is a page", parts)


def _part(page: pdfium.PdfPage, number: int) -> Part:
    text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip()
    if len(text) <= _STAMP and any(page.get_objects(_DRAWN)):
        return Part(number, f"[page {number}, as an image]\n{text}".strip(), _scan(page))
    return Part(number, f"[page {number}]\n{text}".strip())


def _scan(page: pdfium.PdfPage) -> str:
    scale = (_LONGEST_SIDE - 1) / max(page.get_size())  # pixels are rounded up
    picture = page.render(scale=scale).to_pil()
    saved = io.BytesIO()
    picture.convert("RGB").save(saved, "jpeg", quality=80)
    return base64.b64encode(saved.getvalue()).decode()
