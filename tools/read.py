import difflib
import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from ..context.budget import size_of
from ..core.errors import ToolError
from ..core.messages import Result, SeenFiles
from ..workspace import documents, images
from ..workspace.change import LARGEST_FILE, bytes_at
from ..workspace.documents import notebook
from ..workspace.textfile import TextFile
from .effect import Effect
from .tool import ToolContext, tool

_LONGEST_LINE = 2000
_CUT_LINE = re.compile(r"^(\d+)\t.*\[cut: [\d,]+ more characters\]$", re.MULTILINE)
_FOLDED_LINE = re.compile(r"^\[output hidden: offset=(\d+) ", re.MULTILINE)
_SAMPLE_BYTES = 64_000


@tool(effect=Effect.READ)
def read(context: ToolContext, path: str, offset: int = 1, limit: int = 2000) -> Result:
    """Show a file's lines, each after its number and a tab, or an image. offset is a line.
    Also shows PDF, docx, xlsx, pptx and archives."""
    target = existing(context, path)
    if target.suffix.lower() in images.SUFFIXES:
        return _image(target, path)
    if documents.is_document(target) and not _is_read_by_line(target):
        return _document(context, target, offset, limit)
    size = target.stat().st_size
    if target.is_file() and size > LARGEST_FILE:  # too large to change, so it need not be loaded
        with target.open("rb") as raw:
            encoding = _text_of(raw.read(_SAMPLE_BYTES), path, size).encoding
        with target.open(encoding=encoding, errors="replace", newline="\n") as stream:
            return Result(_page(stream, offset, limit, 2 * context.output_bytes)[0])
    data = bytes_at(target) or b""
    text = _text_of(data, path, size).text
    folds = notebook.folds(text.split("\n")) if notebook.is_notebook(target) else ()
    stream = io.StringIO(text, newline="\n")
    page, following = _page(stream, offset, limit, 2 * context.output_bytes, folds)
    gaps = [int(gap[1]) for mark in (_CUT_LINE, _FOLDED_LINE) if (gap := mark.search(page))]
    if gaps:
        following = min(gaps)  # that line has not been seen whole
    return Result(page, seen=context.files.note_read(target, data, offset, following))


def existing(context: ToolContext, path: str) -> Path:
    """The real path, or an error that offers the names which come closest."""
    target = context.places.resolve(path)
    if target.exists():
        return target
    missing = next(p for p in (target, *target.parents) if p.parent.exists())
    names = os.listdir(missing.parent) if missing.parent.is_dir() else []
    similar = difflib.get_close_matches(missing.name, names[:2000], n=3, cutoff=0.65)
    shown = " or ".join(context.places.shown(missing.parent / name) for name in similar)
    advice = f"Did you mean {shown}?" if similar else "Look for it with find."
    raise ToolError(f"{path} does not exist. {advice}")


def _image(target: Path, path: str) -> Result:
    try:
        return Result(f"{path} is attached.", images=(images.image_at(target, path),))
    except ValueError as error:
        raise ToolError(str(error)) from None


def _is_read_by_line(target: Path) -> bool:
    is_small = target.stat().st_size <= LARGEST_FILE
    return notebook.is_notebook(target) and is_small and notebook.has_lines(target)


def _document(context: ToolContext, target: Path, offset: int, limit: int) -> Result:
    """Its text is not its bytes, so it counts as never read, and cannot be written over."""
    page = documents.page_of(target, 2 * context.output_bytes, offset, limit)
    name = context.places.in_workspace(target)
    forgotten: SeenFiles = {name: None} if context.files.seen().get(name) else {}
    return Result(page.text, images=page.images(target.name), seen=forgotten)


def _text_of(data: bytes, path: str, size: int) -> TextFile:
    if (file := TextFile.of(data)) is None:
        raise ToolError(
            f"{path} is binary: {size:,} bytes, starting {data[:16]!r}. Examine it with bash."
        )
    return file


def _page(
    stream: TextIO, offset: int, limit: int, room: int, folds: Iterable[range] = ()
) -> tuple[str, int | None]:
    """The text, and the number of the line after it if there is one."""
    following = max(offset, 1)
    shown = []
    total = 0
    hidden = {fold.start: len(fold) for fold in folds if fold.start > offset}
    for total, line in enumerate(_lines(stream), 1):
        if total == following and len(shown) < max(limit, 1) and room > 0:
            count = hidden.get(total)
            note = f"[output hidden: offset={total} limit={count} shows it]"
            shown.append(note if count else f"{total}\t{line}")
            following += count or 1
            room -= size_of(shown[-1]) + 1
    if total == 0:
        return "The file is empty.", None
    if not shown:
        raise ToolError(f"The file has only {total} lines. Use a smaller offset.")
    if following > total:
        return "\n".join(shown), None
    return "\n".join([*shown, f"[{total} lines in all; offset={following} continues]"]), following


def _lines(stream: TextIO) -> Iterator[str]:
    """Without their ends, and cut to length; a huge line is never held whole."""
    while line := stream.readline(_LONGEST_LINE):
        more, rest = 0, line
        while not rest.endswith("\n") and (rest := stream.readline(1 << 20)):
            more += len(rest.rstrip("\r\n"))
        yield f"{line}[cut: {more:,} more characters]" if more else line.rstrip("\r\n")
