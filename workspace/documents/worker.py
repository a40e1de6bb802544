"""The process that parses one document. It prints a page, or a problem, as JSON."""

import importlib
import json
import resource
import sys
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path

from ...core.errors import MissingExtra, ToolError
from ...core.text import one_line
from . import SECONDS_ALLOWED
from .page import first_page

_LIMITS = {
    resource.RLIMIT_AS: 2_000_000_000,
    resource.RLIMIT_CPU: SECONDS_ALLOWED + 5,  # in case Piton is no longer there to stop it
    resource.RLIMIT_CORE: 0,
}


def answer(reader: str, path: Path, offset: int, limit: int, room: int) -> dict[str, object]:
    try:
        document = importlib.import_module(f"{__package__}.{reader}").read(path, offset)
        return asdict(first_page(document, offset, limit, room))
    except ToolError as error:
        problem = str(error)
    except ImportError:
        problem = str(MissingExtra("Reading it", "documents"))
    except MemoryError:
        problem = "It needs too much memory. Take what you need from it with bash."
    except PermissionError as error:
        problem = f"{error.strerror}."
    except Exception as error:  # parsers raise anything at all on a broken file
        reason = one_line(str(error), 150) or type(error).__name__
        problem = f"It is broken, or not what its name says ({reason}). Examine it with bash."
    return {"problem": problem}


def main(reader: str, path: str, *numbers: str) -> None:
    for kind, most in _LIMITS.items():
        with suppress(ValueError, OSError):  # it is lower already, or macOS has no such limit
            resource.setrlimit(kind, (most, most))
    with redirect_stdout(sys.stderr):
        fields = answer(reader, Path(path), *map(int, numbers))
    print(json.dumps(fields))


if __name__ == "__main__":
    main(*sys.argv[1:])
