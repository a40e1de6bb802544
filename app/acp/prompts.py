"""From the blocks that an editor sends to a message for the session, and back."""

import asyncio
import base64
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from acp import schema

from ...core.errors import UsageError
from ...core.messages import Image, Said
from ...graph import Session
from ...workspace.images import image_of
from ..transcript import fenced

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_ATTACHED = "\n\n<attached path="  # as graph/attaching.py begins each file


@dataclass
class Prompt:
    text: str | None  # None carries on the unfinished turn
    images: list[Image] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def commands_of(session: Session) -> schema.AvailableCommandsUpdate:
    helps = {command.name: command.help for command in session.context.commands()}
    commands = [
        schema.AvailableCommand(name=name, description=text)
        for name, text in (helps | {"continue": "Carry on the unfinished turn."}).items()
    ]
    return schema.AvailableCommandsUpdate(
        session_update="available_commands_update", available_commands=commands
    )


async def prompt_of(blocks: Sequence[Block], session: Session) -> Prompt:
    reader = _Reader(session)
    words = _joined([await reader.read(block) for block in blocks]).strip()
    if words == "/continue":
        return Prompt(None)
    if typed := re.fullmatch(r"/(\S+)\s*(.*)", words, re.DOTALL):
        commands = {command.name: command for command in session.context.commands()}
        words = await commands[typed[1]].message_for(typed[2]) if typed[1] in commands else words
    return Prompt(words + reader.context, reader.images, reader.inputs, reader.notices)


def blocks_of(said: Said) -> list[Block]:
    """The user's words and images, without the files that came with them."""
    words = schema.TextContentBlock(type="text", text=said.text.partition(_ATTACHED)[0])
    images = (
        schema.ImageContentBlock(type="image", data=image.data, mime_type=image.media_type)
        for image in said.images
    )
    return [words, *images]


@dataclass
class _Reader:
    session: Session
    context: str = ""
    images: list[Image] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    async def read(self, block: Block) -> str:
        """Keeps what it brings, and gives the words that stand in its place."""
        match block.resource if block.type == "resource" else block:
            case schema.TextContentBlock(text=text):
                return text
            case schema.ImageContentBlock(data=data):
                return await self._image(data)
            case schema.TextResourceContents(uri=uri, text=text):
                return self._embed(uri, text)
            case schema.BlobResourceContents(blob=data, mime_type=str(kind)) if "image/" in kind:
                return await self._image(data)
            case schema.ResourceContentBlock(uri=uri):
                return self._link(uri)
            case schema.BlobResourceContents(uri=uri) if _path_of(uri):
                return self._link(uri)
            case _:
                raise UsageError("Piton takes text, images and files. Send it as one of those.")

    async def _image(self, data: str) -> str:
        name = f"Image {len(self.images) + 1}"
        try:
            self.images.append(await asyncio.to_thread(image_of, base64.b64decode(data), name))
        except ValueError:
            raise UsageError(f"{name} is not a whole PNG, JPEG, GIF or WebP in base64.") from None
        return f"[{name}]"

    def _link(self, uri: str) -> str:
        if (path := _path_of(uri)) and (os.path.isfile(path) or os.path.isdir(path)):
            self.inputs.append(path)
        return self._name_of(uri)

    def _embed(self, uri: str, text: str) -> str:
        name = self._name_of(uri)
        if (path := _path_of(uri)) and (reason := self.session.access.why_private(path)):
            self.notices.append(f"{name} is not attached: {reason}.")
        else:  # in a fence, where an @ mentions nothing
            heading = f'{json.dumps(name, ensure_ascii=False)} note="as the editor has it">'
            self.context += f"{_ATTACHED}{heading}\n{fenced(text)}\n</attached>"
        return name

    def _name_of(self, uri: str) -> str:
        """With any fragment, in which editors give the lines."""
        if path := _path_of(uri):
            lines = "".join(uri.partition("#")[1:])
            return path.removeprefix(f"{self.session.directory}/") + lines
        return uri


def _path_of(uri: str) -> str | None:
    match = re.match(r"file://(?:localhost)?(/[^?#]*)", uri)
    return path if match and "\0" not in (path := unquote(match[1])) else None


def _joined(parts: Sequence[str]) -> str:
    """Some editors split a sentence at each mention, and some send whole ones."""
    text = ""
    for part in parts:
        text += part if text[-1:].isspace() or part[:1].isspace() else f" {part}"
    return text
