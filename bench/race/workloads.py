"""The measured workloads. Each returns {row label: value}; kB and MB are powers of ten."""

from __future__ import annotations

import json
import os
import random
import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import wire
from peers import Peer
from trial import step_id, trial
from wire import Json

CACHED_PRICE = 0.1
FAILED_LINE = "tests/test_ledger.py::test_rounding_{step} FAILED"
SUMMARY_LINE = "1 failed, {passed} passed in 12.{step:02d}s"
_WORDS = "value index buffer parse token render cache retry config stream client schema".split()


@dataclass(frozen=True)
class Options:
    repeats: int = 1
    steps: int = 200
    timeout: float = 600


def version(peer: Peer, options: Options) -> Json:
    with trial(peer, options.timeout) as t:
        runs = [t.launch("--version") for _ in range(options.repeats + 1)][1:]
    number = re.search(r"\d+\.\d+\.\d+", runs[0].output)
    row: Json = {"version": number[0] if number else "?"}
    if runs[0].code != 0:
        return {**row, "a --version, s": "no such flag"}
    return {**row, "a --version, s": median(run.wall for run in runs)}


def one_shot(peer: Peer, options: Options) -> Json:
    """Medians of warm runs; the first run in a new HOME is reported apart."""
    with trial(peer, options.timeout) as t:
        cold, _ = t.complete([])
        warm = [t.complete([]) for _ in range(options.repeats)]
        calls = len(t.model.requests)
    first = warm[0][1][0]
    return {
        "b launch to first request, s": median(reqs[0].arrived - run.started for run, reqs in warm),
        "b wall, s": median(run.wall for run, _ in warm),
        "b wall in a new HOME, s": cold.wall,
        "b CPU, s": median(run.cpu for run, _ in warm),
        "b peak RSS, MB": median(run.peak_rss for run, _ in warm) / 1e6,
        "b model calls": calls,
        "c first request, bytes": first.size,
        "c of which tool schemas": len(_compact(first.body["tools"])),
        "c tools": len(wire.tool_names(first.body)),
    }


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def prompt_bytes(body: Json) -> bytes:
    """What a provider's prompt cache keys on: tools, instructions, then messages, as sent."""
    return b"".join(
        map(_compact, [body.get("tools"), body.get("instructions"), *wire.history(body)])
    )


def _shared_prefix(a: bytes, b: bytes) -> int:
    return len(a) if b.startswith(a) else len(os.path.commonprefix([a, b]))  # noqa: RUF071


def _step_text(step: int) -> str:
    rng = random.Random(step)
    lines = [f"{step}:{n:02d} {' '.join(rng.choices(_WORDS, k=9))}\n" for n in range(32)]
    return "".join(lines) + f"end of step {step}.\n"


def long_run(peer: Peer, options: Options) -> Json:
    steps = range(1, options.steps + 1)
    with trial(peer, options.timeout, {f"{n}.txt": _step_text(n) for n in steps}) as t:
        t.complete([])  # first-run set-up is not part of the figures
        disk = t.box.disk_bytes()
        run, requests = t.complete([f"cat .data/{n}.txt" for n in steps])
        disk = t.box.disk_bytes() - disk
        sent = sum(request.size for request in t.model.requests)
        calls = len(t.model.requests)
    gaps = [1000 * (b.arrived - (a.finished or 0)) for a, b in pairwise(requests)]
    prompts = [prompt_bytes(request.body) for request in requests]
    shared = [_shared_prefix(a, b) for a, b in pairwise(prompts)]
    total = sum(map(len, prompts))
    seen = [wire.tool_results(requests[n].body).get(step_id(n), "") for n in steps]
    missing = [text for n, text in zip(steps, seen, strict=True) if f"end of step {n}." not in text]
    return {
        "d step overhead, first 20, ms": median(gaps[:20]),
        "d step overhead, last 20, ms": median(gaps[-20:]),
        "d wall, s": run.wall,
        "d CPU, s": run.cpu,
        "d peak RSS, MB": run.peak_rss / 1e6,
        "d disk growth, MB": disk / 1e6,
        "d results missing their output": len(missing),
        "_results missing their output": [text[-200:] for text in missing[:3]],
        "e model calls": calls,
        "e sent, MB": sent / 1e6,
        "e prefix share, %": 100 * sum(shared) / total,
        "e prefix breaks": sum(n < len(prompt) for n, prompt in zip(shared, prompts, strict=False)),
        "e cost, k token-equivalents": (total - (1 - CACHED_PRICE) * sum(shared)) / 4 / 1000,
    }


def _test_log(step: int) -> tuple[str, str, str]:
    """(300 kB log, its one FAILED line, its summary)."""
    rng, count = random.Random(step), 4600
    names = (
        f"tests/test_{rng.choice(_WORDS)}.py::test_{rng.choice(_WORDS)}_{n}" for n in range(count)
    )
    lines = [
        f"{name} PASSED".ljust(58) + f"[{100 * n // count:3d}%]" for n, name in enumerate(names)
    ]
    lines[count // 2] = failed = FAILED_LINE.format(step=step)
    summary = SUMMARY_LINE.format(passed=count - 1, step=step)
    return "\n".join([*lines, f"===== {summary} =====\n"]), failed, summary


def noisy(peer: Peer, options: Options) -> Json:
    logs = {n: _test_log(n) for n in range(1, 11)}
    data = {f"{n}.log": log for n, (log, _, _) in logs.items()}
    with trial(peer, options.timeout, {**data, "test.sh": 'cat ".data/$1.log"\nexit 1\n'}) as t:
        _, requests = t.complete([f"sh .data/test.sh {n}" for n in logs])
        seen = {n: wire.tool_results(requests[n].body).get(step_id(n), "") for n in logs}
        # Does the result name a file from which the model could still get the FAILED line?
        spilled = 0
        for n, text in seen.items():
            paths = re.findall(re.escape(str(t.box.root)) + r"[\w./-]*\w", text)
            spilled += any(os.path.isfile(p) and _holds(p, logs[n][1]) for p in paths)
    sample = seen[1].replace(str(t.box.root), "<root>")
    return {
        "f bytes per result": int(median(len(text.encode()) for text in seen.values())),
        "f FAILED line seen, of 10": sum(logs[n][1] in text for n, text in seen.items()),
        "f summary seen, of 10": sum(logs[n][2] in text for n, text in seen.items()),
        "f names a file holding it, of 10": spilled,
        "_noisy result, ends": [sample[:400], sample[-400:]],
    }


def _holds(path: str, text: str) -> bool:
    with open(path, errors="replace") as file:
        return text in file.read()
