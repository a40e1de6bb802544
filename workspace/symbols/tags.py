"""What is known of one source file, packed so that thousands of them load in milliseconds."""

import json
import zlib
from array import array
from collections.abc import Iterable
from typing import NamedTuple

PLAIN_WORD = 1  # the bit of a key that marks names such as `split`, which libraries have too


class Definition(NamedTuple):
    line: int
    text: str
    enclosing: list[int]  # the positions, among the file's definitions, of the classes around it


class Tags(NamedTuple):
    """Names are kept as 32-bit keys. Should two collide, a rank is a little off, and no more."""

    defined: bytes = b""  # a key for each definition
    used: bytes = b""
    imported: bytes = b""  # the words of its import statements
    outline: str = "[]"  # the definitions as JSON, which is parsed only for files that are shown

    def definitions(self) -> list[Definition]:
        return [Definition(*fields) for fields in json.loads(self.outline)]


def keys_of(names: Iterable[bytes], family: str = "") -> bytes:
    start = zlib.crc32(family.encode())
    keys = [zlib.crc32(name, start) & ~PLAIN_WORD | _is_plain_word(name) for name in names]
    return array("I", keys).tobytes()


def _is_plain_word(name: bytes) -> bool:
    return name.isalpha() and name.islower()
