"""The newest content of each file that the agent changed, kept in the store so that it travels."""

import base64
import zlib
from dataclasses import dataclass
from typing import Self

from ..core.digests import digest_of
from ..core.errors import StorageError

LARGEST_CARRIED = 5_000_000


@dataclass(frozen=True)
class Carried:
    path: str  # in the workspace
    version: str | None  # None: it was deleted
    packed: str | None = None  # None if there is no content, or it stays on its machine

    @classmethod
    def of(cls, path: str, version: str | None, content: bytes | None) -> Self:
        if content is None or len(content) > LARGEST_CARRIED:
            return cls(path, version)
        return cls(path, version, base64.b64encode(zlib.compress(content, 1)).decode())

    @property
    def key(self) -> str:
        return digest_of(self.path.encode())

    def content(self) -> bytes | None:
        if self.packed is None:
            return None
        try:
            return zlib.decompressobj().decompress(base64.b64decode(self.packed), LARGEST_CARRIED)
        except (ValueError, zlib.error):
            raise StorageError(f"The session's copy of {self.path} is damaged.") from None


def is_ordinary_path(name: str) -> bool:
    """Inside a workspace, and not among the files that git or Piton obeys."""
    return "\0" not in name and not {"", "..", ".git", ".piton"} & {*name.lower().split("/")}
