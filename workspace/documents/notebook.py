"""Jupyter notebooks. The model is shown the JSON itself, so that what it quotes to `edit` matches.

Usually that is the file's own lines, less the bulk of the outputs. Only a notebook that was saved
as one line is shown by cell.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.text import counted, decode, without_terminal_codes
from .page import Document, Part

_OUTPUT_LINES = 20
_OUTPUT_CHARACTERS = 2000
_BULK = re.compile(
    r'(?P<indent>\s*)"(?:(?P<plain>text|text/plain|traceback)'
    r'|text/html|(?:image|application)/[\w.+-]+)": '
)


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    output: str


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def has_lines(path: Path) -> bool:
    """Whether it is indented, as Jupyter saves it."""
    with path.open("rb") as file:
        return b'"cells"' not in file.readline(64_000)


def folds(lines: Sequence[str]) -> Iterator[range]:
    """The numbers of the lines that hold images, HTML, or the rest of a long output."""
    number = 0
    while number < len(lines):
        line = lines[number].rstrip()
        number = number + 1
        if not (bulk := _BULK.match(line)):
            continue
        if line.endswith(("[", "{")):
            first = number + 1
            closing = (f"{bulk['indent']}]", f"{bulk['indent']}}}")
            while number < len(lines) and not lines[number].startswith(closing):
                number += 1
            if bulk["plain"]:  # the start of a text stays in view
                first += _OUTPUT_LINES
            if first <= number:
                yield range(first, number + 1)
        elif not bulk["plain"]:
            yield range(number, number + 1)


def cells_of(text: str) -> list[Cell]:
    return [
        Cell(cell["cell_type"], "".join(cell["source"]), _output(cell.get("outputs", [])))
        for cell in json.loads(text)["cells"]
    ]


def read(path: Path, offset: int) -> Document:
    text = decode(path.read_bytes())
    cells = cells_of(text)
    is_ascii = text.isascii()
    parts = (_part(cell, n, is_ascii) for n, cell in enumerate(cells, 1) if n >= offset)
    advice = "Source is escaped as in the file: edit within one line of it"
    return Document(f"Notebook, {counted(len(cells), 'cell')}; offset is a cell. {advice}", parts)


def _part(cell: Cell, number: int, is_ascii: bool) -> Part:
    source = (json.dumps(line, ensure_ascii=is_ascii)[1:-1] for line in cell.source.split("\n"))
    output = ["[output]", cell.output] if cell.output else []
    return Part(number, "\n".join([f"[cell {number}: {cell.kind}]", *source, *output]))


def _output(outputs: list[dict[str, Any]]) -> str:
    texts = (
        f"{each['ename']}: {each['evalue']}"
        if "ename" in each
        else "".join(each.get("text") or each.get("data", {}).get("text/plain", ""))
        for each in outputs
    )
    whole = without_terminal_codes("\n".join(text.rstrip("\n") for text in texts))
    kept = "\n".join(whole[:_OUTPUT_CHARACTERS].split("\n")[:_OUTPUT_LINES])
    return whole if kept == whole else f"{kept}…"
