"""A seeded run of reads, edits, searches and tests, and what it would cost."""

import json
import random
from bisect import bisect

from .machine import write_files
from .script import bash, call, say

_WORDS = "value index buffer parse token render cache retry config stream client schema".split()
_TEST = 'i=0; while [ $i -lt "$2" ]; do echo "test_run_$1_case_$i ... ok"; i=$((i+1)); done'


async def run_mixed_work(session, model, folder, steps, seed=0):
    """Gives every request that was made, those for summaries too."""
    rng, first = random.Random(seed), len(model.requests)
    files = {f"src/m{n}.py": _module(rng, rng.choice([30, 60, 120, 300])) for n in range(40)}
    write_files(folder, files | {"test.sh": _TEST})
    turns, edits = [], dict.fromkeys(files, 0)
    while len(turns) < steps:
        path = rng.choice(list(files))
        turns += [call("grep", pattern=" ".join(rng.sample(_WORDS, 3)))] * (rng.random() < 0.4)
        turns += [call("read", path=rng.choice(list(files))) for _ in range(rng.randrange(2))]
        turns.append(call("read", path=path))
        old, edits[path] = f"VERSION = {edits[path]}\n", edits[path] + 1
        turns.append(
            call("edit", path=path, old_string=old, new_string=f"VERSION = {edits[path]}\n")
        )
        turns.append(bash(f"sh test.sh {len(turns)} {rng.choice([10, 60, 200, 2000])}"))
    script = iter([*turns[:steps], say("Done.")])
    model.respond = lambda request: next(script) if request.tools else say("Notes. " * 100)
    done = await session.run("Go.")
    assert done.status == "done", done
    return model.requests[first:]


def cost_after_each_step(requests):
    """In tokens of four bytes, with what the last step's request shared counted at a tenth."""
    costs, total, last = [], 0, ""
    for request in requests:
        prompt = json.dumps([request.body.get("tools"), request.messages])[:-2]
        shared = len(last) if prompt.startswith(last) else _shared(last, prompt)
        total += (len(prompt) - 0.9 * shared) / 4
        if request.tools:
            costs.append(total)
            last = prompt
    return costs


def _shared(one, other):
    return bisect(range(1, len(one) + 1), False, key=lambda size: one[:size] != other[:size])


def _module(rng, lines):
    return "VERSION = 0\n" + "".join(
        f"# {' '.join(rng.choices(_WORDS, k=6))}\n" for _ in range(lines)
    )
