"""What the debugger's commands print."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable
from dataclasses import asdict
from pathlib import Path

from ..core.data import Json
from ..core.errors import Cancelled
from ..core.messages import FileChange
from ..core.text import counted, one_line, printable
from .outcome import tell
from .request import Changing, Person, Printed, Reading
from .signals import ENDING, on_signals
from .startup import end_of_startup, importing_engine

with importing_engine():
    from ..graph import Agent, Plan, Session, Timeline
    from ..workspace.snapshots.undoing import net_changes

_MOST_LISTED = 40
_SHOWN_APART = ("account", "calls", "cut", "prompt", "response", "savings")


def run_request(request: Reading | Changing) -> int:
    """As a command of its own."""

    async def run() -> Printed:
        async with Agent() as agent:
            end_of_startup()
            if isinstance(request, Reading):
                return await request.work(await agent.timeline(request.session))
            session, task = await agent.resume(request.session), asyncio.current_task()
            assert task
            with on_signals(task.cancel, signal.SIGINT, *ENDING):
                try:
                    return await request.work(session, _AtTheShell(may_ask=not request.as_json))
                finally:
                    await session.close(keep_jobs=True)

    try:
        data, text = asyncio.run(run())
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise Cancelled("Cancelled.") from None
    if request.as_json:
        print(json.dumps(data))
    elif text:
        print(printable(text) if sys.stdout.isatty() else text)
    return 0


class _AtTheShell:
    def __init__(self, *, may_ask: bool) -> None:
        self._may_ask = may_ask and os.isatty(0) and sys.stderr.isatty()

    def say(self, text: str) -> None:
        tell(text)

    async def ask(self, question: str) -> str | None:
        if not self._may_ask:
            return None
        from .line.prompts import Prompts

        try:
            return await Prompts(plain=True).answer(question)
        except (KeyboardInterrupt, EOFError):
            return "n"


async def history(timeline: Timeline, path: str | None) -> Printed:
    rows = await timeline.history(path)
    heading = {"checkpoint": "", "step": "step", "next": "next", "summary": "what had happened"}
    lines = []
    for row in (heading, *rows):
        place = f"{row['checkpoint']:<7}{row['step']:>4}  {row['next'] or '-':<7} "
        files = one_line(", ".join(row.get("changed_files", "")), 60)
        line = f"{place} {one_line(row['summary'], 70)}"
        lines.append(f"{line} [{files}]" if files else line)
    return rows, "\n".join(lines)


async def inspect(timeline: Timeline, at: str | None) -> Printed:
    found = await timeline.inspect(at)
    heading = f"{found['checkpoint']}, step {found['step']}: {found['summary']}"
    return found, "\n".join([heading, *(f"{label:<9}{text}" for label, text in state_rows(found))])


def state_rows(found: Json) -> list[tuple[str, str]]:
    usage = found["usage"]
    cost = "unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"
    tokens = "{input_tokens:,} tokens in ({cached_tokens:,} cached), {output_tokens:,} out"
    rows = [
        ("next", found["next"] or "nothing; the turn is over"),
        *(("waiting", f"{c['id']} {c['tool']} {_brief(c['arguments'])}") for c in found["calls"]),
        *(("added", _entry(added)) for added in found["added"]),
        *(("file", name) for name in found["changed_files"][:_MOST_LISTED]),
        ("changed", _fields({k: v for k, v in found["changed"].items() if k not in _SHOWN_APART})),
        ("plan", _fields(found["plan"])),
        ("spent", f"{tokens.format(**usage)}; cost {cost}"),
        (
            "state",
            _fields({k: v for k, v in found["state"].items() if v and k not in _SHOWN_APART}),
        ),
    ]
    return [row for row in rows if row[1]]


def _entry(added: Json) -> str:
    text = added["text"] or ", ".join(call["tool"] for call in added.get("calls", []))
    return f"entry {added['entry']}, {added['kind']}: {one_line(text, 200)}"


def _fields(values: Json) -> str:
    return " ".join(f"{key}={one_line(_brief(value), 80)}" for key, value in values.items())


async def prompt(timeline: Timeline, at: str | None) -> Printed:
    request = await timeline.prompt(at)
    parts = [f"--- tools: {', '.join(tool['function']['name'] for tool in request['tools'])}"]
    for message in request["messages"]:
        calls = [
            f"{c['function']['name']} {c['function']['arguments']}"
            for c in message.get("tool_calls", [])
        ]
        text = message["content"]
        if isinstance(text, list):
            text = "\n".join(part.get("text", "[image]") for part in text)
        parts += [f"--- {message['role']}", *filter(None, [text, *calls])]
    return request, "\n".join(parts)


async def diff(timeline: Timeline, step: int | None, path: str | None) -> Printed:
    text = await timeline.diff(step, path)
    files = sorted({change.path for change in net_changes(await timeline.changes(step, path))})
    return {"changed_files": files, "diff": text}, text.removesuffix("\n")


async def fork(timeline: Timeline, at: str | None, into: Path | None) -> Printed:
    session = await timeline.fork(at, into, report=tell)
    return {"session": session}, f"Forked. Open it with: piton --resume {session}"


async def restore(
    session: Session, person: Person, planning: Awaitable[Plan], *, force: bool
) -> Printed:
    """Show what will happen, let a person leave files out, and do it."""
    plan, was = await planning, await session.timeline.at()
    if described := _described(plan):
        person.say(described)
    leave_out: list[str] = []
    if plan.changes and (force or not (plan.clashes or plan.git_has_moved)):
        leave_out = await _confirmed(plan, person)
    await session.debugger.apply(plan, force=force, leave_out=leave_out)
    now = await session.timeline.at()
    outcome = {
        "session": session.id,
        "status": session.status,
        "checkpoint": now.name,
        "undo": was.name,
    }
    files = counted(len(plan.changes), "file")
    summary = f"{plan.account[0].upper()}{plan.account[1:]}; {files} changed."
    missed = [line for line in plan.not_restored if line not in described]
    return outcome | plan.as_json(), "\n".join(
        [*missed, f"{summary} Rewinding to {was.name} undoes this."]
    )


async def bisect(session: Session, person: Person, command: list[str], repeat: int) -> Printed:
    culprit = await session.debugger.bisect(command, repeat=repeat, report=person.say)
    heading = f"Step {culprit.step} ({culprit.checkpoint}) is the first after which it fails."
    if culprit.untested:
        heading += f" Steps {culprit.untested} could not be tested, and may be the cause."
    return asdict(culprit), "\n".join(
        filter(None, [heading, culprit.reasoning, culprit.diff.rstrip("\n")])
    )


def _described(plan: Plan) -> str:
    lines = {change.path: _line_for(change, plan) for change in plan.changes}
    by_commands = set(plan.by_commands)
    sections = {
        "Changed by the agent:": [line for path, line in lines.items() if path not in by_commands],
        "Changed while a command ran, so perhaps by you:": [
            f"{number}. {lines[path]}" for number, path in enumerate(plan.by_commands, 1)
        ],
        "Not restored:": plan.not_restored,
    }
    return "\n".join(_section(heading, items) for heading, items in sections.items() if items)


def _line_for(change: FileChange, plan: Plan) -> str:
    if change.after is None:
        line = f"remove {change.path}"
    elif change.before is None:
        line = f"bring back {change.path}"
    else:
        line = f"restore {change.path}"
    if change.path in plan.clashes:
        return f"{line} (CLASHES with later work)"
    return f"{line} (keeps later work)" if change.path in plan.merged else line


def _section(heading: str, items: list[str]) -> str:
    lines = [heading, *items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        lines.append(f"and {len(items) - _MOST_LISTED:,} more")
    return "\n  ".join(lines)


async def _confirmed(plan: Plan, person: Person) -> list[str]:
    """The files to leave out."""
    numbered = {str(number): path for number, path in enumerate(plan.by_commands, 1)}
    question = "Go ahead? [Y/n, or numbers to leave out]" if numbered else "Go ahead? [Y/n]"
    while True:
        answer = await person.ask(question)
        words = (answer or "").lower().replace(",", " ").split()
        if words in ([], ["y"], ["yes"]):
            return []
        if words in (["n"], ["no"]):
            raise Cancelled("Nothing was changed.")
        if all(word in numbered for word in words):
            return [numbered[word] for word in words]
        person.say("Answer y or n, or give numbers from the list." if numbered else "Answer y or n")


def _brief(value: Json | None) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 600)
