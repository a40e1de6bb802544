"""What a server sends back, as text and images."""

import base64
import json

from ...core.data import Json
from ...core.messages import Image, Result
from ...workspace.images import image_of

_MOST_IMAGES = 8


def result_of(answer: Json, source: str) -> Result:
    """Slow if there are images."""
    blocks = answer.get("content", [])
    texts = []
    images = []
    for block in blocks:
        part = block.get("resource", block)
        data = part.get("data") or part.get("blob")
        if not (data and part.get("mimeType", "").startswith("image/")):
            texts.append(text_of(block))
        elif len(images) == _MOST_IMAGES:
            texts.append(f"[An image is left out: a result holds at most {_MOST_IMAGES}.]")
        else:
            texts.append(_add_image(images, data, f"Image {len(images) + 1} from {source}"))
    structured = answer.get("structuredContent")
    if structured and not _is_said(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return Result("\n".join(texts), "failed" if answer.get("isError") else None, tuple(images))


def text_of(block: Json) -> str:
    part = block.get("resource", block)
    if "text" in part:
        return part["text"]
    if block["type"] == "resource_link":
        return f"[Resource {part['uri']}: {part.get('description') or part['name']}]"
    if "blob" in part and part.get("mimeType", "").startswith("text/"):
        return base64.b64decode(part["blob"]).decode(errors="replace")
    return f"[{part.get('mimeType', 'Binary')} content, which cannot be shown]"


def _add_image(images: list[Image], data: str, name: str) -> str:
    try:
        images.append(image_of(base64.b64decode(data), name))
    except ValueError as error:
        return f"[{error}]"
    return f"[{name}]"


def _is_said(structured: Json, texts: list[str]) -> bool:
    """Most servers send the same twice: as JSON in a text, or as a text under one key."""
    values = [_value_of(text) for text in texts]
    said = [*texts, *values, texts, values]
    return structured in said or (len(structured) == 1 and next(iter(structured.values())) in said)


def _value_of(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
