"""Making the engine's imports, which are most of a launch, as quick as they can be."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Libraries import these when they find them installed, for features that Piton does not use:
# numpy for vector search, chardet for `requests`, and click for the command line of httpx.
_OPTIONAL = ("numpy", "chardet", "click")


@contextmanager
def importing_engine() -> Iterator[None]:
    """Import the engine inside this block."""
    modules: dict[str, Any] = sys.modules
    hidden = [name for name in _OPTIONAL if name not in modules]
    modules.update(dict.fromkeys(hidden))  # None makes `import` fail at once
    try:
        import sqlite_vec  # noqa: F401 - the store imports it later, and it is what asks for numpy

        yield
    finally:
        for name in hidden:
            del modules[name]


def end_of_startup() -> None:
    """What exists now lasts as long as the process, so the collector need never look at it."""
    gc.freeze()
    gc.set_threshold(20_000)  # a request is thousands of small objects that die together
    gc.enable()
