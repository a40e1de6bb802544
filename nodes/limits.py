"""What stops a run that is going nowhere. Each is an interrupt, so that it can be resumed."""

from langgraph.types import interrupt

from ..context.repetition import STOP_AT, is_rereading, repetitions
from ..core.errors import Stopped
from ..core.text import counted
from .services import Services
from .state import State

_MOST_UNUSABLE_REPLIES = 3
_MOST_COMPACTIONS = 4  # a masking, then three ever smaller summaries
_MOST_BLIND_COMPACTIONS = 3


def limit_reached(state: State, services: Services) -> str | None:
    """The user may wave any of these on."""
    if state.blind_compactions >= _MOST_BLIND_COMPACTIONS:
        return (
            "Results keep overflowing the window before the model can read them. "
            "Use a larger model or --context-window, or ask for less at once."
        )
    if state.compactions and is_rereading(services.log, state.head, state.repeats_since):
        return (
            "The model keeps reading the same files again, because the window cannot hold them "
            "all. Use a larger model or --context-window, or split the task."
        )
    if state.compactions >= _MOST_COMPACTIONS:
        return (
            f"The request does not fit the window of {services.model.endpoint.name}, even when "
            "compacted. /context shows what fills it. Shorten that, or use a larger model or "
            "--context-window."
        )
    if state.unusable >= _MOST_UNUSABLE_REPLIES:
        return (
            f"The model's last {state.unusable} replies were empty or cut off, went in circles, or "
            "had calls written as text. Raise --max-tokens, lower --effort, or use another --model."
        )
    if repetitions(services.log, state.head, state.repeats_since) >= STOP_AT:
        return (
            f"The model has made the same calls {STOP_AT} times, with the same results. "
            "Tell it what to try instead, or use another --model."
        )
    if state.steps - state.steps_waived >= services.settings.max_steps:
        return (
            f"Stopped at the limit of {counted(services.settings.max_steps, 'step')} (--max-steps)."
        )
    return None


def hold_to_cost(services: Services) -> None:
    """Before each request. Only a higher limit lets the run go on."""
    while reason := services.out_of_money:
        interrupt({"limit": reason})


async def hold_to_the_board(services: Services) -> None:
    """A sub-agent ends once someone has stopped its task."""
    attempt = services.record.attempt
    task_id = attempt and attempt.brief.board_id
    if task_id and (await services.board.get(task_id)).status == "stopped":
        raise Stopped("Its task on the board was stopped.")
