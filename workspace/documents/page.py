"""What every reader gives, and how much of that makes a page."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...core.errors import ToolError
from ...core.messages import Image
from ...core.text import storable

_MOST_SCANS = 3


@dataclass(frozen=True)
class Part:
    """A PDF's page, a slide, a row, a paragraph, a cell or an archive's entry."""

    number: int  # the offset that leads to it
    text: str
    scan: str = field(default="", repr=False)  # a JPEG in base64, of a page that has no text


@dataclass(frozen=True)
class Document:
    heading: str  # what it is, and what an offset counts
    parts: Iterable[Part]  # from the offset on, each parsed only when it is reached


@dataclass(frozen=True)
class Page:
    text: str
    scans: dict[str, str] = field(default_factory=dict, repr=False)  # by the page's number

    def images(self, name: str) -> tuple[Image, ...]:
        return tuple(
            Image(storable(f"{name}, page {number}"), "image/jpeg", scan)
            for number, scan in self.scans.items()
        )


def first_page(document: Document, offset: int, limit: int, room: int) -> Page:
    shown = [_fitted(f"[{document.heading}]", room // 2)]
    scans = {}
    room -= len(shown[0].encode())
    for count, part in enumerate(document.parts):
        text = _fitted(part.text, room)
        if count and (count == limit or text != storable(part.text) or len(scans) == _MOST_SCANS):
            shown.append(f"[offset={part.number} continues]")
            break
        shown.append(text)
        room -= len(text.encode()) + 1
        if part.scan:
            scans[str(part.number)] = part.scan
    if len(shown) == 1 and offset > 1:
        raise ToolError(f"It ends before offset {offset}. Use a smaller one. {shown[0]}")
    return Page("\n".join(shown), scans)


def _fitted(text: str, room: int) -> str:
    text = storable(text)
    kept = text.encode()[: max(room, 0)].decode(errors="ignore")
    return text if kept == text else f"{kept}[cut: {len(text) - len(kept):,} more characters]"
