import asyncio
import os
from itertools import islice
from pathlib import Path

from rich.text import Text

from ... import drawing
from ..previews import preview_of
from ..viewer import Block
from .tab import Tab

_MOST_OUTPUTS = 2000


class FilesTab(Tab):
    title = "Files"
    when_empty = "Files that the session creates show here."
    _files: tuple[tuple[str, Path], ...] = ()

    async def recount(self) -> int:
        session = self.chat.session
        created = [change.path for change in session.changes() if change.before is None]
        outputs = filter(os.path.isfile, islice(session.outputs.rglob("*"), _MOST_OUTPUTS))
        self._files = (
            *((name, session.access.folders[0] / name) for name in sorted(created)),
            *((str(path.relative_to(session.outputs.parent)), path) for path in sorted(outputs)),
        )
        return len(self._files)

    def row(self, index: int) -> Text:
        return drawing.plain(self._files[index][0].replace("\n", " "))

    async def details(self, index: int) -> list[Block]:
        return await asyncio.to_thread(preview_of, self._files[index][1])
