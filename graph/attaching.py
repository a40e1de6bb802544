"""What comes with a message: images, and files and folders by `--input` or an @mention."""

import asyncio
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..context.budget import Budget, size_of
from ..core.errors import ProviderError, ToolError, UsageError
from ..core.events import Notice
from ..core.messages import Image, Said
from ..core.text import decode, encoding_of, storable
from ..nodes.review import situation_of
from ..nodes.services import Services
from ..providers.facts import ASSUMED_WINDOW
from ..tools.effect import Effect
from ..tools.listing import listing
from ..tools.policy import Action, Verdict, judge
from ..workspace import documents, images
from ..workspace.documents import notebook
from ..workspace.places import Places

Inputs = Sequence[str | os.PathLike[str]]
Images = Sequence[str | os.PathLike[str] | Image]

_NOT_THE_USERS_WORDS = re.compile(  # piped input, and fenced code
    r"<stdin>.*</stdin>|<stdin>.*|^[ \t]*(`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t]*\1|\Z)",
    re.DOTALL | re.MULTILINE,
)
_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"\n]{1,1000})"|([^\s"]{1,1000}))')
_PUNCTUATION = re.compile(r"(?:'s|:\d+(?:-\d+)?)?[.,;:!?)\]}'…]*$")
_OF_THE_SYSTEM = ("/proc", "/sys", "/dev")  # /proc/self/environ holds the keys
_MOST_MENTIONS = 50
_SMALLEST_PAGE = 500  # bytes
_ENDING = 80  # bytes kept for the line that says how a listing or a page goes on


@dataclass(frozen=True)
class _Attachment:
    remark: str
    content: str = ""
    images: tuple[Image, ...] = ()


async def with_attachments(text: str, pictures: Images, inputs: Inputs, services: Services) -> Said:
    """What a model wrote for a sub-agent attaches no files: an @path may reach outside."""
    said = Said(text) if services.parent else await _with_files(text, inputs, services)
    return replace(said, images=(*await _loaded(pictures, services), *said.images))


async def _loaded(pictures: Images, services: Services) -> list[Image]:
    with suppress(ProviderError):  # the run will report it
        if pictures and (await services.model.facts()).vision is False:
            raise _takes_no_images(services)

    def load(picture: str | os.PathLike[str] | Image) -> Image:
        if isinstance(picture, Image):
            return picture
        return _image(services.places.start / Path(picture).expanduser(), Path(picture).name)

    return [await asyncio.to_thread(load, picture) for picture in pictures]


def _image(path: Path, name: str) -> Image:
    try:
        return images.image_at(path, name)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _takes_no_images(services: Services) -> UsageError:
    return UsageError(f"{services.models.chosen.name} takes no images. Choose another model.")


async def _with_files(text: str, inputs: Inputs, services: Services) -> Said:
    """The user's words, and after them what they attach."""
    places = services.places
    paths = _chosen(text, [os.fspath(given) for given in inputs], services)
    if not paths:
        return Said(text)
    has_vision, room = await _abilities(services)
    if not has_vision and any(map(_is_image, paths)):
        raise _takes_no_images(services)
    sections, pictures = [text], list[Image]()
    for path in paths:
        attachment = await asyncio.to_thread(_attachment, path, places, room)
        room -= size_of(attachment.content)
        sections.append(storable(_section(places.shown(path), attachment)))
        if has_vision:
            pictures += attachment.images
    if outside := [p for p in paths if not (places.is_inside(p) or places.is_attached(p))]:
        services.record.attached = [*services.record.attached, *map(str, outside)]
        await services.configure()
    return Said("\n\n".join(sections), images=tuple(pictures))


def _chosen(text: str, inputs: list[str], services: Services) -> list[Path]:
    """The real paths, each once. The user is told of any that is left out."""
    places, chosen = services.places, list[Path]()
    for name in inputs:
        if not _exists(name, places):
            raise UsageError(f"{name} is not a file or a folder. Give --input one that exists.")
    mentions = list(dict.fromkeys(_mentions(text, places)))
    if len(mentions) > _MOST_MENTIONS:
        services.emit(Notice(f"Only the first {_MOST_MENTIONS} mentions are attached."))
    for name in dict.fromkeys([*inputs, *mentions[:_MOST_MENTIONS]]):
        reason = why_private(name, services)
        if not reason and name not in inputs:
            reason = _why_too_far(name, places)
        if reason:
            services.emit(Notice(f"{name} is not attached: {reason}."))
        else:
            chosen.append(places.resolve(name))
    return list(dict.fromkeys(chosen))


def _mentions(text: str, places: Places) -> Iterator[str]:
    for quoted, word in dict.fromkeys(_MENTION.findall(_NOT_THE_USERS_WORDS.sub("\n", text))):
        for name in [quoted] if quoted else [word, _PUNCTUATION.sub("", word)]:
            if name not in ("", ".") and _exists(name, places):  # "@." only ends a sentence
                yield name
                break


def _exists(name: str, places: Places) -> bool:
    if not name or "\0" in name:
        return False
    path = places.as_named(name)
    return os.path.isfile(path) or os.path.isdir(path)


def why_private(name: str, services: Services) -> str | None:
    places = services.places
    ruling = judge(Action("read", Effect.READ, path=name), situation_of(services, places.start))
    if ruling.verdict is Verdict.REFUSE:
        return ruling.reason
    path, named = places.resolve(name), Path(os.path.normpath(places.as_named(name)))
    is_the_systems = not places.is_inside(path) and any(map(path.is_relative_to, _OF_THE_SYSTEM))
    if places.is_secret(path) or places.is_secret(named) or is_the_systems:
        return "it may hold secrets"
    return None if storable(str(path)) == str(path) else "its name is not valid UTF-8"


def _why_too_far(name: str, places: Places) -> str | None:
    """A mention is easily made by accident, so it unlocks less than `--input` does."""
    path, named = places.resolve(name), Path(os.path.normpath(places.as_named(name)))
    if places.is_inside(path) or places.is_attached(path):
        return None
    if Path.home().resolve().is_relative_to(path):
        return "it is too wide. Mention something inside it"
    if places.is_inside(named):
        return f"it leads out of the workspace. Mention {path} if you mean that"
    return None


async def _abilities(services: Services) -> tuple[bool, int]:
    """Whether the model may take images, and how many bytes may be included."""
    with suppress(ProviderError):  # the run will report it
        facts, budget = await services.model.facts(), await services.budget()
        return facts.vision is not False, budget.output_bytes
    return True, Budget.of(ASSUMED_WINDOW, None).output_bytes


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in images.SUFFIXES and path.is_file()


def _attachment(path: Path, places: Places, room: int) -> _Attachment:
    if _is_image(path):
        return _Attachment("an image", images=(_image(path, path.name),))
    try:
        if path.is_dir():
            return _folder(path, places, room)
        if documents.is_document(path) and not notebook.is_notebook(path):
            return _document(path, room)
        return _file(path, room)
    except (OSError, ToolError) as error:
        return _Attachment(f"not included: {error}")


def _folder(path: Path, places: Places, room: int) -> _Attachment:
    if room < _SMALLEST_PAGE:
        return _Attachment("a folder; use ls")
    entries = (entry for entry in sorted(path.iterdir()) if not places.is_hidden(entry))
    names = [f"{entry.name}/" if os.path.isdir(entry) else entry.name for entry in entries]
    return _Attachment("a folder", listing(names, room // 4, "Use ls."))


def _document(path: Path, room: int) -> _Attachment:
    if room < _SMALLEST_PAGE:
        return _Attachment("a document; use read")
    page = documents.page_of(path, room // 2 - _ENDING)  # leaving room for those after it
    return _Attachment("as read shows it", page.text, page.images(path.name))


def _file(path: Path, room: int) -> _Attachment:
    if (size := path.stat().st_size) <= room:
        data = path.read_bytes()
        if data and encoding_of(data) and size_of(text := decode(data)) <= room:
            return _Attachment("the whole file", text.removesuffix("\n"))
    return _Attachment(f"{size:,} bytes, not included; use read")


def _section(name: str, attachment: _Attachment) -> str:
    path, note = (json.dumps(text, ensure_ascii=False) for text in (name, attachment.remark))
    if not attachment.content:
        return f"<attached path={path} note={note}/>"
    return f"<attached path={path} note={note}>\n{attachment.content}\n</attached>"
