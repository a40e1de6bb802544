"""Images, shrunk as they enter to a size and format that every provider takes."""

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.messages import Image
from ..core.text import storable

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
LARGEST_IMAGE = 50_000_000
_LONGEST_SIDE = 1568  # providers shrink a larger one themselves, or refuse it
_LARGEST_SENT = 1_000_000


def image_at(path: Path, name: str) -> Image:
    """Raises ValueError, with what to tell whoever named it."""
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_IMAGE:
            raise ValueError(f"{name} must be a file of at most {LARGEST_IMAGE:,} bytes.")
        return image_of(path.read_bytes(), name)
    except OSError as error:
        raise ValueError(f"Cannot read {name}: {error.strerror}.") from None


def image_of(data: bytes, name: str) -> Image:
    """Saved anew even if it is small, so that a photograph's place and time stay here."""
    picture = picture_of(data, name, _LONGEST_SIDE)
    kind = "png"
    saved = io.BytesIO()
    picture.save(saved, kind, compress_level=3)
    if saved.tell() > _LARGEST_SENT:
        kind = "jpeg"
        saved = io.BytesIO()
        picture.save(saved, kind, quality=80)
    return Image(storable(name), f"image/{kind}", base64.b64encode(saved.getvalue()).decode())


def picture_of(data: bytes, name: str, longest_side: int) -> "Picture":
    """Upright, in RGB on white, and with no metadata."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow refuses what is truly too large
            picture = Pillow.open(
                io.BytesIO(_without_colour_profile(data)), formats=("PNG", "JPEG", "GIF", "WEBP")
            )
            picture.thumbnail((longest_side, longest_side))
            picture = ImageOps.exif_transpose(picture).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        raise ValueError(f"{name} is not a whole PNG, JPEG, GIF or WebP of a usual size.") from None
    flat = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture).convert("RGB")
    flat.info.clear()
    return flat


def _without_colour_profile(image: bytes) -> bytes:
    """Pillow refuses a PNG whose profile has a wrong checksum, as MCP's example has."""
    start = 8 if image.startswith(b"\x89PNG") else len(image)
    while (kind := image[start + 4 : start + 8]) not in (b"", b"IDAT"):
        end = start + 12 + int.from_bytes(image[start : start + 4])
        if kind == b"iCCP":
            return image[:start] + image[end:]
        start = end
    return image
