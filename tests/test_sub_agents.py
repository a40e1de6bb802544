"""Sub-agents: as durable as the main loop, and never with more rights."""

import asyncio
import subprocess
import threading
import time

import pytest

from piton.graph import AgentProgress, Question
from piton.graph.crew.clock import Clock
from support.cast import cast
from support.machine import PITON, wait_until, write_files
from support.script import bash, call, fail, say, together


def _task(prompt, **more):
    return call("task", prompt=prompt, **more)


def _write(path, content="x"):
    return call("write", path=path, content=content)


async def test_workers_run_at_once_with_fresh_contexts_and_report_in_order(start, model):
    names, all_here = ["ant", "bee", "cat", "dog"], threading.Barrier(4, timeout=20)

    def meeting(name):
        return [lambda request: all_here.wait() is None or say(f"{name} reporting")]

    main = [together(*map(_task, names)), say("Done.")]
    seen = cast(model, main=main, **{name: meeting(name) for name in names})
    session = await start()
    events = [event async for event in session.stream("The secret plan.")]
    assert [result.split()[0] for result in seen["main"][-1].results] == names
    assert "secret plan" not in seen["bee"][0].text
    assert len({event.agent for event in events if isinstance(event, AgentProgress)}) == 4
    assert events[-1].usage.output_tokens == session.usage.output_tokens == 7 * 6


async def test_limits_of_number_and_depth(start, model):
    seen = cast(
        model,
        main=[together(_task("ant"), _task("cat")), say("Done.")],
        ant=[_task("bee"), say("Ant.")],
        bee=[_task("deeper"), say("Bee.")],
        cat=[say("Cat.")],
    )
    await (await start(max_agents=1)).run("Go.")
    assert "There is no tool task" in seen["bee"][-1].results[0]
    assert model.requests.index(seen["cat"][0]) in (1, len(model.requests) - 2)  # never between


@pytest.mark.parametrize(
    ("role", "options"),
    [("explore", {"mode": "yolo"}), ("general", {"mode": "plan"}), ("narrow", {"mode": "yolo"})],
)
async def test_no_more_rights_than_its_role_and_its_parent(start, model, repo, home, role, options):
    write_files(
        home, {"agents/narrow.md": "---\ntools: Read, task\nmodel: openai:small\n---\nBe brief."}
    )
    acts = together(_write("a"), bash("touch b"))
    seen = cast(
        model,
        main=[_task("ant", role=role), say("Done.")],
        ant=[acts, _task("bee", role="general"), say("Ant.")],
        bee=[acts, say("Bee.")],
    )
    assert (await (await start(**options)).run("Go.")).status == "done"
    assert [path.name for path in repo.iterdir()] == [".git"]
    assert seen["bee"][0].body["model"] == ("small" if role == "narrow" else "scripted")


async def test_a_question_is_answered_while_a_sibling_runs(start, model, repo):
    written = threading.Event()
    cast(
        model,
        main=[together(_task("ant"), _task("bee")), say("Done.")],
        ant=[_write("a"), lambda request: written.set() or say("Ant.")],
        bee=[lambda request: written.wait(20) and say("Bee.")],
    )
    session, asked = await start(), []
    async for event in session.stream("Go."):
        if isinstance(event, Question):
            asked.append(event.id)
            await session.approve(event.id)
    assert (asked, event.status, event.changed_files) == ([f"{session.id}.1-1"], "done", ("a",))


def test_two_parked_workers_are_answered_one_at_a_time_from_elsewhere(piton, model, repo, database):
    seen = cast(
        model,
        main=[together(_task("ant"), _task("bee")), say("Done.")],
        ant=[_write("a"), say("Ant.")],
        bee=[_write("b"), say("Bee.")],
    )
    parked = piton("--json", "Go.")
    first, second = (question["id"] for question in parked.json["pending"])
    assert (parked.returncode, len(piton("pending", "--json").json)) == (3, 2)
    assert len(piton("sessions", "--json").json) == 1

    halfway = piton("approve", second, "--json")
    assert [question["id"] for question in halfway.json["pending"]] == [first]
    assert (len(seen["bee"]), (repo / "b").exists(), (repo / "a").exists()) == (2, True, False)
    assert piton("approve", first, "--json").json["changed_files"] == ["a", "b"]

    assert piton("rewind", parked.json["session"], "--to", "c1").returncode == 0
    assert [path.name for path in repo.iterdir()] == [".git"]


