"""What Piton has to tell the model before its next request."""

from collections.abc import Iterator

from ..context import standing
from ..context.clipping import clipped
from ..context.instructions import instruction_file
from ..context.repetition import NUDGE_AT, repetitions
from ..core.messages import Result, Said
from ..core.text import one_line
from ..tools.reporting import state_of
from .rights import scopes_of
from .services import Services
from .state import State, Update

_MOST_FOLDERS = 8  # whose instructions outlast a compaction
_REPEATING = (
    f"[You have made the same calls {NUDGE_AT} times, with the same results. "
    "Try something else, or say what stops you.]"
)


async def add_notes(state: State, services: Services, room: int) -> Update:
    """`room` is the bytes that one note may have."""
    log, places, commands = services.log, services.places, services.record.jobs
    ended = [job for job in map(services.shell.job, state.jobs) if not job.is_alive()]
    texts = [
        f"[Job {job.name} has ended ({state_of(job)}): {one_line(commands.get(job.name, ''), 80)}]"
        for job in ended
    ]
    has_results = state.head and isinstance(log[state.head].message, Result)
    if has_results and repetitions(log, state.head, state.repeats_since) == NUDGE_AT:
        texts.append(_REPEATING)
    letters = services.crew.mail.to(services.record.id, state.mail_read)
    texts += [f"[Mail from {letter.sender}]\n{clipped(letter.text, room)}" for letter in letters]
    reached = standing.folders_reached(log, state.head, places)
    reached = [folder for folder in reached if instruction_file(places.root / folder)]
    folders = [*(f for f in state.folders if f not in reached), *reached][-_MOST_FOLDERS:]

    notes = [Said(text, by="piton") for text in (*texts, state.note) if text]
    notes += [*_standing(state, services, folders, room), *services.interjections]
    services.interjections = []
    ids = await log.extend(state.head, [*notes]) if notes else [state.head]
    now = {
        "head": ids[-1],
        "note": "",
        "mail_read": letters[-1].number if letters else state.mail_read,
        "folders": folders,
        "jobs": [name for name in state.jobs if name not in {job.name for job in ended}],
    }
    return {name: value for name, value in now.items() if value != getattr(state, name)}


def _standing(state: State, services: Services, folders: list[str], room: int) -> Iterator[Said]:
    """Notes that must stay in view, and so are said again if a compaction has folded them."""
    log, record, settings = services.log, services.record, services.settings
    contract = standing.contract_of(scopes_of(settings, services.briefs), settings.acceptance)
    inherited = [pin for pin in services.root.record.pins if services.parent and pin.by == "user"]
    if folders or record.pins or inherited or state.skills or record.skills or contract:
        record.has_had_notes = True
    if not record.has_had_notes:  # most sessions never have any, and are spared the search
        return
    in_view = standing.standing_in(log.path(state.head, after=state.cut["folded"]))
    yield from standing.notes_for_contract(contract, in_view)
    active = standing.active_skills(state.skills, record.skills)
    yield from standing.notes_for_skills(active, services.briefing.skills, in_view, 2 * room)
    yield from standing.notes_for_folders(folders, in_view, services.places, room, services.emit)
    pins = [*inherited, *standing.live_pins(record.pins, log, state.head)]
    yield from standing.notes_for_pins(pins, in_view)
