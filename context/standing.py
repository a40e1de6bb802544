"""What the model must always have in view, word for word: pins, skills, a folder's instructions.

Each is a message, not a part of the system prompt, so that a new one breaks no cache. One that a
compaction has folded is simply sent again. A note's `about` names it, as in "skill review", and a
later note about "unskill review" takes it back.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.errors import UsageError
from ..core.events import Emit
from ..core.messages import Call, Pin, Reply, Result, Said
from ..storage.log import Entry, MessageLog
from ..workspace.places import Places
from .clipping import clipped
from .instructions import instruction_file, instructions_in
from .skills import Skills

MOST_PINS = 30
_LONGEST_PIN = 1000


def check_pin(pin: Pin, pins: list[Pin], room: int) -> None:
    if not 0 < len(pin.text.strip()) <= _LONGEST_PIN:
        raise UsageError(f"A pin has 1 to {_LONGEST_PIN:,} characters. Put more in a file.")
    if len(pins) >= MOST_PINS or sum(len(each.text) for each in (*pins, pin)) > room:
        raise UsageError("There is no room for another pin. /unpin removes one.")


def live_pins(pins: list[Pin], log: MessageLog, head: int) -> list[Pin]:
    """A rewind takes back the model's, and leaves the user's."""
    if all(pin.by == "user" for pin in pins):
        return pins
    made = {entry.pin for entry in log.path(head)}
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


def contract_of(scopes: Iterable[Iterable[str]], acceptance: str) -> str:
    lines = [f"Change only these: {', '.join(scope)}" for scope in scopes]
    if acceptance:
        lines.append(f"The work is done when: {acceptance}")
    return "\n".join(lines)


def notes_for_contract(contract: str, in_view: set[str]) -> Iterator[Said]:
    for about in sorted(in_view - {f"scope {contract}"}):
        if about.startswith("scope "):
            yield Said("[The earlier scope no longer holds]", "piton", about=f"un{about}")
    if contract and f"scope {contract}" not in in_view:
        yield Said(f"[The scope]\n{contract}", "piton", about=f"scope {contract}")


def active_skills(by_model: list[str], by_user: dict[str, bool]) -> list[str]:
    return [name for name, is_on in (dict.fromkeys(by_model, True) | by_user).items() if is_on]


def notes_for_skills(
    active: list[str], skills: Skills, in_view: set[str], room: int
) -> Iterator[Said]:
    for name in active:
        about = f"skill {name}"
        if about not in in_view and (skill := skills.all.get(name)):
            text = clipped(skill.instructions, room, "Read its SKILL.md for them.")
            yield Said(text, "piton", about=about)
    for about in sorted(in_view):
        if about.startswith("skill ") and about.removeprefix("skill ") not in active:
            yield Said(f"[Stop following the {about}]", "piton", about=f"un{about}")


def notes_for_folders(
    folders: Iterable[str], in_view: set[str], places: Places, room: int, emit: Emit
) -> Iterator[Said]:
    for folder in folders:
        if (path := instruction_file(places.root / folder)) and os.path.exists(path):
            about = f"instructions {folder} {path.stat().st_mtime_ns}"
            if about not in in_view and (text := instructions_in(path.parent, places, emit)):
                text = clipped(text, room, f"Read {places.shown(path)} for them.")
                yield Said(
                    f"[For your work in {folder}/, from now on]\n{text}", "piton", about=about
                )


def standing_in(entries: Iterable[Entry]) -> set[str]:
    """The `about` of each note among them that has not been taken back."""
    abouts: set[str] = set()
    for message in (entry.message for entry in entries if entry.kind == "said"):
        if isinstance(message, Said) and message.about.startswith("un"):
            abouts.discard(message.about.removeprefix("un"))
        elif isinstance(message, Said) and message.about:
            abouts.add(message.about)
    return abouts


def folders_reached(log: MessageLog, head: int, places: Places) -> list[str]:
    """The folders that the newest calls touched and those around them, outermost first.

    The start and the folders above it are left out, since the system prompt covers them.
    """
    folders: set[Path] = set()
    while head and isinstance(result := log[head].message, Result):
        files = [*result.seen, *(change.path for change in result.changes)]
        folders |= {(places.root / file).parent for file in files}
        folders.add(places.resolve(result.directory or "."))
        head = log[head].parent
    if head and isinstance(reply := log[head].message, Reply):
        folders |= {places.resolve(name) for call in reply.calls for name in _paths_in(call)}
    return [
        places.in_workspace(folder)
        for folder in sorted({above for each in folders for above in (each, *each.parents)})
        if folder.is_relative_to(places.root)
        and not places.start.is_relative_to(folder)
        and os.path.isdir(folder)
    ]


def _paths_in(call: Call) -> list[str]:
    """Its path, or the first words of its command that may be one."""
    arguments = json.loads(call.arguments)
    words = re.findall(r"[\w.-]+/[\w./-]*", str(arguments.get("command", ""))[:500])
    return [
        name
        for name in (arguments.get("path"), *words[:8])
        if isinstance(name, str) and name.isprintable()
    ]
