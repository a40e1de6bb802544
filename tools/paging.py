"""Giving a long text a page at a time, where a digest of it would be of no use."""

import re

from ..context.budget import size_of
from ..context.clipping import shortened_text
from ..core.text import storable
from .tool import ToolContext

_LINE = re.compile(r".{0,600}(?:\n|\Z)|.{1,600} |.{600}")  # up to an end, a space, or anywhere


def first_page(text: str, context: ToolContext) -> str:
    """All of it is kept as an artifact, and the page says how to read on."""
    text = storable(text)
    room = 2 * context.output_bytes  # as much as `read` gives
    if size_of(text) <= room:
        return text
    # `read` cuts a long line short, and a paragraph or a whole JSON document may be one line.
    folded = "\n".join(line.removesuffix("\n") for line in _LINE.findall(text) if line)
    whole = context.places.session.save_artifact(context.id, folded)
    return shortened_text(folded, room, whole, is_wanted=True)
