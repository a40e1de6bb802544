"""The desktop's clipboard, through its usual programs on macOS, Wayland and X11."""

import base64
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from ..core.errors import UsageError

_SECONDS = 5
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")


@dataclass(frozen=True)
class Clip:
    text: str = ""
    files: tuple[str, ...] = ()
    image: bytes = b""


def copy(text: str) -> None:
    """Also through the terminal, which is the only way over SSH."""
    if terminal := sys.__stdout__:
        terminal.write(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07")
        terminal.flush()
    if sys.platform == "darwin":
        command = ["pbcopy"]
    else:
        command = ["wl-copy"] if os.environ.get("WAYLAND_DISPLAY") else ["xclip", "-sel", "clip"]
    if shutil.which(command[0]):
        quiet = subprocess.DEVNULL
        subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=_SECONDS)


def paste() -> Clip:
    if sys.platform == "darwin":
        return _on_macos()
    if os.environ.get("WAYLAND_DISPLAY"):
        offered, of_type = _output("wl-paste", "--list-types"), ("wl-paste", "-n", "--type")
    elif os.environ.get("DISPLAY"):
        of_type = ("xclip", "-selection", "clipboard", "-o", "-t")
        offered = _output(*of_type, "TARGETS")
    else:
        raise UsageError("There is no desktop clipboard here. Paste a file's path instead.")
    types = offered.decode(errors="replace").split()
    if "text/uri-list" in types:
        uris = map(urlsplit, _output(*of_type, "text/uri-list").decode(errors="replace").split())
        if files := tuple(unquote(uri.path) for uri in uris if uri.scheme == "file"):
            return Clip(files=files)
    if image := next((kind for kind in _IMAGE_TYPES if kind in types), None):
        return Clip(image=_output(*of_type, image))
    text = next((kind for kind in types if kind.startswith(("UTF8", "text/plain"))), None)
    return Clip(text=_output(*of_type, text).decode(errors="replace") if text else "")


def _on_macos() -> Clip:
    def script(line: str) -> str:
        return _output("osascript", "-e", line).decode(errors="replace").strip()

    offered = script("clipboard info")
    if "furl" in offered:
        return Clip(files=(script("POSIX path of (the clipboard as «class furl»)"),))
    if "PNGf" in offered:  # it prints «data PNGf89504E…»
        data = script("the clipboard as «class PNGf»")
        return Clip(image=bytes.fromhex(data.removeprefix("«data PNGf").removesuffix("»")))
    return Clip(text=_output("pbpaste").decode(errors="replace"))


def _output(*command: str) -> bytes:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        ).stdout
    except FileNotFoundError:
        package = "wl-clipboard" if command[0] == "wl-paste" else command[0]
        raise UsageError(f"Reading the clipboard needs {package}. Install it.") from None
    except subprocess.TimeoutExpired:
        raise UsageError("The clipboard did not answer. Copy it again.") from None
