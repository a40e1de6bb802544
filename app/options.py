"""The flags of a run, after parsing."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..core.choices import OnAsk

Output = Literal["text", "json", "events"]


@dataclass(frozen=True)
class Answering:
    ids: list[str]
    allow: bool
    arguments: dict[str, Any] | None = None
    reason: str = ""


@dataclass(frozen=True)
class Options:
    """The defaults are those of a command that carries on a session."""

    task: str | None = None
    answering: Answering | None = None
    stride: Literal["node", "step"] | None = None
    debugs: bool = False
    headless: bool = True
    output: Output = "text"
    continues: bool = True
    resume: str | None = None
    cwd: Path | None = None
    keep_files: bool = False
    inputs: tuple[Path, ...] = ()
    reads_stdin: bool = False
    on_ask: OnAsk = "park"
    trust_project: bool = False
    plain: bool = field(default_factory=lambda: is_plain_terminal())
    wants_lines: bool = False
    show_status: bool = False
    show_reasoning_summary: bool = False
    show_context_stats: bool = False
    show_prompt_plan: bool = False
    debug_llm_file: Path | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # None where a flag was not given

    @property
    def is_full_screen(self) -> bool:
        return not (self.headless or self.plain or self.wants_lines or self.debugs)


def output_of(as_json: bool, events: bool) -> Output:
    if events:
        return "events"
    return "json" if as_json else "text"


def is_plain_terminal() -> bool:
    return "NO_COLOR" in os.environ or os.environ.get("TERM") == "dumb"
