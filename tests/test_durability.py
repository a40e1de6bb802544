"""Kills, and answers from other processes. All of it on both databases."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from piton.storage.database import OnThreadSaver
from support.chaos import chaos
from support.machine import PITON, is_running, wait_until, write_files
from support.script import bash, call, say, together

pytestmark = pytest.mark.usefixtures("database")


def launched(*arguments):
    return subprocess.Popen([PITON, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds commands through /proc")
@pytest.mark.timeout(300)
def test_fifty_random_kills(home, tmp_path, database):
    counts = chaos(tmp_path, kills=50, seed=1, database_url=database)
    assert counts["kills"] >= 50
    assert min(counts["effects"], counts["summaries"]) > 0


@pytest.mark.parametrize("command_dies_too", [False, True])
def test_a_kill_during_the_second_of_three_calls(piton, model, repo, command_dies_too):
    slow = "echo 2 >> ran; echo so far; echo $$ $PPID > new; mv new pids; "
    slow += "until [ -e go ]; do sleep .05; done"
    model.will(
        together(bash("echo 1 >> ran; echo one"), bash(f"{slow}; exit 5"), bash("echo 3 >> ran")),
        say("Done."),
    )
    with launched("-y", "Go.") as process:
        wait_until((repo / "pids").exists)
        wait_until(lambda: piton("sessions", "--json").json[0]["status"] == "running")
        process.kill()
    if command_dies_too:
        for pid in reversed((repo / "pids").read_text().split()):  # both were started by this test
            os.kill(int(pid), signal.SIGKILL)
    assert piton("sessions", "--json").json[0]["status"] == "interrupted"

    with launched("-c", "--events") as process:
        wait_until(lambda: b"tool_started" in process.stdout.readline())
        (repo / "go").touch()
        assert json.loads(process.stdout.readlines()[-1])["status"] == "done"
    first, second, third = model.last.results
    assert (first, third, (repo / "ran").read_text()) == ("one\n[exit 0]", "[exit 0]", "1\n2\n3\n")
    if command_dies_too:
        assert second.startswith("so far\n[outcome unknown")
        assert "pids, ran]" in second
    else:
        assert second == "so far\n[exit 5]"


def test_a_closed_terminal_stops_the_command_and_reopens_paused(terminal, piton, model, repo):
    model.will(bash("echo $$ > new; mv new pid; sleep 600"), say("Carried on."))
    screen = terminal("--no-tui", "-y", "Go.")
    wait_until((repo / "pid").exists)
    screen.close()
    wait_until(lambda: piton("sessions", "--json").json[0]["status"] == "cancelled")
    assert not is_running(int((repo / "pid").read_text()))
    screen = terminal("--no-tui", "-c")
    screen.sees("The last turn was cancelled")
    screen.send("/continue")
    screen.sees("Carried on.")


def test_a_parked_run_is_answered_from_anywhere(piton, model, repo, tmp_path):
    model.will(together(bash("touch a"), bash("touch b"), bash("touch c")), say("Done."))
    parked = piton("-p", "Go.")
    assert (parked.returncode, parked.stdout) == (3, "")
    assert "touch b" in parked.stderr
    waiting = piton("pending", "--json", cwd=tmp_path).json
    assert waiting == piton("-c", "--json").json["pending"]
    first, second, third = (question["id"] for question in waiting)
    assert f"{first}  bash: runs `touch a`" in piton("pending").stdout

    partly = piton("deny", second, "--reason", "Not b.", "--json", cwd=tmp_path)
    assert (partly.returncode, [q["id"] for q in partly.json["pending"]]) == (3, [first, third])
    for wrong in (
        [second],
        [first, second],
        ["nosuch-1"],
        [first, "nosuch-1"],
        [first, "--arguments", '{"x": 1}'],
    ):
        assert piton("approve", *wrong).returncode == 2
    assert piton("approve", third, "--arguments", '{"command": "touch d"}').returncode == 3
    assert not list(repo.glob("[a-d]"))

    finished = piton("approve", first, "--json", cwd=tmp_path)
    assert (finished.returncode, finished.json["changed_files"]) == (0, ["a", "d"])
    assert model.last.results[1].endswith("Not b.")
    assert (piton("approve", first).returncode, piton("pending", "--json").json) == (2, [])


def test_what_is_approved_is_checked_again(piton, model, repo, home):
    model.will(bash("touch a"), say("Done."))
    (question,) = piton("--json", "Go.").json["pending"]
    (home / "config.toml").write_text('[permissions]\ndeny = ["bash(touch *)"]')
    assert piton("approve", question["id"]).returncode == 0
    assert "denies it" in model.last.results[0]
    assert not (repo / "a").exists()


@pytest.mark.parametrize(("questions", "codes"), [([0, 0], [[0, 2]]), ([0, 1], [[0, 0], [0, 3]])])
def test_two_answers_at_once_run_it_once(piton, model, repo, questions, codes):
    model.will(together(*(bash(f"echo {n} | tee -a ran") for n in set(questions))), say("Done."))
    ids = [question["id"] for question in piton("--json", "Go.").json["pending"]]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda n: piton("approve", ids[n]), questions))
    assert sorted(answer.returncode for answer in answers) in codes
    assert (repo / "ran").read_text().split() == [str(n) for n in set(questions)]


def test_a_live_session_picks_up_an_answer_and_quitting_keeps_the_question(
    terminal, piton, model, repo
):
    model.will(bash("touch a"), bash("touch b"))
    screen = terminal("--no-tui", "Go.")
    screen.ends_with("Allow? [y/N]")
    assert piton("approve", piton("pending", "--json").json[0]["id"]).returncode == 0
    screen.sees("Answered elsewhere.")
    screen.sees("touch b")
    screen.ends_with("Allow? [y/N]")
    screen.press("C-d")
    screen.sees("exit code 0")
    assert (repo / "a").exists()
    assert [question["preview"] for question in piton("pending", "--json").json] == ["touch b"]


def test_a_second_writer_is_refused_and_readers_are_not(piton, model, repo):
    model.will(bash("touch begun; until [ -e go ]; do sleep .05; done"), say("Done."))
    with launched("-y", "Go.") as process:
        wait_until((repo / "begun").exists)
        session = piton("sessions", "--json").json[0]["id"]
        for writer in (
            ["-c"],
            ["sessions", "delete", session],
            ["sessions", "rename", session, "x"],
        ):
            refused = piton(*writer)
            assert (refused.returncode, "in use" in refused.stderr) == (2, True)
        for reader in (["sessions", "show"], ["history"], ["inspect"]):
            assert piton(*reader, session, "--json").json
        assert piton("sessions", "export", session, "-").json["log"]
        (repo / "go").touch()
        assert process.stdout.read() == b"Done.\n"


@pytest.mark.timeout(300)
def test_twenty_sessions_at_once_on_a_new_store(piton, model, repo):
    write_files(repo, {"a": "x"})

    def respond(request):
        task, step = request.messages[1]["content"], len(request.results)
        return (
            say("Done.")
            if step == 8
            else bash(f"echo {step} >> {task}")
            if step % 2
            else call("read", path="a")
        )

    model.respond = respond
    with ThreadPoolExecutor(20) as pool:
        runs = list(pool.map(lambda n: piton("--json", "-y", f"task{n}"), range(20)))
    assert [(run.json["status"], run.json["notices"]) for run in runs] == [("done", [])] * 20
    assert {path.read_text() for path in repo.glob("task*")} == {"1\n3\n5\n7\n"}
    assert len(piton("sessions", "--json").json) == 20


def test_edits_made_after_a_kill_are_not_taken_for_the_commands(piton, model, repo, home):
    model.will(bash("touch begun; until [ -e ../go ]; do sleep .05; done"), say("Done."))
    with launched("-y", "Go.") as process:
        wait_until((repo / "begun").exists)
        process.kill()
    (repo.parent / "go").touch()
    wait_until(lambda: next(home.glob("sessions/*/jobs/*.status")).stat().st_size)
    assert piton("sessions", "prune").returncode == 0
    write_files(repo, {"mine": ""})
    assert piton("-c", "--json").json["changed_files"] == ["begun"]


def test_a_nul_in_a_call_goes_back_to_the_model(piton, model):
    model.will(call("write", path="a\0", content="a\0b"), say("Done."))
    assert piton("Go.").returncode == 0
    assert "NUL" in model.last.results[0]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_random_kills_of_a_team(tmp_path, home):
    counts = chaos(tmp_path, kills=30, seed=2, as_a_team=True)
    assert counts["effects"] >= 18  # of 36 calls in a run; a killed command may have had none


async def test_a_cancel_keeps_a_checkpoint_that_waits_for_the_database(start, model, monkeypatch):
    put = OnThreadSaver.aput

    async def cancelled_while_queued(saver, config, checkpoint, *rest):
        if checkpoint["channel_values"].get("answered") and len(model.requests) == 1:
            monkeypatch.setattr(OnThreadSaver, "aput", put)
            busy.append(asyncio.create_task(saver.database.run(time.sleep, 0.2)))
            await asyncio.sleep(0)
            session.cancel()
        return await put(saver, config, checkpoint, *rest)

    monkeypatch.setattr(OnThreadSaver, "aput", cancelled_while_queued)
    model.will(say("Once."), say("Twice."))
    session, busy = await start(), []
    assert (await session.run("Go.")).status == "cancelled"
    assert (await session.run()).response == "Once."
