"""What the model must always have in view, word for word: pins, and a subfolder's instructions.

Each is a message, not a part of the system prompt, so that a new one breaks no cache. One that a
compaction has folded is simply sent again.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.errors import UsageError
from ..core.events import Emit
from ..core.messages import Pin, Reply, Result, Said
from ..storage.log import Entry, MessageLog
from ..workspace.places import Places
from .instructions import instructions_in

MOST_PINS = 30
_LONGEST_PIN = 1000


def check_pin(pin: Pin, pins: list[Pin]) -> None:
    if not 0 < len(pin.text.strip()) <= _LONGEST_PIN:
        raise UsageError(f"A pin has 1 to {_LONGEST_PIN:,} characters. Put more in a file.")
    if len(pins) >= MOST_PINS:
        raise UsageError(
            f"There are {MOST_PINS} pins already. The user can remove one with /unpin."
        )


def live_pins(pins: list[Pin], log: MessageLog, head: int) -> list[Pin]:
    """A rewind takes back the model's, and leaves the user's."""
    if all(pin.by == "user" for pin in pins):
        return pins
    made = {entry.message.pin for entry in log.path(head) if isinstance(entry.message, Result)}
    return [pin for pin in pins if pin.by == "user" or pin in made]


def notes_for_pins(pins: list[Pin], in_view: set[str]) -> Iterator[Said]:
    """Those that are missing, and word of those that have been removed."""
    wanted = {f"pin {pin.kind}: {pin.text}": pin for pin in pins}
    for about, pin in wanted.items():
        if about not in in_view:
            whose = "the user" if pin.by == "user" else "you"
            yield Said(f"[A {pin.kind}, pinned by {whose}]\n{pin.text}", "piton", about=about)
    for about in sorted(in_view - wanted.keys()):
        if about.startswith("pin "):
            yield Said(f"[This no longer holds] {about}", "piton", about=f"un{about}")


def notes_for_folders(
    folders: Iterable[str], in_view: set[str], places: Places, emit: Emit
) -> Iterator[Said]:
    for folder in folders:
        about = f"instructions {folder}"
        if about not in in_view and (text := instructions_in(places.root / folder, places, emit)):
            yield Said(f"[For your work in {folder}/]\n{text}", "piton", about=about)


def standing_in(entries: Iterable[Entry]) -> set[str]:
    abouts: set[str] = set()
    for message in (entry.message for entry in entries):
        if isinstance(message, Said) and message.about.startswith("unpin "):
            abouts.discard(message.about.removeprefix("un"))
        elif isinstance(message, Said) and message.about:
            abouts.add(message.about)
    return abouts


def folders_reached(log: MessageLog, head: int, places: Places) -> list[str]:
    """By the newest calls, outermost first. The system prompt covers those above the start."""
    folders: set[Path] = set()
    while head and not isinstance(message := log[head].message, Reply):
        if isinstance(message, Result):
            files = [*message.seen, *(change.path for change in message.changes)]
            folders |= {(places.root / file).parent for file in files}
            folders.add(places.resolve(message.directory or "."))
        head = log[head].parent
    return [
        places.in_workspace(folder)
        for folder in sorted({above for each in folders for above in (each, *each.parents)})
        if folder.is_relative_to(places.root) and not places.start.is_relative_to(folder)
    ]