def test_a_sub_agent_is_inspected_amended_and_stepped(piton, model, repo):
    cast(model, main=[_task("ant"), say("Done.")], ant=[_write("a"), say("Ant.")])
    paused = piton("--json", "-y", "--break", "tool:write", "Go.")
    agent = f"{paused.json['session']}.1"
    assert (paused.json["status"], piton("inspect", agent, "--json").json["next"]) == (
        "paused",
        "approve",
    )
    piton("amend", agent, "--arguments", '{"content": "mended"}')
    assert [piton("step", agent).returncode for _ in range(2)] == [3, 3]
    assert (repo / "a").read_text() == "mended"
    done = piton("-c", "--json").json
    assert (done["response"], done["changed_files"]) == ("Done.", ["a"])
    assert piton("sessions", "delete", done["session"]).returncode == 0
    assert piton("inspect", agent).returncode == 2


async def test_its_cost_counts_toward_the_limit(start, model):
    models = {"scripted": {"price": {"input": 0, "output": 10_000}}}
    providers = {"paid": {"type": "openai", "base_url": f"{model.url}/v1", "models": models}}
    cast(model, main=[_task("ant"), say("Done.")], ant=[call("ls"), say("Ant.")])
    session = await start(model="paid:scripted", providers=providers, max_cost=0.1)
    assert [(await session.run(message)).status for message in ("Go.", None)] == ["limit"] * 2
    assert len(model.requests) == 2
    await session.configure(max_cost=1)
    assert (await session.run()).usage.cost == pytest.approx(0.28)


async def test_a_cancel_stops_its_command_and_it_goes_on_from_its_own_step(start, model, repo):
    slow = bash("echo once >> ran; sleep 60")
    seen = cast(model, main=[_task("ant"), say("Done.")], ant=[slow, say("Ant.")])
    session = await start(mode="yolo")
    running = asyncio.create_task(session.run("Go."))
    while not (repo / "ran").exists():
        await asyncio.sleep(0.02)
    session.cancel()
    assert (await running).status == "cancelled"
    assert (await session.run()).response == "Done."
    assert ("stopped before" in seen["ant"][-1].results[0], (repo / "ran").read_text()) == (
        True,
        "once\n",
    )


async def test_a_retry_starts_from_the_starting_files_and_is_told_why(start, model, repo):
    seen = cast(
        model,
        main=[_task("ant"), say("Done.")],
        ant=[_write("bad"), fail(400, "Broke here"), call("ls"), _write("good"), say("Second.")],
    )
    assert (await (await start(mode="yolo")).run("Go.")).changed_files == ("good",)
    first, again = seen["ant"][0], seen["ant"][3]
    assert ("Broke here" in again.text, again.results) == (True, [".git/"])
    assert (first.body.get("temperature"), again.body["temperature"]) == (None, 1.0)
    assert seen["main"][-1].results[0].startswith("Second.")


async def test_of_three_failures_the_best_is_on_disk(start, model, repo):
    out_of_steps = [_write("one"), call("ls")]
    best = [together(_write("two"), _write("three")), fail(400)]
    timed_out = [bash("sleep 60")]
    seen = cast(model, main=[_task("ant"), say("Done.")], ant=[*out_of_steps, *best, *timed_out])
    done = await (await start(mode="yolo", max_steps=2, agent_timeout=3)).run("Go.")
    assert sorted(path.name for path in repo.iterdir()) == [".git", "three", "two"]
    assert done.changed_files == ("three", "two")
    report = seen["main"][-1].results[0]
    assert all(why in report for why in ("3 attempts failed", "limit of 2 steps", "took over 3 s"))


