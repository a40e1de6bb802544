"""A note that the checks before a launch had nothing to say, good while their inputs stay the same.

Those checks import pydantic, which would be a quarter of the wait for the first paint. The session
validates its settings in any case, so a note that is wrong only makes an error come later.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from ..core import VERSION
from ..core.digests import digest_of_json
from ..core.disk import open_private
from ..core.home import folder_of_project, make_private_folders, piton_home
from ..workspace.places import existing_folder, workspace_root
from .options import Options


class AllClear:
    def __init__(self, options: Options) -> None:
        root = workspace_root(existing_folder(options.cwd))
        self._path = folder_of_project(piton_home(), root) / "all-clear.json"
        variables = {k: v for k, v in os.environ.items() if k.startswith(("PITON_", "OPENAI_"))}
        flags = {name: value for name, value in options.settings.items() if value is not None}
        self._inputs = [VERSION, variables, flags]

    def theme(self) -> str | None:
        """None if the checks must be made."""
        with suppress(OSError, ValueError, TypeError):
            theme, files, digest = json.loads(self._path.read_bytes())
            if digest == self._digest(theme, files):
                return theme
        return None

    def note(self, theme: str, files_read: list[Path]) -> None:
        files = list(map(str, files_read))
        with suppress(OSError):
            make_private_folders(self._path.parent)
            with open_private(self._path, "w") as note:
                note.write(json.dumps([theme, files, self._digest(theme, files)]).encode())

    def _digest(self, theme: str, files: list[str]) -> str:
        changed_at = [os.path.exists(file) and os.stat(file).st_ctime_ns for file in files]
        return digest_of_json([self._inputs, theme, files, changed_at])
