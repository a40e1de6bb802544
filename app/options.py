"""The flags of a run, after parsing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..core.choices import OnAsk


@dataclass(frozen=True)
class Options:
    task: str | None
    headless: bool
    output: Literal["text", "json", "events"]
    continues: bool
    resume: str | None
    cwd: Path | None
    reads_stdin: bool
    on_ask: OnAsk
    trust_project: bool
    plain: bool
    show_status: bool
    show_reasoning_summary: bool
    debug_llm_file: Path | None
    settings: dict[str, Any]  # those that flags set; None where a flag was not given
