"""What a server offers. The last one is kept on disk, so that a launch need not wait for it."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from ...core.data import Json
from ...core.errors import PitonError
from ...core.rewriting import rewrite
from ...core.text import one_line, storable
from .schemas import adapted

_LONGEST_DESCRIPTION = 2000


@dataclass(frozen=True)
class Listing:
    tools: dict[str, Json] = field(default_factory=dict)  # by the server's names for them
    off: dict[str, str] = field(default_factory=dict)  # tools that cannot be used, and why
    prompts: list[Json] = field(default_factory=list)
    has_resources: bool = False

    @classmethod
    def of(cls, tools: list[Json], prompts: list[Json], *, has_resources: bool) -> Self:
        listing = cls(prompts=prompts, has_resources=has_resources)
        for tool in tools:
            about = one_line(storable(tool.get("description", "")), _LONGEST_DESCRIPTION)
            try:
                listing.tools[tool["name"]] = {
                    "description": about or tool["name"],
                    "parameters": adapted(tool["inputSchema"]),
                    "only_reads": tool.get("annotations", {}).get("readOnlyHint", False),
                }
            except ValueError as why:
                listing.off[tool["name"]] = str(why)
        return listing

    @classmethod
    def cached_at(cls, path: Path) -> Self | None:
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def cache_at(self, path: Path) -> None:
        with suppress(PitonError, OSError):  # the next launch waits a little longer, no more
            path.unlink(missing_ok=True)  # it may be larger than a file that `rewrite` takes
            rewrite(path, lambda _: json.dumps(asdict(self)), is_private=True)
