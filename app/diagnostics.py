"""What the `--show-` flags and `--debug-llm` print."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from ..core.disk import open_private
from ..core.errors import UsageError
from ..core.events import (
    Done,
    Event,
    ModelEnded,
    NodeStarted,
    Planned,
    Text,
    Thought,
    ToolEnded,
    Traffic,
)
from ..core.text import counted, one_line
from .options import Options


@dataclass
class _Step:
    thought: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        why = one_line("".join(self.thought or (self.text if self.calls else [])), 160)
        return " -> ".join(filter(None, [why, ", ".join(self.calls) or "answered"]))


class Diagnostics:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._steps: list[_Step] = []
        self._streaming = _Step()
        path = options.debug_llm_file
        try:
            self._traffic_file = open_private(path.expanduser(), "a") if path else None
        except OSError as error:
            raise UsageError(f"Cannot write --debug-llm-file {path}: {error.strerror}.") from None

    def see(self, event: Event, say: Callable[[str], None]) -> None:
        if isinstance(event, Traffic):
            self._log_traffic(event, say)
        if self._options.show_status and (status := _status(event)):
            say(f"[status] {status}")
        if self._options.show_context_stats and isinstance(event, Planned):
            share = f"{event.tokens / event.window:.0%}; compacts at {event.room:,}"
            say(f"[context] {event.tokens:,} of {event.window:,} tokens ({share})")
        if self._options.show_prompt_plan and isinstance(event, Planned):
            folded = "; older ones are folded into a summary" if event.has_summary else ""
            say(f"[plan] {counted(event.whole, 'message')} whole, {event.stubs:,} masked{folded}")
        if self._options.show_reasoning_summary:
            self._follow_reasoning(event, say)

    def close(self) -> None:
        if self._traffic_file:
            self._traffic_file.close()

    def _log_traffic(self, event: Traffic, say: Callable[[str], None]) -> None:
        line = json.dumps({event.direction: event.body}, default=str)
        if self._traffic_file:
            self._traffic_file.write(f"{line}\n".encode())
            self._traffic_file.flush()
        else:
            say(f"[llm] {line}")

    def _follow_reasoning(self, event: Event, say: Callable[[str], None]) -> None:
        match event:
            case Thought():
                self._streaming.thought.append(event.text)
            case Text():
                self._streaming.text.append(event.text)
            case ModelEnded(purpose="step"):
                if not event.failure:
                    self._steps.append(self._streaming)
                self._streaming = _Step()
            case ToolEnded():
                self._steps = self._steps or [_Step()]  # a resumed run may begin with calls
                self._steps[-1].calls.append(f"{event.tool} {one_line(event.subject, 40)}".strip())
            case Done():
                for number, step in enumerate(self._steps, 1):
                    say(f"[reasoning] {number}. {step}")
                self._steps = []
            case _:
                pass


def _status(event: Event) -> str:
    match event:
        case NodeStarted():
            return event.node
        case ModelEnded(usage=usage):
            tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
            if usage.cached_tokens:
                tokens += f", {usage.cached_tokens:,} cached"
            if usage.cost:
                tokens += f", ${usage.cost:.4f}"
            return f"{event.model}: {event.failure or tokens}, {event.seconds:.2f} s"
        case _:
            return ""
