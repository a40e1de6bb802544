"""`piton -p`: one turn, with no prompt."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace

from ..core.events import (
    AgentProgress,
    Done,
    Event,
    Notice,
    Question,
    Retrying,
    ToolEnded,
    ToolStarted,
    Traffic,
)
from ..core.text import one_line
from ..graph import Session
from ..graph.thread import NOTHING_UNFINISHED
from .diagnostics import Diagnostics
from .options import Options
from .outcome import countdown, gist_of_failure, print_json, progress_of, report, tell
from .signals import ENDING, on_signals
from .task import has_piped_input, piped_input

_NOBODY_TO_ASK = "Nobody is there to approve it. Do what you can without, and say what is left."


async def run_once(
    session: Session, task: str | None, options: Options, diagnostics: Diagnostics
) -> int:
    if task is None and session.status == "done":  # with nothing to carry on, stdin is the task
        task = piped_input(options) or None
    elif task is None and has_piped_input(options):
        tell("piton: stdin is not read while a turn is unfinished. Give a TASK to send it.")
    if options.output == "text" and (task or not session.is_new):
        tell(f"piton: session {session.id}; {session.access.where_commands_run}")
    is_watched = options.output == "text" and sys.stdout.isatty() and sys.stderr.isatty()
    done = None
    session.listen(_tell_notices)
    with (
        on_signals(session.cancel, signal.SIGINT, *ENDING),
        on_signals(session.pause, signal.SIGQUIT),
        _display(options, session.settings.theme, is_watched) as show,
    ):
        async with aclosing(
            session.stream(task, inputs=options.inputs, stride=options.stride)
        ) as events:
            async for event in events:
                if isinstance(event, Done):
                    done = event
                else:
                    show(event)
                diagnostics.see(event, tell)
                if isinstance(event, Question) and options.on_ask == "deny":
                    await session.deny(event.id, _NOBODY_TO_ASK)
    assert done
    if jobs := ", ".join(job.id for job in session.jobs.running()):
        fate = (
            "Stopped with the turn"
            if done.status == "done"
            else "Left running for the unfinished turn"
        )
        done = replace(done, notices=(*done.notices, notice := f"{fate}: job {jobs}."))
        tell(f"piton: {notice}")
    if done.status == "paused" and options.output == "text":
        tell(f"piton: {done.notices[-1]}")
    was_shown = is_watched and NOTHING_UNFINISHED not in done.notices
    return report(done, as_json=options.output != "text", answer_was_shown=was_shown)


@contextmanager
def _display(options: Options, theme: str, is_watched: bool) -> Iterator[Callable[[Event], None]]:
    if is_watched:  # stdout and stderr are one screen, so the answer can stream
        from .line.transcript import Transcript

        with Transcript(plain=options.plain, theme=theme) as transcript:
            yield transcript.show
    else:
        yield {"text": _tell_progress, "json": _tell_notices, "events": _print_event}[
            options.output
        ]


def _print_event(event: Event) -> None:
    if not isinstance(event, Traffic):
        print_json(event)


def _tell_notices(event: Event) -> None:
    if isinstance(event, Notice):
        tell(f"piton: {event.text}")
    elif isinstance(event, Retrying):
        tell(f"piton: {countdown(event, event.seconds)}")


def _tell_progress(event: Event) -> None:
    if isinstance(event, ToolStarted):
        tell(f"{event.tool} {one_line(event.subject, 120)}")
    elif isinstance(event, AgentProgress) and event.doing != "thinking":
        tell(f"{event.agent} {progress_of(event)}")
    elif isinstance(event, ToolEnded) and event.failure:
        tell(f"{event.tool}: {one_line(gist_of_failure(event), 120)}")
    else:
        _tell_notices(event)
