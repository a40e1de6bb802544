"""A message before it is sent: pills for long pastes and images, and earlier messages."""

import hashlib
import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ..core.errors import UsageError
from ..core.home import make_private_folders
from ..core.text import counted, storable, without_terminal_codes

if TYPE_CHECKING:
    from .clipboard import Clip

LONGEST_PLAIN_PASTE = 1024
LARGEST_IMAGE = 8 * 2**20
PILL = re.compile(r"\[(?:Image|Paste) #\d+(?:, [\d,]+ lines?)?\]")
_LARGEST_CACHE = 64 * 2**20
_LONGEST_HISTORY = 1000
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


@dataclass
class Draft:
    text: str = ""
    pills: dict[str, str] = field(default_factory=dict)  # each one's file in the cache


class Drafts:
    """Everything here is private to the user, and under `PITON_HOME`."""

    def __init__(self, home: Path, project_folder: Path) -> None:
        self._cache, self._history = home / "pastes", project_folder / "history.jsonl"

    def pasted(self, text: str, draft: Draft) -> str:
        """What stands for it in the draft."""
        text = storable(text).replace("\r\n", "\n").replace("\r", "\n")
        if not draft.text.startswith("!") and (paths := _image_paths(text)):
            return " ".join(self.image(_image_bytes(path), draft) for path in paths) + " "
        if len(text) <= LONGEST_PLAIN_PASTE:
            return without_terminal_codes(text)
        lines = counted(text.rstrip("\n").count("\n") + 1, "line")
        return self._pill(draft, "Paste", f", {lines}", text.encode())

    def clipped(self, clip: "Clip", draft: Draft) -> str:
        """The same, for what the clipboard holds."""
        if clip.image:
            return f"{self.image(clip.image, draft)} "
        if not (clip.text or clip.files):
            raise UsageError("The clipboard is empty.")
        mentions = (
            self.pasted(name, draft) if _image_paths(name) else _mention(name)
            for name in clip.files
        )
        return "".join(mentions) or self.pasted(clip.text, draft)

    def image(self, data: bytes, draft: Draft) -> str:
        if len(data) > LARGEST_IMAGE:
            raise UsageError("An image may have 8 MiB. Shrink it, or ask the model to read it.")
        return self._pill(draft, "Image", "", data)

    def expanded(self, draft: Draft) -> tuple[str, dict[str, bytes]]:
        """The message, and its images by their pills."""
        images: dict[str, bytes] = {}

        def expand(match: re.Match[str]) -> str:
            if (pill := match[0]) not in draft.pills:
                return pill
            try:
                data = (self._cache / draft.pills[pill]).read_bytes()
            except OSError:
                raise UsageError(
                    f"{pill} has left the cache. Remove it, or paste it again."
                ) from None
            if pill.startswith("[Paste"):
                return data.decode()
            images[pill] = data
            return pill

        return PILL.sub(expand, draft.text), images

    def history(self) -> list[Draft]:
        """Oldest first."""
        drafts: list[Draft] = []
        with suppress(OSError):
            for line in self._history.read_bytes().splitlines()[-_LONGEST_HISTORY:]:
                with suppress(ValueError, TypeError):  # half a line, after a crash
                    drafts.append(Draft(**json.loads(line)))
        return drafts

    def remember(self, draft: Draft) -> None:
        with suppress(OSError):  # a message is still worth sending
            make_private_folders(self._history.parent)
            _write(self._history, f"\n{json.dumps(asdict(draft))}".encode(), os.O_APPEND)

    def _pill(self, draft: Draft, kind: str, detail: str, data: bytes) -> str:
        number = 1 + sum(pill.startswith(f"[{kind}") for pill in draft.pills)
        pill, name = f"[{kind} #{number}{detail}]", hashlib.sha256(data).hexdigest()[:20]
        try:
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(self._cache / name, data, os.O_TRUNC)
        except OSError as error:
            raise UsageError(f"Cannot keep the paste in {self._cache}: {error.strerror}.") from None
        draft.pills[pill] = name
        self._trim_cache(keep=set(draft.pills.values()))
        return pill

    def _trim_cache(self, keep: set[str]) -> None:
        room = _LARGEST_CACHE
        with suppress(OSError):
            for path in sorted(self._cache.iterdir(), key=lambda p: -p.stat().st_mtime):
                if (room := room - path.stat().st_size) < 0 and path.name not in keep:
                    path.unlink()


def _mention(name: str) -> str:
    return f'@"{name}" ' if " " in name else f"@{name} "


def _image_paths(text: str) -> list[Path]:
    """As terminals write dropped files: bare, quoted, with escaped spaces, or as a URL."""
    if len(text) > 4096 or not text.strip().rstrip("'\"").lower().endswith(_IMAGE_SUFFIXES):
        return []
    readings = [[text.strip()]]
    with suppress(ValueError):
        readings.append(shlex.split(text))
    for words in readings:
        names = [unquote(word[7:]) if word.startswith("file://") else word for word in words]
        paths = [Path(os.path.expanduser(name)) for name in names]
        if all(os.path.isfile(p) and p.suffix.lower() in _IMAGE_SUFFIXES for p in paths):
            return paths
    return []


def _image_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_IMAGE + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _write(path: Path, data: bytes, how: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | how, 0o600), "wb") as file:
        file.write(data)
