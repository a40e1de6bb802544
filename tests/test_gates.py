"""The scope lock, and the checks."""

import asyncio

import pytest

from piton.graph import Question
from piton.workspace.scope import is_within, may_overlap
from support.machine import write_files
from support.script import bash, call, say, together


def _write(path, content="x"):
    return call("write", path=path, content=content)


async def test_the_scope_holds_for_file_tools_is_reported_for_commands_and_is_resumed(
    open_agent, start, model, repo
):
    model.will(together(_write("src/a"), _write("b"), bash("touch src/c d")), say("Done."))
    session = await start(mode="yolo", scope=["src"], acceptance="It builds.")
    done = await session.run("Go.")
    _, refused, ran = model.last.results
    assert ("outside the scope (src)" in refused, "Outside the scope, it changed d." in ran) == (
        True,
        True,
    )
    assert done.notices == ("A command changed files outside the scope: d.",)
    assert "It builds." in model.requests[0].text
    await session.close()
    model.will(_write("b"), say("Done."))
    await (await (await open_agent()).resume()).run("Again.")
    assert not (repo / "b").exists()


async def test_the_model_may_narrow_the_scope_and_only_the_user_widen_it(start, model):
    proposals = (
        call("propose_scope", paths=paths) for paths in (["src/**"], ["src/a/*.py"], ["**"])
    )
    model.will(*proposals, say("Done."))
    session = await start(mode="yolo")
    (question,) = (await session.run("Go.")).pending
    assert (question.reason, session.settings.scope) == ("widens the scope", ["src/a/*.py"])
    await session.approve(question.id)
    await session.run()
    assert session.settings.scope == ["**"]


@pytest.mark.parametrize(
    "wider", ["src/../x", "src/{..,a}/x", "src2/*", "src/*", "*.py", "/src/a.py", "~"]
)
def test_what_may_be_wider_is_not_within(tmp_path, wider):
    assert not is_within([wider], ["src/*.py"], tmp_path)


async def test_passing_checks_run_unasked_at_once_and_cost_no_request(start, model, tmp_path):
    def meeting(own, other):
        waiting = f"until [ -e {tmp_path}/{other} ]; do sleep .01; done"
        return {"command": f"touch {tmp_path}/{own}; {waiting}"}

    checks = [meeting("x", "y"), meeting("y", "x"), {"command": "false", "paths": ["**/*.go"]}]
    model.will(say("Nothing."), _write("a.py"), say("Done."), say("More."))
    session = await start(mode="auto-edit", verify=checks)
    await session.run("Look.")
    assert not (tmp_path / "x").exists()
    done = await session.run("Go.")
    assert (done.status, done.response, (tmp_path / "x").exists()) == ("done", "Done.", True)
    await session.run("Thanks.")
    assert "sleep .01" not in model.last.text


async def test_a_failure_goes_back_as_a_digest_until_it_is_mended(start, model):
    check = {"name": "tests", "command": "seq -f 'case %g ok' 9000; cat a", "expect": "^right$"}
    model.will(_write("a", "wrong\n"), say("Done."), _write("a", "right\n"), say("Mended."))
    done = await (await start(mode="yolo", verify=[check])).run("Go.")
    assert (done.status, done.response) == ("done", "Mended.")
    note = model.last.messages[-3]["content"]
    assert ("wrong" in note, "should match ^right$" in note, len(note) < 3000) == (True, True, True)


def test_checks_that_still_fail_exit_1(piton, model, repo):
    model.will(*(turn for n in range(4) for turn in (_write(f"a{n}"), say("Done."))))
    ran = piton("--json", "-y", "--verify", "echo >> ../runs; false", "Go.")
    assert (ran.returncode, ran.json["error"]["kind"]) == (1, "checks")
    assert (repo.parent / "runs").read_text() == "\n" * 4


async def test_the_model_can_end_the_rounds_by_explaining(start, model):
    model.will(_write("a"), say("Done."), say("It failed before I came."), say("Hello."))
    session = await start(mode="yolo", verify=[{"command": "false"}])
    done = await session.run("Go.")
    assert (done.status, done.response) == ("error", "It failed before I came.")
    assert (await session.run("Hi.")).status == "done"


async def test_the_user_can_skip_them(start, model, repo):
    model.will(_write("a"), say("Done."))
    session = await start(mode="yolo", verify=[{"command": "touch begun; sleep 60"}])
    running = asyncio.create_task(session.run("Go."))
    while not (repo / "begun").exists():
        await asyncio.sleep(0.02)
    await session.skip_checks()
    await running
    assert (session.status, (await session.run()).response) == ("done", "Done.")


