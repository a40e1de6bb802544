"""Rich renderables for diffs and tool calls. Outside text enters them as text, never as markup."""

import re
import textwrap
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from ..core.events import Question, ToolEnded
from ..core.messages import Todo
from ..core.text import counted, one_line, printable

_DIFF_STYLES = {"+": "good", "-": "bad", "@": "primary"}
_FILE_NAME = re.compile(r"(--- a|\+\+\+ b)/|(---|\+\+\+) /dev/null")
_TODO_MARKS = {"pending": "[ ]", "in_progress": "[>]", "done": "[x]"}
_LISTING_TOOLS = ("read", "grep", "find", "ls", "repo_map", "recall")
_OUTPUT_LINES_SHOWN = 6


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def diff(text: str, most_lines: int | None = None) -> Text:
    lines = text.removesuffix("\n").split("\n")
    drawn = [
        plain(
            line.removesuffix("\r"),
            "bold" if _FILE_NAME.match(line) else _DIFF_STYLES.get(line[:1], ""),
        )
        for line in lines[:most_lines]
    ]
    if len(drawn) < len(lines):
        drawn.append(Text(f"… {counted(len(lines) - len(drawn), 'more line')}", "muted"))
    return Text("\n").join(drawn)


def call(tool: str, subject: str) -> Text:
    return Text.assemble(("● ", "primary"), (tool, "bold"), " ", plain(one_line(subject, 200)))


def question(asked: Question) -> Text:
    if asked.is_drastic:
        return plain(f"! CAREFUL: {asked.tool}: {asked.reason}", "careful")
    return Text.assemble(("? ", "warning"), (asked.tool, "bold"), plain(f": {asked.reason}"))


def result(ended: ToolEnded, *, most_lines: int | None = _OUTPUT_LINES_SHOWN) -> Text:
    if ended.todos:
        return Text("\n").join(Text("  ") + todo(each) for each in ended.todos)
    if most_lines is None:
        return plain(textwrap.indent(ended.text, "  "), "bad" if ended.failure else "muted")
    lines = ended.text.split("\n")
    if ended.tool in _LISTING_TOOLS and not ended.failure and len(lines) > 1:
        lines = [counted(len(lines), "line")]
    if (ended.failure and ended.tool != "bash") or ended.failure == "denied":
        lines = lines[:1]  # the rest is advice for the model
    if len(lines) > most_lines:
        skipped = [f"… {counted(len(lines) - most_lines, 'line')}"] if most_lines > 1 else []
        lines = [*skipped, *lines[-most_lines:]]
    drawn = [plain(f"  {line[:300]}", "muted") for line in lines]
    if ended.failure:
        drawn[-1].style = "bad"
    return Text("\n").join(drawn)


def todo(item: Todo) -> Text:
    style = {"in_progress": "bold", "done": "muted"}.get(item["status"], "")
    return plain(f"{_TODO_MARKS[item['status']]} {one_line(item['text'], 300)}", style)


def tally(added: int, removed: int) -> Text:
    return Text.assemble((f"+{added:,}", "good"), " ", (f"-{removed:,}", "bad"))


def table(rows: Sequence[Sequence[str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    for _ in range(max(map(len, rows), default=0)):
        grid.add_column(overflow="fold")
    for first, *rest in rows:
        grid.add_row(plain(first, "bold"), *map(plain, rest))
    return grid


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:.2f}"
