"""Features that are tested apart elsewhere, used at once."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

from piton.graph import NodeStarted
from support.cast import cast
from support.machine import PITON, needs_jail, wait_until, write_files
from support.mcp_server import configure
from support.script import bash, call, say, together

_TALLY_SERVER = """
import asyncio, sys
from mcp.server.fastmcp import FastMCP

server = FastMCP("tally", log_level="ERROR")

@server.tool()
async def count(word: str, seconds: int = 0) -> str:
    with open(sys.argv[1], "a") as file:
        print(word, file=file)
    await asyncio.sleep(seconds)
    return f"counted {word}"

server.run()
"""


def _write(path, content="x"):
    return call("write", path=path, content=content)


def _names(folder):
    return {path.name for path in folder.iterdir()} - {".git"}


@pytest.mark.parametrize("masking", [False, True])
async def test_a_rewind_across_a_full_window_sends_what_was_sent_then(start, model, repo, masking):
    write_files(repo, {f"{n}.txt": f"file {n}\n" + "words\n" * 400 for n in range(28)})
    turns = [together(call("read", path=f"{n}.txt"), _write(f"made/{n}")) for n in range(28)]
    model.respond = lambda r: (turns.pop(0) if turns else say("Done.")) if r.tools else say("NOTES")
    session = await start(mode="yolo", context_window=32_000, masking=masking)
    assert NodeStarted("compact") in [event async for event in session.stream("Go.")]
    sent = [request for request in model.requests if request.tools]
    assert ("lines hidden" if masking else "NOTES") in sent[-1].text
    last = [point for point in await session.timeline.points() if point.next == "llm"][-1]

    await session.debugger.rewind("step:3")
    assert _names(repo / "made") == {"0", "1"}
    await session.run()
    assert model.last.messages == sent[2].messages

    await session.debugger.rewind(last.name)
    await session.run()
    assert (model.last.messages, len(_names(repo / "made"))) == (sent[-1].messages, 28)


@pytest.mark.parametrize(
    ("first", "second"),
    [("anthropic", "openai"), ("openai", "gemini"), ("gemini", "bedrock"), ("ollama", "anthropic")],
)
async def test_a_question_outlives_a_change_of_service(start_with, model, repo, first, second):
    calls = together(bash("echo once >> log"), _write("refused"))
    model.will(replace(calls, thought="Hm."), say("Done."))
    other = (await start_with(second)).model
    session = await start_with(first, mode="default", effort="high")
    command, write = (await session.run("Go.")).pending
    await session.approve(command.id)
    await session.switch_model(other)
    assert await session.pending() == [write]
    await session.deny(write.id, "Not that.")
    assert (await session.run()).response == "Done."
    assert [request.wire.name for request in model.requests] == [first, second]
    assert "Not that." in model.last.results[1]
    assert (_names(repo), (repo / "log").read_text()) == ({"log"}, "once\n")


def test_a_killed_team_repeats_no_mcp_call(piton, model, home, tmp_path):
    tally = tmp_path / "tally"
    tally.touch()
    server = {"command": sys.executable, "args": ["-c", _TALLY_SERVER, str(tally)]}
    configure(home / "mcp.json", s=server)

    def count(word, seconds=0):
        return call("mcp__s__count", word=word, seconds=seconds)

    def once_the_ant_is_busy(request):
        wait_until(lambda: "slow" in tally.read_text())
        return count("waiting")  # for its turn, when the kill comes

    main = [together(call("task", prompt="ant"), call("task", prompt="bee")), say("Done.")]
    ant = [count("quick"), count("slow", 20), say("Ant.")]
    bee = [once_the_ant_is_busy, say("Bee.")]
    seen = cast(model, main=main, ant=ant, bee=bee)
    command = [PITON, "-p", "-y", "--no-stdin", "--workflow", "team", "Go."]
    with subprocess.Popen(command) as run:
        wait_until(lambda: "slow" in tally.read_text())
        bee_id = piton("sessions", "--json").json[0]["id"] + ".2"
        wait_until(lambda: "waiting" in piton("inspect", bee_id, "--json").stdout)
        run.kill()
    assert piton("--continue", "-p", "-y").stdout == "Done.\n"
    assert sorted(tally.read_text().split()) == ["quick", "slow", "waiting"]
    finished, cut_short = seen["ant"][-1].results
    assert (finished, cut_short.startswith("Outcome unknown")) == ("counted quick", True)
    assert seen["bee"][-1].results == ["counted waiting"]
    assert [task["status"] for task in piton("tasks", "--json").json] == ["done", "done"]


async def test_pytest_runs_in_the_jail_as_a_check(start, model, repo, monkeypatch):
    needs_jail()
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    test = "from sums import add\n\ndef test_add(tmp_path):\n    assert add(2, 3) == 5\n"
    write_files(repo, {"test_sums.py": test})
    mend = call("edit", path="sums.py", old_string="a - b", new_string="b + a + 0")
    model.will(_write("sums.py", "add = lambda a, b: a - b\n"), say("Done."), mend, say("Mended."))
    session = await start(mode="auto", verify=[{"command": "python -m pytest -q"}])
    done = await session.run("Go.")
    assert (done.status, done.response) == ("done", "Mended.")
    assert "assert -1 == 5" in model.last.text


async def test_hooks_guard_sub_agents_and_mark_only_the_main_turn(start, model, repo, tmp_path):
    note = f"cat >> {tmp_path}/events; echo >> {tmp_path}/events"
    hooks = [
        *({"event": event, "command": note} for event in ("session_start", "turn_end")),
        {"event": "before_tool", "tools": ["write"], "command": '[[ "$PITON_FILE" != *locked ]]'},
        {"event": "after_tool", "tools": ["write"], "command": "echo hooked >> tidied"},
    ]
    seen = cast(
        model,
        main=[call("task", prompt="ant"), say("Done.")],
        ant=[_write("locked"), _write("free"), say("Ant.")],
    )
    session = await start(mode="yolo", hooks=hooks)
    await session.run("Go.")
    assert "Refused by a hook" in seen["ant"][-1].results[0]
    assert _names(repo) == {"free", "tidied"}
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines() if line]
    assert [each["event"] for each in events] == ["session_start", "turn_end"]
    await session.debugger.rewind("c1")
    assert _names(repo) == set()


async def test_an_export_carries_images_skills_and_the_work_of_sub_agents(
    start, open_agent, piton, model, repo, tmp_path, monkeypatch
):
    skill = {".piton/skills/tidy/SKILL.md": "---\ndescription: Tidies.\n---\nSweep the zebra."}
    elsewhere, file = tmp_path / "elsewhere", str(tmp_path / "export.json")
    for folder in (repo, elsewhere):
        write_files(folder, skill)
    Image.new("RGB", (4, 4), "red").save(tmp_path / "red.png")
    main = [call("skill", name="tidy"), call("task", prompt="ant"), say("Done."), say("Again.")]
    seen = cast(model, main=main, ant=[_write("made", "café"), say("Ant reports.")])
    session = await start(mode="yolo")
    await session.run("Go.", images=[tmp_path / "red.png"])
    before = model.last
    assert piton("sessions", "export", session.id, file).returncode == 0

    monkeypatch.setenv("PITON_HOME", str(tmp_path / "other"))
    monkeypatch.chdir(elsewhere)
    assert piton("sessions", "import", file).returncode == 0
    copy = await (await open_agent()).resume(session.id)
    assert (await copy.run("More.")).response == "Again."
    assert (len(before.images), seen["main"][-1].images) == (1, before.images)
    assert model.last.results == before.results
    assert ("zebra" in model.last.text, await copy.context.active_skills()) == (True, ["tidy"])
    assert (elsewhere / "made").read_text() == "café"


async def test_undo_after_failing_checks_takes_back_every_round(start, model, repo):
    model.will(say("Hi."), _write("a"), say("Done."), _write("b"), say("Now."), say("I cannot."))
    session = await start(mode="yolo", verify=[{"command": "touch by_check; false"}])
    await session.run("Hello.")
    assert (await session.run("Go.")).error.kind == "checks"
    await session.debugger.apply(await session.debugger.plan_undo())
    assert _names(repo) == set()
    await session.debugger.apply(await session.debugger.plan_redo())
    assert _names(repo) == {"a", "b", "by_check"}
    await session.debugger.apply(await session.debugger.plan_undo())
    model.will(say("Fresh."))
    assert (await session.run("Other.")).status == "done"
    assert model.last.texts("user") == ["Hello.", "Other."]


@pytest.mark.parametrize("node", ["llm", "approve", "execute", "verify"])
async def test_a_fork_during_a_pause_goes_its_own_way(open_agent, model, repo, tmp_path, node):
    model.respond = lambda r: say("Done.") if r.results else bash("echo once >> log")
    agent = await open_agent(mode="yolo", verify=[{"command": "echo checked >> log"}])
    session = await agent.new_session()
    await session.debugger.set_breakpoints([node])
    assert (await session.run("Go.")).status == "paused"
    fork = await agent.resume(await session.timeline.fork(into=tmp_path / "try"))
    for each, folder in ((fork, tmp_path / "try"), (session, repo)):
        await each.debugger.set_breakpoints([])
        assert (await each.run()).response == "Done."
        assert (folder / "log").read_text() == "once\nchecked\n"


async def test_a_hook_passes_a_task_once_though_its_agent_waits(start, model, repo, tmp_path):
    cast(model, main=[call("task", prompt="ant"), say("Done.")], ant=[_write("a"), say("A")])
    hook = {"event": "before_tool", "tools": ["task"], "command": f"mkdir {tmp_path}/once"}
    session = await start(hooks=[hook])
    (question,) = (await session.run("Go.")).pending
    await session.approve(question.id)
    assert (await session.run()).changed_files == ("a",)


async def test_a_sub_agent_has_the_users_pins_and_is_named_when_it_pauses(start, model):
    cast(model, main=[call("task", prompt="ant"), say("Done.")], ant=[_write("a"), say("A")])
    session = await start(mode="yolo", breakpoints=["tool:write"])
    await session.context.pin("Tabs only.", "constraint")
    done = await session.run("Go.")
    assert f"agent {session.id}.1 paused before approve, at the breakpoint" in done.notices[-1]
    assert "Tabs only." in model.last.text


async def test_a_diff_does_not_show_a_secret_that_a_command_wrote(start, model):
    model.will(bash("echo KEY=$((6 * 7)) | tee .env > plain"), say("Done."))
    session = await start(mode="yolo")
    await session.run("Go.")
    diff = await session.timeline.diff()
    assert (".env changed" in diff, diff.count("KEY=42")) == (True, 1)


async def test_settings_that_name_nothing_are_pointed_out(start, model):
    model.will(say("Hi."))
    rules = {"allow": ["private_address(localhost)"], "deny": ["Bash(rm:*)"]}
    done = await (await start(breakpoints=["tool:bsh"], permissions=rules)).run("Go.")
    misspelt, colon = done.notices
    assert ("tool:bsh has no effect" in misspelt, "mean bash(rm *)?" in colon) == (True, True)


def test_a_lone_word_near_a_command_is_no_task(piton, model):
    assert "Did you mean `piton sessions`?" in piton("sesions").stderr
    assert piton("help").stdout == piton("--help").stdout
    assert piton("help", "diff").stdout == piton("diff", "--help").stdout
    model.will(say("Hi."))
    assert (piton("--", "sesions").stdout, len(model.requests)) == ("Hi.\n", 1)
