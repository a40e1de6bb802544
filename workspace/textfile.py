"""A file's bytes as text, and back again with nothing else disturbed."""

import codecs
from dataclasses import dataclass
from typing import Self

from ..core.errors import ToolError
from ..core.text import encoding_of

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class TextFile:
    text: str = ""  # line ends as they are on disk; no byte order mark
    encoding: str = "utf-8"
    marked: bool = False

    @classmethod
    def of(cls, data: bytes) -> Self | None:
        """None if the bytes are not text."""
        if (detected := encoding_of(data)) is None:
            return None
        encoding = codecs.lookup(detected).name.removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):  # these would write the machine's byte order
            encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        try:
            text = data.decode(encoding, "surrogateescape")  # a stray byte survives the round trip
        except UnicodeError:
            return None
        return cls(text.removeprefix(_BYTE_ORDER_MARK), encoding, text[:1] == _BYTE_ORDER_MARK)

    def with_its_line_ends(self, text: str) -> str:
        return with_line_ends(text, like=self.text, usual=usual_line_end(self.text))

    def encode(self, text: str) -> bytes:
        """`text` as this file would hold it."""
        if self.marked:
            text = _BYTE_ORDER_MARK + text
        try:
            return text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(
                f"The file is in {self.encoding}, which cannot hold {character!r}. "
                "Use an escape or other wording, or ask the user about converting the file."
            ) from None


def usual_line_end(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_line_ends(text: str, like: str, usual: str) -> str:
    """A line that is also in `like` keeps the end that it has there; others take the usual one."""
    crlf_count = like.count("\r\n")
    unusual_count = like.count("\n") - crlf_count if usual == "\r\n" else crlf_count
    if not unusual_count:
        return text.replace("\n", usual)
    ends: dict[str, list[str]] = {}
    for line in reversed(like.split("\n")[:-1]):
        ends.setdefault(line.removesuffix("\r"), []).append("\r\n" if line[-1:] == "\r" else "\n")
    *whole, last = text.split("\n")
    return "".join(line + (ends[line].pop() if ends.get(line) else usual) for line in whole) + last
