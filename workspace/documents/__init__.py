"""Documents as text, a page at a time.

Each is parsed in a process of its own, which a hostile or huge file can only make fail.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from ...core.errors import ToolError
from .page import Page

__all__ = ["Page", "is_document", "is_shape", "page_of"]

SECONDS_ALLOWED = 20
_TARS = ".tar .tar.gz .tgz .tar.bz2 .tbz2 .tar.xz .txz".split()
_READERS = {  # the module for each ending
    ".pdf": "pdf",
    ".docx": "word",
    ".pptx": "slides",
    ".ipynb": "notebook",
    **dict.fromkeys([".xlsx", ".xlsm"], "sheets"),
    **dict.fromkeys([".zip", ".whl", ".jar", *_TARS], "archive"),
    **dict.fromkeys([".pdb", ".stl", ".obj", ".gltf", ".glb"], "shapes"),
}


def is_document(path: Path) -> bool:
    return _reader_of(path) not in (None, "shapes") and path.is_file()


def is_shape(path: Path) -> bool:
    """A molecule or a 3D model, whose one page is a summary."""
    return _reader_of(path) == "shapes" and path.is_file()


def page_of(path: Path, room: int, offset: int = 1, limit: int = 2000) -> Page:
    """At most `limit` parts from number `offset` on, in about `room` bytes."""
    numbers = map(str, (max(offset, 1), max(limit, 1), room))
    worker = [sys.executable, "-P", "-m", f"{__package__}.worker"]
    try:
        answer = subprocess.run(
            [*worker, str(_reader_of(path)), path, *numbers],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS_ALLOWED,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each would count as memory used
        ).stdout
        fields = json.loads(answer)
    except subprocess.TimeoutExpired:
        problem = f"took over {SECONDS_ALLOWED} s to read. Take what you need from it with bash."
        raise ToolError(f"{path.name} {problem}", "timeout") from None
    except ValueError:
        raise ToolError(f"{path.name} made its reader crash. Examine it with bash.") from None
    if "problem" in fields:
        raise ToolError(f"Cannot read {path.name}. {fields['problem']}")
    return Page(**fields)


def _reader_of(path: Path) -> str | None:
    name = path.name.lower()
    return next((reader for ending, reader in _READERS.items() if name.endswith(ending)), None)
