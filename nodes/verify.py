"""When the model says that it is done, run the user's checks, and send failures back to it."""

import json
import re
from dataclasses import replace

from langgraph.runtime import Runtime

from ..core.events import Notice
from ..core.messages import BY_PITON, Call, Reply, Result, Said
from ..core.settings import Check
from ..core.text import counted, without_terminal_codes
from ..storage.log import Entry, changes_in
from ..workspace.scope import covers
from ..workspace.snapshots.undoing import net_changes
from .hooks import at_turn_end
from .services import Services
from .state import OpenCall, State, Update
from .tracking import A_JOB_RAN_ON

_SEARCHED_BYTES = 4_000_000  # at the end of a long log, for what a check expects
_MEND = (
    "[Your work is not done: these checks fail. Mend the cause. If a failure is not your doing, "
    "change nothing and say why.]"
)


async def verify(state: State, runtime: Runtime[Services]) -> Update:
    services = runtime.context
    if state.checking:
        return await _judge(state, services)
    checks = _checks_due(state, services)
    have_failed = any(check.title in state.unmended for check in checks)
    if have_failed and not _may_have_changed(services.log.since(state.checked_at)):
        if state.failing:
            return await _end(state, services, state.failing, "the model left the checks failing")
        services.emit(Notice("The checks failed when last run. Piton has changed no file since."))
    elif checks:
        return await _begin(state, services, checks)
    return await _end(state, services, [], state.account)


def _checks_due(state: State, services: Services) -> list[Check]:
    """A sub-agent beside others leaves them to its parent, since it would test half-done work."""
    root, checks = services.places.root, services.settings.verify
    is_able = services.crew.works_alone(services.record.id) and services.may_use("bash")
    if not (checks and is_able):
        return []
    entries = services.log.since(state.unchecked_from)
    if not _has_unrecorded_changes(entries):
        changed = [root / change.path for change in net_changes(changes_in(entries))]
        changed = [path for path in changed if not services.places.is_scratch(path)]
        checks = [
            check
            for check in checks
            if any(not check.paths or covers(check.paths, path, root) for path in changed)
        ]
    return sorted(checks, key=lambda check: not check.parallel)


def _may_have_changed(entries: list[Entry]) -> bool:
    return bool(changes_in(entries)) or _has_unrecorded_changes(entries)


def _has_unrecorded_changes(entries: list[Entry]) -> bool:
    results = (entry.message for entry in entries if isinstance(entry.message, Result))
    return any(result.not_covered not in (None, A_JOB_RAN_ON) for result in results)


async def _begin(state: State, services: Services, checks: list[Check]) -> Update:
    """They are ordinary calls, on a branch of the log that the model is spared if they pass."""
    limits = {check.command: check.timeout for check in checks}
    calls = tuple(Call.by_piton("bash", {"command": c, "timeout": t}) for c, t in limits.items())
    ids = [services.record.new_execution_id() for _ in calls]
    reply = Reply(calls=calls, model=BY_PITON)
    head = await services.log.append(state.head, reply, services.journal.record_write())
    return {
        "head": head,
        "calls": [OpenCall(id=id, entry=head, index=index) for index, id in enumerate(ids)],
        "checking": state.head,
        "answered": False,
        "account": f"began {counted(len(checks), 'check')}",
    }


async def _judge(state: State, services: Services) -> Update:
    messages = [entry.message for entry in services.log.path(state.head, after=state.checking)]
    calls = {call.id: call for m in messages if isinstance(m, Reply) for call in m.calls}
    results = {
        json.loads(calls[m.call_id].arguments)["command"]: m
        for m in messages
        if isinstance(m, Result)
    }
    checks = _checks_due(state, services)
    has_rounds = state.rounds < services.settings.verify_rounds
    endings = {result.failure for result in results.values()}
    if checks and "cancelled" in endings:
        return await _begin(replace(state, head=state.checking), services, checks)
    if checks and "outcome_unknown" in endings and has_rounds:  # the check itself may cause that
        anew = await _begin(replace(state, head=state.checking), services, checks)
        return anew | {"rounds": state.rounds + 1}
    failures = {}
    for check in checks:
        result = results.get(check.command)
        if result and (why := _why_it_failed(check, result, services)):
            failures[check.title] = f"$ {check.command}\n{why}"
    refusals = [result.text for result in results.values() if result.failure == "refused"]
    for refusal in refusals:  # nothing that the model could mend
        services.emit(Notice(f"A check could not run. {refusal}"))
    now = services.log.newest + 1
    back = {"head": state.checking, "checking": 0, "checked_at": now, "unmended": list(failures)}
    if not failures:
        return back | {"unchecked_from": now} | await _end(state, services, [], "the checks passed")
    if len(failures) <= len(refusals) or not has_rounds:
        return back | await _end(state, services, list(failures), "the checks still fail")
    services.emit(Notice(f"Sent back to the model, as failing: {', '.join(failures)}."))
    note = Said("\n\n".join([_MEND, *failures.values()]), by="piton")
    return back | {
        "head": await services.log.append(state.checking, note),
        "failing": list(failures),
        "rounds": state.rounds + 1,
        "answered": False,
        "response": "",
        "account": f"{counted(len(failures), 'check')} failed",
    }


def _why_it_failed(check: Check, result: Result, services: Services) -> str | None:
    if result.failure:
        return result.text
    if check.expect is None:
        return None
    output = result.text.rpartition("\n")[0]  # without Piton's own last line
    if whole := re.search(r"/jobs/([\w.-]+)\.log", output[-400:]):  # a long one names its log
        job = services.shell.job(whole[1])
        data, _ = job.read(max(job.size() - _SEARCHED_BYTES, 0), _SEARCHED_BYTES)
        output = without_terminal_codes(data.decode(errors="replace"))
    if re.search(check.expect, output, re.MULTILINE):
        return None
    return f"{result.text}\n[The output should match {check.expect}]"


async def _end(state: State, services: Services, failing: list[str], account: str) -> Update:
    if services.parent is None:
        await at_turn_end(services, state.response)
    return {"answered": True, "failing": failing, "account": account}
