"""Rich renderables for diffs and tool calls. Outside text enters them as text, never as markup."""

from rich.text import Text

from ..core.events import Question, ToolEnded
from ..core.messages import Todo
from ..core.text import counted, one_line, printable

MUTED = "bright_black"
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_TODO_MARKS = {"pending": "[ ]", "in_progress": "[>]", "done": "[x]"}
_LISTING_TOOLS = ("read", "grep", "find", "ls", "repo_map", "recall")
_OUTPUT_LINES_SHOWN = 6


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def diff(text: str, most_lines: int | None = None) -> Text:
    lines = text.removesuffix("\n").split("\n")
    drawn = [
        plain(line.removesuffix("\r"), "bold" if number < 2 else _DIFF_STYLES.get(line[:1], ""))
        for number, line in enumerate(lines[:most_lines])
    ]
    if len(drawn) < len(lines):
        drawn.append(Text(f"… {counted(len(lines) - len(drawn), 'more line')}", MUTED))
    return Text("\n").join(drawn)


def call(tool: str, subject: str) -> Text:
    return Text.assemble(("● ", "cyan"), (tool, "bold"), " ", plain(one_line(subject, 200)))


def question(asked: Question) -> Text:
    if asked.is_drastic:
        return plain(f"! CAREFUL: {asked.tool}: {asked.reason}", "bold red")
    return Text.assemble(("? ", "yellow"), (asked.tool, "bold"), plain(f": {asked.reason}"))


def result(ended: ToolEnded, *, most_lines: int = _OUTPUT_LINES_SHOWN) -> Text:
    if ended.todos:
        return Text("\n").join(map(_todo, ended.todos))
    lines = ended.text.split("\n")
    if ended.tool in _LISTING_TOOLS and not ended.failure and len(lines) > 1:
        lines = [counted(len(lines), "line")]
    if (ended.failure and ended.tool != "bash") or ended.failure == "denied":
        lines = lines[:1]  # the rest is advice for the model
    if len(lines) > most_lines:
        skipped = [f"… {counted(len(lines) - most_lines, 'line')}"] if most_lines > 1 else []
        lines = [*skipped, *lines[-most_lines:]]
    drawn = [plain(f"  {line[:300]}", MUTED) for line in lines]
    if ended.failure:
        drawn[-1].style = "red"
    return Text("\n").join(drawn)


def _todo(todo: Todo) -> Text:
    style = {"in_progress": "bold", "done": MUTED}.get(todo["status"], "")
    return plain(f"  {_TODO_MARKS[todo['status']]} {todo['text']}", style)


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.{2 if cost >= 1 or not cost else 4}f}"
