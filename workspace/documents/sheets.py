"""xlsx, by sheet and row."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import openpyxl

from .office import require_readable, row_of
from .page import Document, Part

# One offset names both a sheet and a row, with no need to count the rows of earlier sheets.
_SHEET_APART = 10_000_000
_Row = tuple[int, str, Sequence[Any]]  # its offset, its sheet's name, and its cells


def read(path: Path, offset: int) -> Document:
    require_readable(path, is_streamed=True)
    book = _opened(path)
    sheets = ", ".join(
        f"{sheet.title} (offset={index * _SHEET_APART + 1}, {sheet.max_row or '?'} rows)"
        for index, sheet in enumerate(book.worksheets)
    )
    return Document(f"Workbook; offset is a row. Sheets: {sheets}", _parts(book, path, offset))


def _parts(book: openpyxl.Workbook, path: Path, offset: int) -> Iterator[Part]:
    computed = _computed_rows(path, offset)
    last_sheet = None
    for number, sheet, cells in _rows(book, offset):
        if all(cell is None for cell in cells):
            continue
        texts = list(map(_text, cells))
        if any(text.startswith("=") for text in texts):
            values = next(values for at, _, values in computed if at == number)
            texts = [_with_value(text, _text(value)) for text, value in zip_longest(texts, values)]
        title = "" if sheet == last_sheet else f"[sheet {sheet}]\n"
        last_sheet = sheet
        yield Part(number, f"{title}{number % _SHEET_APART}\t{row_of(texts)}")


def _rows(book: openpyxl.Workbook, offset: int) -> Iterator[_Row]:
    sheets: list[Any] = book.worksheets  # read-only ones, which openpyxl's types do not tell
    for index, sheet in enumerate(sheets):
        first = max(offset - index * _SHEET_APART, 1)
        if first < _SHEET_APART:
            sheet.reset_dimensions()  # some programs record too few rows
            for row, cells in enumerate(sheet.iter_rows(first, values_only=True), first):
                yield index * _SHEET_APART + row, sheet.title, cells


def _computed_rows(path: Path, offset: int) -> Iterator[_Row]:
    """openpyxl gives formulas or their values, so the first formula opens the file again."""
    yield from _rows(_opened(path, data_only=True), offset)


def _opened(path: Path, *, data_only: bool = False) -> openpyxl.Workbook:
    return openpyxl.load_workbook(path, read_only=True, data_only=data_only, keep_links=False)


def _text(cell: Any) -> str:
    return "" if cell is None else str(getattr(cell, "text", cell))  # an array formula has `text`


def _with_value(text: str, value: str) -> str:
    return f"{value} ({text})" if value and value != text else text