async def test_a_projects_checks_wait_for_trust(results_of, repo):
    write_files(repo, {".piton/config.toml": '[[verify]]\ncommand = "touch ran"'})
    await results_of(_write("a"))
    assert not (repo / "ran").exists()
    await results_of(_write("b"), trust_project=True)
    assert (repo / "ran").exists()


async def test_a_turn_that_was_cut_short_is_checked_by_the_next(start, model):
    model.will(_write("a"), bash("touch b"), say("Done."), say("Not mine."))
    twins = [{"command": "echo hi"}, {"command": "echo hi", "expect": "passed"}]
    session = await start(mode="auto-edit", verify=twins)
    await session.run("Go.")
    assert (await session.run("Leave that, and finish.")).error.kind == "checks"


def test_the_flag_adds_to_the_checks_of_the_settings(piton, model, home, tmp_path):
    write_files(home, {"config.toml": '[[verify]]\ncommand = "touch ../kept"'})
    model.will(_write("a"), say("Done."))
    piton("-p", "-y", "--verify", "touch ../added", "Go.")
    assert (tmp_path / "kept").exists() and (tmp_path / "added").exists()


async def test_after_always_the_other_question_is_still_asked(start, model):
    model.will(together(_write("a"), bash("touch b")), say("Done."))
    session = await start()
    async for event in session.stream("Go."):
        if isinstance(event, Question):
            await session.approve(event.id, always=event.rules)
    assert event.changed_files == ("a", "b")


def test_scopes_that_are_spelled_apart_may_overlap():
    assert may_overlap(["/project/src"], ["src"]) and not may_overlap(["docs"], ["src"])


@pytest.mark.parametrize("nodes_after", [0, 1, 3], ids=["before", "begun", "ran"])
async def test_a_message_can_be_added_around_the_checks(start, model, nodes_after):
    model.will(_write("a"), say("Done."), say("Noted."))
    session = await start(mode="yolo", verify=[{"command": "true"}], breakpoints=["verify"])
    await session.run("Go.")
    await session.debugger.set_breakpoints([])
    for _ in range(nodes_after):
        await session.run(stride="node")
    await session.debugger.amend(message="One more thing.")
    assert (await session.run()).response == "Noted."
    assert [m["content"] for m in model.last.messages[-2:]] == ["Done.", "One more thing."]


async def test_rewording_the_answer_before_the_checks_asks_the_model_nothing(start, model):
    model.will(_write("a"), say("Done."))
    session = await start(mode="yolo", verify=[{"command": "true"}], breakpoints=["verify"])
    await session.run("Go.")
    await session.debugger.set_breakpoints([])
    answer = (await session.timeline.entries_in_view())[-1]
    await session.debugger.amend(texts={answer.id: "Finished."})
    assert ((await session.run()).response, len(model.requests)) == ("Finished.", 2)


async def test_failing_checks_stay_due(start, model, repo):
    excuse = say("Done."), say("Not mine.")
    model.will(_write("a.py"), *excuse, say("Hello."), _write("b.md"), *excuse, say("So."))
    session = await start(mode="yolo", verify=[{"command": "test -e mended", "paths": ["*.py"]}])
    await session.run("Go.")
    assert "failed when last run" in (await session.run("Hi.")).notices[0]
    assert (await session.run("Write the notes.")).error.kind == "checks"
    await session.run("Why?")
    (repo / "mended").touch()
    assert (await session.run()).status == "done"
    assert (await session.timeline.at()).summary == "the checks passed"


def test_a_resume_without_trust_does_not_pass_a_projects_checks(piton, model, repo):
    write_files(repo, {".piton/config.toml": '[[verify]]\ncommand = "test -e mended"'})
    model.will(_write("a"), say("Done."), say("Not mine."))
    assert piton("-y", "--trust-project", "Go.").returncode == 1
    (repo / "mended").touch()
    assert [piton("-c").returncode, piton("-c", "--trust-project").returncode] == [1, 0]


async def test_a_cancelled_check_runs_again_and_is_no_failure(start, model, repo):
    model.will(_write("a"), say("Done."))
    check = {"command": "test -e begun || { touch begun; sleep 60; }"}
    session = await start(mode="yolo", verify=[check], verify_rounds=0)
    running = asyncio.create_task(session.run("Go."))
    while not (repo / "begun").exists():
        await asyncio.sleep(0.02)
    session.cancel()
    await running
    assert ((await session.run()).status, len(model.requests)) == ("done", 2)
