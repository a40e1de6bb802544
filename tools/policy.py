"""Whether a call runs, asks first, or is refused. A pure function of the call and the settings."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ..core.choices import Mode
from ..workspace.places import Places
from .tool import Effect


class Verdict(IntEnum):
    RUN = 0
    ASK = 1
    REFUSE = 2


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str = ""


@dataclass(frozen=True)
class Action:
    tool: str
    effect: Effect
    path: Path | None = None


def judge(action: Action, mode: Mode, places: Places) -> Ruling:
    path, changes = action.path, action.effect is Effect.CHANGE
    if changes and path and not places.is_inside(path):
        return Ruling(Verdict.REFUSE, f"{path} is outside the workspace, {places.root}")
    if mode == "yolo" or action.effect is Effect.NOTE:
        return Ruling(Verdict.RUN)
    if path and places.is_secret(path):
        return Ruling(Verdict.ASK, "touches a file that may hold secrets")
    if action.effect is Effect.READ:
        is_inside = path is None or places.is_inside(path)
        return (
            Ruling(Verdict.RUN) if is_inside else Ruling(Verdict.ASK, "reads outside the workspace")
        )
    if (
        changes
        and path
        and {".git", ".piton"} & {part.lower() for part in Path(places.in_workspace(path)).parts}
    ):
        return Ruling(Verdict.ASK, "changes git's or Piton's own files")
    if changes:
        return Ruling(Verdict.RUN) if mode == "auto-edit" else Ruling(Verdict.ASK, "writes a file")
    return Ruling(
        Verdict.ASK,
        "runs a command" if action.effect is Effect.COMMAND else "may have side effects",
    )
