"""`piton [TASK]` and its flags."""

import os
import sys
from pathlib import Path
from typing import Annotated, get_args

import typer
from typer import Option

from ...core import VERSION
from ...core.choices import Effort, Mode, OnAsk, Sandbox, Theme, Workflow
from ...core.errors import UsageError
from ..options import Options, is_plain_terminal, output_of
from .common import STYLE, Cwd, KeepFiles, Model, TrustProject, command_help


def runner() -> typer.Typer:
    listed = "\n".join(f"  {name:<12}{text}" for name, text in command_help().items())
    app = typer.Typer(**STYLE)
    app.command(epilog=f"\b\nCommands:\n{listed}")(run)
    return app


def _print_version(context: typer.Context, is_wanted: bool) -> None:
    if is_wanted and not context.resilient_parsing:  # at a Tab, zsh runs what is printed
        print(f"piton {VERSION}")
        raise typer.Exit


def run(
    task: Annotated[list[str] | None, typer.Argument(metavar="TASK", hidden=True)] = None,
    one_shot: Annotated[
        bool,
        Option("-p", "--print", "--no-interactive", help="One turn, then exit. Never prompts."),
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Like -p; print one JSON object.")] = False,
    events: Annotated[bool, Option("--events", help="Like -p; print a JSON event a line.")] = False,
    continues: Annotated[
        bool, Option("-c", "--continue", help="Open this workspace's latest session.")
    ] = False,
    resume: Annotated[
        str | None, Option(metavar="ID", help="Open a session by id, prefix or name.")
    ] = None,
    model: Model = None,
    cwd: Cwd = None,
    mode: Annotated[Mode | None, Option(help="What runs without asking.")] = None,
    yes: Annotated[bool, Option("-y", "--yes", help="Mode yolo.")] = False,
    plan: Annotated[bool, Option("--plan", help="Mode plan; any other mode follows it.")] = False,
    sandbox: Annotated[Sandbox | None, Option(help="Run every command in this jail.")] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="RULE", help="Run this unasked, as in 'bash(make *)'.")
    ] = None,
    add_dir: Annotated[list[Path] | None, Option(metavar="DIR", help="Work there too.")] = None,
    inputs: Annotated[
        list[Path] | None,
        Option("--input", metavar="PATH", help="Attach a file or folder, read-only."),
    ] = None,
    scope: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these files may change; from the root.")
    ] = None,
    verify: Annotated[
        list[str] | None, Option(metavar="COMMAND", help="A check that changed work must pass.")
    ] = None,
    workflow: Annotated[
        Workflow | None, Option(help="With team, it coordinates sub-agents.")
    ] = None,
    trust_project: TrustProject = False,
    keep_files: KeepFiles = False,
    breakpoints: Annotated[
        list[str] | None,
        Option(
            "--break",
            metavar="SPEC",
            help="Pause at a node, tool:NAME, path:GLOB, step:N, cost:USD or error; none clears.",
        ),
    ] = None,
    step: Annotated[bool, Option("--step", help="Pause after one node.")] = False,
    on_ask: Annotated[OnAsk, Option(help="With -p, when a call needs approval.")] = "park",
    max_steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Model calls in a turn; 200 unless set.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", min=1, help="Output tokens in one reply.")
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="Stop once the session has cost this much.")
    ] = None,
    effort: Annotated[Effort | None, Option(help="How hard the model reasons.")] = None,
    context_window: Annotated[
        int | None, Option(metavar="N", help="The model's window, in tokens.")
    ] = None,
    no_stdin: Annotated[bool, Option("--no-stdin", help="Do not attach piped input.")] = False,
    no_tui: Annotated[bool, Option("--no-tui", help="Line mode.")] = False,
    plain: Annotated[
        bool, Option("--plain", "--no-color", help="Line mode with no colour or redrawing.")
    ] = False,
    theme: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The colours; /theme lists them.",
            autocompletion=lambda: get_args(Theme),
        ),
    ] = None,
    show_status: Annotated[
        bool, Option("--show-status", help="Name each node as it runs.")
    ] = False,
    show_reasoning_summary: Annotated[
        bool, Option("--show-reasoning-summary", help="After a turn, a line for each step.")
    ] = False,
    show_trace: Annotated[bool, Option("--show-trace", help="Both of the above.")] = False,
    show_context_stats: Annotated[
        bool, Option("--show-context-stats", help="How full the window is, at each request.")
    ] = False,
    show_prompt_plan: Annotated[
        bool, Option("--show-prompt-plan", help="What each request holds and leaves out.")
    ] = False,
    debug_llm: Annotated[
        bool, Option("--debug-llm", help="Print requests and responses to stderr.")
    ] = False,
    debug_llm_file: Annotated[
        Path | None, Option(metavar="PATH", help="Append them to this file instead.")
    ] = None,
    _version: Annotated[
        bool,
        Option(
            "-v", "--version", is_eager=True, callback=_print_version, help="Print the version."
        ),
    ] = False,
) -> int:
    """A coding agent whose every move is a checkpoint. TASK says what to do."""
    if yes and mode not in (None, "yolo"):
        raise UsageError(f"--yes means mode yolo, and --mode says {mode}. Give only one.")
    if continues and resume is not None:
        raise UsageError("Give either -c or --resume, not both.")
    if task and len(task) == 1 and task[0] in command_help():
        raise UsageError(f"Put the command before its flags: piton {task[0]} ...")
    mode = "yolo" if yes else mode
    options = Options(
        task=" ".join(task) if task else None,
        headless=one_shot or as_json or events or not (os.isatty(0) and sys.stdout.isatty()),
        output=output_of(as_json, events),
        continues=continues or resume is not None,
        resume=resume,
        stride="node" if step else None,
        cwd=cwd,
        keep_files=keep_files,
        inputs=tuple(Path(os.path.abspath(path.expanduser())) for path in inputs or ()),
        reads_stdin=not no_stdin,
        on_ask=on_ask,
        trust_project=trust_project,
        plain=plain or is_plain_terminal(),
        wants_lines=no_tui,
        show_status=show_status or show_trace,
        show_reasoning_summary=show_reasoning_summary or show_trace,
        show_context_stats=show_context_stats,
        show_prompt_plan=show_prompt_plan,
        debug_llm_file=debug_llm_file,
        settings={
            "model": model,
            "mode": "plan" if plan else mode,
            "mode_after_plan": mode if plan and mode != "plan" else None,
            "breakpoints": breakpoints and [spec for spec in breakpoints if spec != "none"],
            "sandbox": sandbox,
            "permissions": allow and {"allow": allow},
            "add_dirs": add_dir,
            "max_steps": max_steps,
            "max_tokens": max_tokens,
            "max_cost": max_cost,
            "effort": effort,
            "scope": scope,
            "verify": verify and [{"command": command} for command in verify],
            "workflow": workflow,
            "theme": theme,
            "context_window": context_window,
            "debug_llm": True if debug_llm or debug_llm_file else None,
        },
    )
    from ..launch import launch

    return launch(options)
