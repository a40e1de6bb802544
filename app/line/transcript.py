"""Drawing events as they come. What is still changing stays in a live area under the rest."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.segment import Segment
from rich.spinner import Spinner

from ...core.events import (
    AgentProgress,
    Event,
    ModelEnded,
    NodeStarted,
    Notice,
    Question,
    Retrying,
    Text,
    Thought,
    ToolEnded,
    ToolOutput,
    ToolStarted,
)
from ...core.text import printable
from .. import drawing
from ..markdown import MarkdownStream, Prose
from ..outcome import countdown, progress_of
from ..themes import rich_theme

_DIFF_LINES_SHOWN = 80  # of a change that needed no approval
_OUTPUT_LINES_LIVE = 8
_ACTIVITIES = {
    "llm": "Thinking",
    "compact": "Compacting",
    "execute": "Working",
    "verify": "Checking",
}


class Transcript:
    """Use `with` around a turn. In plain mode nothing is coloured or redrawn."""

    def __init__(self, *, plain: bool, theme: str = "catppuccin") -> None:
        self._plain = plain
        self.console = Console(highlight=False, markup=False, emoji=False, force_terminal=not plain)
        self.use_theme(theme)
        self.is_expanded = False
        self._live = Live(self, console=self.console, transient=True, refresh_per_second=12)
        self._spinner = Spinner("dots", style="primary")
        self._markdown = MarkdownStream()
        self._thought = self._output = ""
        self._is_mid_line = False
        self._announced = ""  # the call whose name is on the screen, above its output
        self._agents: dict[str, str] = {}  # the newest line of each
        self._previewed: set[str] = set()
        self._retry: tuple[Retrying, float] | None = None  # and when it is due

    def __enter__(self) -> Self:
        self.resume()
        return self

    def __exit__(self, *exception: object) -> None:
        self.pause()

    def use_theme(self, name: str) -> None:
        self.console.push_theme(rich_theme(name))

    def resume(self) -> None:
        if not self._plain:
            self._live.start()

    def pause(self) -> None:
        """Settle everything, and leave the terminal to a prompt."""
        self._settle()
        self._retry = None
        self._live.stop()

    def show(self, event: Event) -> None:
        match event:
            case NodeStarted() if event.node in _ACTIVITIES:
                self._spinner.update(
                    text=drawing.plain(f"{_ACTIVITIES[event.node]}… Ctrl-C cancels", "muted")
                )
            case Thought():
                self._think(event.text)
            case Text():
                self._write(event.text)
            case ModelEnded():
                self._end_reply(event)
            case ToolStarted():
                self._start_call(event)
            case ToolOutput() if self._plain:
                self._raw(event.text)
            case ToolOutput():
                self._output = (self._output + event.text)[-4000:]
            case AgentProgress():
                self._follow(event)
            case ToolEnded():
                self._end_call(event)
            case Retrying() if self._plain:
                self.say(countdown(event, event.seconds))
            case Retrying():
                self._retry = event, time.monotonic() + event.seconds
            case Notice():
                self.say(event.text, "warning")
            case _:
                pass

    def say(self, text: str, style: str = "") -> None:
        self.print(drawing.plain(text, style))

    def print(self, drawn: drawing.Text) -> None:
        """The terminal wraps it, so that it is copied with no added breaks."""
        self._end_line()
        self.console.print(drawn, soft_wrap=True)

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        self.console.print(drawing.table(rows))

    def prose(self, text: str) -> None:
        if not text.strip():
            return
        if self._plain:
            self.say(text)
        else:
            self.console.print(Prose(text), crop=False)
            self.console.line()

    def preview(self, question: Question) -> None:
        """All of it: nobody should approve what they were not shown."""
        self._previewed.add(question.id)
        self.print(drawing.question(question))
        if question.tool == "propose_plan":
            self.prose(question.preview)
        elif question.tool != "bash" and question.preview.startswith("--- "):
            self.print(drawing.diff(question.preview))
        else:
            self.say(question.preview)
        if question.preview.count("\n") > self.console.height - 5:  # the heading has scrolled away
            self.print(drawing.question(question))

    def forget_preview(self, question: Question) -> None:
        """The call has been edited, so its diff is to be shown again."""
        self._previewed.discard(question.id)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        height = max(console.height - 3, 1)
        changing: RenderableType | None = None
        if self._markdown.unfinished.strip():
            changing = self._markdown.preview(height)
        elif text := (self._thought or self._output).rstrip():
            changing = drawing.plain(text[-4000:], "muted")
            height = min(height, _OUTPUT_LINES_LIVE)
        if changing:
            lines = console.render_lines(changing, options.update(height=None), pad=False)
            for line in lines[-height:]:
                yield from (*line, Segment.line())
        if (retry := self._retry) and (left := retry[1] - time.monotonic()) > 0:
            yield drawing.plain(countdown(retry[0], left), "warning")
        yield self._spinner

    def _think(self, text: str) -> None:
        if self._plain:
            self._raw(text if self._thought else f"Thinking: {text}")
            self._thought = text
        else:
            whole, newline, self._thought = (self._thought + text).rpartition("\n")
            if newline:
                self.say(whole, "thought")

    def _write(self, text: str) -> None:
        self._end_thought()
        if self._plain:
            self._raw(text)
        else:
            self.prose(self._markdown.add(text))

    def _end_thought(self) -> None:
        thought, self._thought = self._thought, ""
        if thought and self._plain:
            self._end_line()
        elif thought:
            self.say(thought, "thought")

    def _end_reply(self, ended: ModelEnded) -> None:
        was_streaming = self._is_mid_line or self._markdown.unfinished
        self._settle()
        if was_streaming and ended.failure not in (None, "cut_off", "cancelled"):
            self.say("That reply broke off, and does not count.", "warning")

    def _start_call(self, started: ToolStarted) -> None:
        """Calls that may run side by side are named when they end, each above its own result."""
        if started.tool != "bash" and not started.diff:
            self._spinner.update(text=drawing.call(started.tool, started.subject)[2:])
            return
        self._announced = started.id
        self.print(drawing.call(started.tool, started.subject))
        if started.diff and started.id not in self._previewed:
            self.print(drawing.diff(started.diff, _DIFF_LINES_SHOWN))

    def _follow(self, agent: AgentProgress) -> None:
        self._agents[agent.agent] = line = f"  {progress_of(agent)}"
        self._output = "\n".join(self._agents.values())
        if self._plain and agent.doing != "thinking":
            self.say(line)

    def _end_call(self, ended: ToolEnded) -> None:
        self._output, self._agents = "", {}
        if ended.id != self._announced:
            self.print(drawing.call(ended.tool, ended.subject))
        was_streamed = self._plain and ended.tool == "bash"
        if was_streamed or self.is_expanded:
            self.print(drawing.result(ended, most_lines=1 if was_streamed else None))
        else:
            self.print(drawing.result(ended))

    def _settle(self) -> None:
        self._end_thought()
        self.prose(self._markdown.take_rest())
        self._end_line()
        self._output = ""
        self._announced = ""

    def _raw(self, text: str) -> None:
        if text:
            print(printable(text), end="", flush=True)
            self._is_mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._is_mid_line:
            self._raw("\n")
