"""Digests and masking: fewer tokens, with what matters still in view."""

import random
import re
from itertools import pairwise

import pytest

from piton.context.digest import digest
from piton.graph import NodeStarted, Planned
from support.machine import write_files
from support.mixed_work import cost_after_each_step, run_mixed_work
from support.script import bash, call, say

_WORDS = "value index buffer parse token error cache retry failed stream should returns".split()
_LOGS = {  # a usual line, and the one that is not
    "status last": ("t/{a}.py::test_{b}_{n} PASSED [{p:3d}%]", "t/x.py::test_it FAILED [ 50%]"),
    "free words": ("    ✓ {a} {b} when {c} ({p} ms)", "    ✕ {a} keeps cents (3 ms)"),
    "a word more": ("ok {n} - {a} {b}", "not ok 7 - rounding"),
    "only a word more": ("INFO job {n} finished", "INFO job 1 finished but FATAL corruption"),
    "after a progress bar": ("fetched {a} {n}", "get 1%\rget 2%\rfatal: checksum mismatch"),
    "no alarm at all": ("GET /{a}/{n} 200 {p}ms", "GET /{a}/1 503 9ms"),
    "another language": ("Prüfung {a}_{n} bestanden", "Prüfung runden gescheitert"),
    "json": ('{{"level":"info","id":{n},"op":"{a}"}}', '{{"level":"crit","id":1,"op":"x"}}'),
    "colours": ("\x1b[32mgood\x1b[0m {a}{n}", "\x1b[31mbad\x1b[0m rounding"),
}


def _log(kind, count=8000):
    rng = random.Random(1)

    def line(form, n):
        a, b, c = rng.sample(_WORDS, 3)
        return form.format(a=a, b=b, c=c, n=n, p=100 * n // count)

    lines = [line(_LOGS[kind][0], n) for n in range(count)]
    lines[count // 2] = odd = line(_LOGS[kind][1], 0)
    return "\n".join([*lines, "1 of them went wrong\n"]), re.sub("\x1b.*?m|.*\r", "", odd)


@pytest.mark.parametrize("kind", _LOGS)
def test_the_odd_line_of_any_log_is_kept(kind):
    log, odd = _log(kind)
    data = log.encode()
    text = digest(lambda at, size: data[at : at + size], len(data), 8000)
    assert odd in text.split("\n")
    assert text.endswith("1 of them went wrong")
    assert len(text.encode()) <= 2000


async def test_a_noisy_command_gives_a_digest_and_the_way_to_the_rest(results_of, repo):
    log, odd = _log("status last")
    write_files(repo, {"log": log, "test.sh": "cat log; exit 1"})

    def search(request):
        return call(
            "grep", pattern="_4001 ", path=re.search(r"read (/\S+)\]", request.results[0])[1]
        )

    first, found = await results_of(bash("sh test.sh"), search)
    assert odd in first
    assert len(first.encode()) <= 2200
    assert "_4001 PASSED" in found


async def test_what_the_model_asked_to_see_is_paged(results_of, repo):
    (repo / "data").write_text("".join(f"row {n} of the table\n" for n in range(1, 3000)))

    def next_page(request):
        path, offset = re.search(r"read (\S+) with offset=(\d+)", request.results[0]).groups()
        return call("read", path=path, offset=int(offset), limit=1)

    page, following = await results_of(bash("cat data"), next_page)
    rows = re.findall(r"row (\d+) of", page + following)
    assert rows == [str(n) for n in range(1, len(rows) + 1)]
    assert len(page) > 15_000


def _outputs(repo, count):
    files = {
        f"{n}.txt": f"{n} and https://example.com/{n}\n" + "words\n" * 400 for n in range(count)
    }
    write_files(repo, files)
    return [bash(f"cat {name}") for name in files]


async def test_old_output_is_masked_in_batches_and_can_be_recalled(start, model, repo):
    def recall(request):
        return call("recall", id=int(re.search(r"recall (\d+)", request.results[0])[1]))

    model.will(*_outputs(repo, 90), recall, say("Done."))
    await (await start(mode="yolo")).run("Go.")
    breaks = [b for a, b in pairwise(model.requests) if b.messages[: len(a.messages)] != a.messages]
    assert 1 <= len(breaks) <= 3
    for request in model.requests:
        assert all("words" in result for result in request.results[-10:])
    stub, *_, recalled = model.last.results
    assert re.fullmatch(r"\[402 lines hidden: recall \d+; https://example.com/0\]", stub)
    assert recalled == model.requests[1].results[0]


async def test_a_short_run_is_not_masked(results_of, repo):
    assert all("words" in result for result in await results_of(*_outputs(repo, 20)))


async def test_the_latest_read_of_each_page_stays(results_of, repo):
    (repo / "a").write_text("a line of the file\n" * 200)
    pages = [call("read", path="a", limit=50), call("read", path="a", offset=101)]
    again = call("read", path="a", limit=100)
    first, second, third, *_ = await results_of(*pages, again, *_outputs(repo, 80))
    assert ["hidden" in text for text in (first, second, third)] == [True, False, False]


async def test_a_full_window_is_masked_before_it_is_folded(start, model, repo):
    _outputs(repo, 28)
    model.will(*(call("read", path=f"{n}.txt") for n in range(28)))
    model.will(call("write", path="0.txt", content="new"), say("Done."))
    session = await start(context_window=32_000, mode="yolo")
    events = [event async for event in session.stream("Go.")]
    assert NodeStarted("compact") in events
    assert not any(event.has_summary for event in events if isinstance(event, Planned))
    assert "https://example.com/0" in model.last.results[0]
    assert "you have not read it" in model.last.results[-1]


async def test_reading_the_same_files_round_and_round_stops_and_says_why(start, model, repo):
    write_files(repo, {f"{n}.py": f"some_name_{n} = 12345\n" * 200 for n in range(8)})

    def respond(request):
        shown = "".join(request.results)
        missing = next(n for n in range(8) if f"some_name_{n}" not in shown)
        return call("read", path=f"{missing}.py") if request.tools else say("NOTES")

    model.respond = respond
    done = await (await start(context_window=8000)).run("Compare them all.")
    assert (done.status, done.steps < 40) == ("limit", True)
    assert "window cannot hold them" in done.error.message


async def test_masking_never_costs_much_more_wherever_a_run_ends(start, model, repo):
    costs, model.window = [], 1_000_000
    for masking in (True, False):
        session = await start(mode="yolo", masking=masking, context_window=1_000_000, max_steps=300)
        costs.append(cost_after_each_step(await run_mixed_work(session, model, repo, 200)))
    ratios = [masked / whole for masked, whole in zip(*costs, strict=True)]
    assert max(ratios) <= 1.05
    assert ratios[-1] != 1


async def test_a_long_run_stays_within_a_small_window(start, model, repo):
    model.window = 16_000
    session = await start(mode="yolo", context_window=16_000)
    requests = await run_mixed_work(session, model, repo, 150)
    assert all(r.size // 4 + r.body["max_tokens"] <= 16_000 for r in requests)


def test_many_failures_are_all_named_while_there_is_room():
    lines = [f"test_case_{n} (suite.T) ... {'ok' if n % 25 else 'FAIL'}" for n in range(800)]
    data = "\n".join(lines).encode()
    assert digest(lambda at, size: data[at : at + size], len(data), 8000).count("FAIL") == 32