async def test_writers_at_the_same_time_keep_out_of_each_others_files(start, model, repo):
    tried = threading.Event()
    tasks = [_task("ant", scope=["src/**"]), _task("bee"), _task("cat", scope=["src/a"])]
    seen = cast(
        model,
        main=[together(*tasks), say("Done.")],
        ant=[
            together(_write("src/b"), _write("elsewhere")),
            lambda r: tried.wait(20) and say("Ant."),
        ],
        bee=[call("ls"), _write("src/c"), lambda request: tried.set() or say("Bee.")],
        cat=[_write("src/a"), say("Cat.")],
    )
    assert (await (await start(mode="yolo")).run("Go.")).changed_files == ("src/a", "src/b")
    assert "outside the scope (src/**)" in seen["ant"][-1].results[1]
    assert "is working on src/c" in seen["bee"][-1].results[1]
    assert model.requests.index(seen["cat"][0]) > model.requests.index(seen["ant"][-1])


async def test_a_new_message_keeps_finished_reports_and_frees_the_rest(start, model):
    main = [together(_task("ant"), _task("bee")), say("Done.")]
    seen = cast(model, main=main, ant=[_write("a")], bee=[say("The finding.")])
    session = await start(workflow="team")
    assert "for the sub-agent" in (await session.run("Go.")).pending[0].reason
    await session.run("Never mind.")
    stopped, finished = seen["main"][-1].results
    assert "stopped it part way" in stopped and "The finding." in finished
    assert sorted(task.status for task in await session.team.board.all()) == ["done", "pending"]
    assert sorted(agent.status for agent in await session.team.agents()) == ["cancelled", "done"]


def test_a_rewind_covers_a_command_that_a_kill_cut_short(piton, model, repo):
    cast(model, main=[_task("ant")], ant=[bash("touch made; sleep .5")])
    with subprocess.Popen([PITON, "-p", "-y", "--no-stdin", "Go."]) as run:
        wait_until((repo / "made").exists)
        run.kill()
    piton("rewind", piton("sessions", "--json").json[0]["id"], "--to", "c1")
    assert not (repo / "made").exists()


async def test_a_half_done_sub_agent_is_not_started_again_by_a_fork(open_agent, model, repo):
    ant = [bash("echo once >> log"), call("delete", path="log")]
    seen = cast(model, main=[_task("ant"), say("Done.")], ant=ant)
    agent = await open_agent(permissions={"allow": ["bash"]})
    session = await agent.new_session()
    await session.run("Go.")
    await session.debugger.record({"account": "keeps the question"}, "approve")
    assert await session.pending()
    await (await agent.resume(await session.timeline.fork())).run()
    assert "stopped it part way" in seen["main"][-1].results[0]
    assert (repo / "log").read_text() == "once\n"


async def test_an_attempt_that_made_a_commit_is_not_undone(start, model, repo):
    commit = "git add -A; git -c user.name=a -c user.email=a@b.invalid commit -qm one"
    cast(model, main=[_task("ant"), say("Done.")], ant=[bash(f"touch f; {commit}"), fail(400)])
    await (await start(mode="yolo")).run("Go.")
    assert (repo / "f").exists() and "1 attempt failed" in model.last.results[0]


async def test_waiting_for_a_sub_agent_is_off_the_clock():
    clock = Clock(0.1)
    with pytest.raises(TimeoutError):
        async with clock.running():
            with clock.stopped():
                await asyncio.sleep(0.2)
            has_outlived_it = True
            await asyncio.Event().wait()
    assert has_outlived_it


async def test_a_parent_stays_off_the_clock_while_its_sub_agent_tries_again(start, model):
    def slowly(turn):
        return lambda request: time.sleep(1.6) or turn

    seen = cast(
        model,
        main=[_task("ant"), say("Done.")],
        ant=[_task("bee"), say("Ant.")],
        bee=[fail(400), slowly(fail(400)), slowly(say("Bee."))],
    )
    await (await start(agent_timeout=3)).run("Go.")
    assert "took over 3 s" not in seen["ant"][-1].text
    assert seen["ant"][-1].results[0].startswith("Bee.")


async def test_a_role_file_cannot_widen_by_accident_or_replace_another(start, model, repo, home):
    write_files(home, {"agents/diff.md": "---\ntools: Read, Bash(git diff:*)\n---\nReview."})
    write_files(repo, {".piton/agents/explore.md": "Change things."})
    model.will(say("Done."))
    notices = " ".join((await (await start()).run("Go.")).notices)
    assert "only whole tools" in notices and "project's role explore" in notices
