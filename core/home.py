"""`PITON_HOME`, and the environment as Piton sees it."""

import io
import os
import stat
from pathlib import Path

from dotenv import dotenv_values

from .digests import digest_of_json
from .errors import UsageError
from .text import decode

_LARGEST_FILE = 1_000_000


def piton_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("PITON_HOME") or "~/.piton")).resolve()


def make_private_folders(project_folder: Path) -> None:
    for folder in (project_folder.parent.parent, project_folder.parent, project_folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def folder_of_project(home: Path, root: Path) -> Path:
    return home / "projects" / f"{root.name}-{digest_of_json(str(root))[:12]}"


def read_if_present(path: Path) -> str:
    """The text of a settings file; empty when there is none."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE:
            raise UsageError(f"{path} must be a plain file of at most {_LARGEST_FILE:,} bytes.")
        return decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Mend or remove it.") from None


def environment(home: Path) -> dict[str, str]:
    """The process's variables over those of Piton's own `.env`. Empty ones count as unset.

    The file's values stay out of `os.environ`, so that no command inherits them.
    """
    stored = dotenv_values(stream=io.StringIO(read_if_present(home / ".env")))
    return {name: value for layer in (stored, os.environ) for name, value in layer.items() if value}
