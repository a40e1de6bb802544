"""Commands and background jobs, with no jail."""

import asyncio
import re
import subprocess
import sys

import pytest

from piton.graph import ToolOutput
from piton.workspace import shell
from support.machine import PITON, git, is_running, needs, wait_until, write_files
from support.script import bash, call, say, together


def pids(repo):
    return [int(pid) for pid in (repo / "pids").read_text().split()]


def job_in(text):
    return re.search(r"job (\w+-\d+)", text)[1]


async def test_output_is_clean_text_with_the_exit_status(results_of):
    noisy = r"printf '\033[31mred\033[0m\n10%%\r50%%\r100%%\r\n\033]0;title\007a\0b\377\n'"
    noisy += "; echo oops >&2; exit 3"
    assert await results_of(bash(noisy), bash("true"), bash("kill -SEGV $$"), bash("if")) == [
        "red\n100%\nab\ufffd\noops\n[exit 3]",
        "[exit 0]",
        "[killed by signal 11 (Segmentation fault)]",
        "bash: -c: line 2: syntax error: unexpected end of file\n[exit 2]",
    ]


async def test_the_directory_carries_over_and_never_changes_in_silence(results_of, repo):
    steps = [
        "mkdir sub; cd sub; false",
        "exec 8>log; pwd",
        "cd ..",
        "cd sub; rm -r ../sub",
        "touch lost",
        "pwd",
    ]
    results = await results_of(*map(bash, steps))
    assert results[:3] == [
        "[exit 1; commands now start in sub]",
        f"{repo}/sub\n[exit 0; commands now start in sub]",
        "[exit 0; commands now start in .]",
    ]
    assert results[-1] == f"{repo}\n[exit 0]"


async def test_a_command_does_not_run_if_its_directory_is_gone(results_of, repo):
    def after_it_is_removed(request):
        (repo / "sub").rmdir()
        return bash("touch made")

    results = await results_of(bash("mkdir sub; cd sub"), after_it_is_removed)
    assert "nothing ran" in results[1]
    assert not (repo / "made").exists()


async def test_a_question_names_the_directory_and_clear_forgets_it(start, model, repo):
    (repo / "sub").mkdir()
    model.will(bash("cd sub"), bash("rm -r build"), bash("pwd"), say("Done."))
    session = await start()
    assert (await session.run("Go.")).pending[0].reason.endswith("(in sub)")
    await session.clear()
    await session.run("Again.")
    assert model.last.results == [f"{repo}\n[exit 0]"]


def test_commands_follow_a_session_to_its_new_folder(piton, model, repo, tmp_path):
    write_files(tmp_path, {"repo/sub/x": "", "moved/sub/x": ""})
    model.will(bash("cd sub"), say("One."), bash("touch made"), say("Two."))
    session = piton("--json", "-y", "Go.").json["session"]
    piton("--resume", session, "--cwd", "../moved", "More.")
    assert [path.parts[-3] for path in tmp_path.glob("*/sub/made")] == ["moved"]


@pytest.mark.parametrize("prefix", ["", "setsid "])
async def test_a_process_left_behind_is_named_and_can_be_stopped(results_of, repo, prefix):
    if prefix:
        needs("setsid")

    def stop(request):
        assert is_running(*pids(repo))
        return call("job_stop", id=job_in(request.results[0]))

    started, stopped = await results_of(
        bash(f"{prefix}sleep 600 & echo $! > pids; sleep .2; echo ok"), stop
    )
    assert re.fullmatch(r"ok\n\[exit 0; still running, as job \S+: sleep 600\]", started)
    assert stopped == "[stopped]"
    assert not is_running(*pids(repo))


async def test_the_time_limit_ends_the_whole_group_with_term_then_kill(results_of, repo):
    polite = "(trap 'echo cleaned up; exit' TERM; sleep 600 & wait) & echo $! >> pids"
    stubborn = "(trap '' TERM; exec sleep 600) & echo $! >> pids"
    escaped = f"{needs('setsid')} sleep 600 & echo $! >> pids"
    (result,) = await results_of(
        bash(f"echo so far; {polite}; {stubborn}; {escaped}; wait", timeout=1)
    )
    assert result.startswith("so far\ncleaned up\n[stopped at its time limit")
    assert len(pids(repo)) == 3
    assert not any(map(is_running, pids(repo)))


def test_no_pager_editor_or_prompt_can_stall_a_turn(terminal, model, repo, monkeypatch):
    for name in ("PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"):
        monkeypatch.setenv(name, "sleep 600;")
    git(repo, "commit", "--allow-empty", "-qm", "line\n" * 500)
    commit = "git -c user.name=a -c user.email=a@b.c commit --allow-empty"
    model.will(
        together(*map(bash, ["git -p log", commit, "read x < /dev/tty", "cat", "$EDITOR x"])),
        say("Through."),
    )
    terminal("--no-tui", "-y", "Go.").sees("Through.")
    log, aborted, tty, *_ = model.last.results
    assert log.count("line") == 500
    assert "empty commit message" in aborted
    assert "/dev/tty" in tty


async def test_output_streams_before_the_command_ends(start, model, repo):
    model.will(bash("echo early; until [ -e go ]; do sleep .05; done; echo late"), say("Done."))
    shown = []
    async for event in (await start(mode="yolo")).stream("Go."):
        if isinstance(event, ToolOutput):
            shown.append(event.text)
            (repo / "go").touch()
    assert shown == ["early\n", "late\n"]


async def test_long_output_is_clipped_and_the_rest_can_be_searched(results_of):
    def search(request):
        return call("grep", pattern="^54321$", path=re.search(r"/\S+\.log", request.results[0])[0])

    clipped, _, found = await results_of(bash("seq 100000; touch a"), bash("true"), search)
    assert len(clipped) < 9000
    assert clipped.startswith("1\n2\n")
    assert "100000\n[A digest" in clipped
    assert found.endswith("54321\t54321")


@pytest.mark.parametrize(
    ("printer", "limit", "told"),
    [
        ("yes", 100, "stopped after 128,000,000 bytes"),
        ("while sleep .1; do echo y; done", 2, "time limit"),
    ],
)
def test_the_limits_hold_after_piton_is_killed(piton, model, repo, home, printer, limit, told):
    model.will(bash(f"echo $$ > new; mv new pids; sleep 1; {printer}", timeout=limit), say("Done."))
    with subprocess.Popen([PITON, "-y", "-p", "Go."], stdin=subprocess.DEVNULL) as process:
        wait_until((repo / "pids").exists)
        process.kill()
    wait_until(lambda: not is_running(*pids(repo)))
    (log,) = home.glob("sessions/*/jobs/*.log")
    assert 0 < log.stat().st_size < 128_100_000
    assert piton("-c").returncode == 0
    assert told in model.last.results[0]
    log.unlink(missing_ok=True)


async def test_no_providers_key_is_in_a_commands_environment(results_of, model, home, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY", "TEAM_GATEWAY"):
        monkeypatch.setenv(name, "hidden-value")
    monkeypatch.setenv("PROJECT_SETTING", "passed-on")
    (home / ".env").write_text("ANOTHER=hidden-value")
    providers = {"team": {"type": "openai", "api_key_env": "TEAM_GATEWAY"}}
    (result,) = await results_of(
        bash("env | grep -e hidden-value -e passed-on"), providers=providers
    )
    assert result == "PROJECT_SETTING=passed-on\n[exit 0]"


async def test_a_dev_server(results_of, model, repo):
    write_files(repo, {"index.html": "hello"})

    def wait(request):
        return call("job_output", id=job_in(request.results[0]), wait_for="serving http")

    def fetch(request):
        url = f"http://127.0.0.1:{re.search(r'port ([0-9]+)', request.results[1])[1]}"
        return bash(
            f"{sys.executable} -c \"import urllib.request as u; print(u.urlopen('{url}').read())\""
        )

    def wait_in_vain(request):
        return call("job_output", id=job_in(request.results[0]), wait_for="Serving", timeout=0.2)

    serve = bash(f"sleep .3; {sys.executable} -m http.server 0 -b 127.0.0.1", background=True)
    _, ready, page, later, unknown = await results_of(
        serve, wait, fetch, wait_in_vain, call("job_stop", id="x")
    )
    assert ready.endswith("[running]")
    assert page == "b'hello'\n[exit 0]"
    assert re.fullmatch(r".*GET / .*\n\[running; 'Serving' has not appeared\]", later)
    assert "There is no job x" in unknown
    assert ["job_output" in request.tools for request in model.requests[:2]] == [False, True]


async def test_the_model_hears_once_that_a_job_has_ended(results_of, model):
    def let_it_end(request):
        return together(
            bash("touch go"), call("job_output", id=job_in(request.results[0]), timeout=30)
        )

    await results_of(
        bash("until [ -e go ]; do sleep .05; done; exit 7", background=True), let_it_end, call("ls")
    )
    assert [request.text.count("has ended (exit 7)") for request in model.requests] == [0, 0, 1, 1]


async def test_cancel_spares_a_job_and_closing_a_finished_session_stops_it(start, model, repo):
    model.will(
        bash("echo $$ > pids; exec sleep 600", background=True),
        bash("echo begun; sleep 600"),
        say("Done."),
    )
    session = await start(mode="yolo")
    async for event in session.stream("Go."):
        if isinstance(event, ToolOutput):
            session.cancel()
    await session.run()
    assert is_running(*pids(repo))
    await session.close()
    assert not is_running(*pids(repo))


def test_a_job_outlives_a_parked_run_and_is_found_again(piton, model, repo):
    serve = bash("echo $$ > pids; echo up; exec sleep 600", background=True)
    model.will(
        serve, bash("touch x"), lambda r: call("job_output", id=job_in(r.results[0])), say("Done.")
    )
    parked = piton(
        "--json",
        "--allow",
        "bash(echo *)",
        "--allow",
        "bash(exec *)",
        "--allow",
        "write(pids)",
        "Go.",
    )
    assert "Left running" in parked.json["notices"][0]
    assert "Stopped with the turn" in piton("-c", "-y").stderr
    assert model.last.results[2] == "up\n[running]"
    assert not is_running(*pids(repo))


async def test_a_jobs_log_is_capped_and_keeps_the_newest(start, model, monkeypatch):
    monkeypatch.setattr(shell, "LARGEST_BACKGROUND_LOG", 200_000)
    model.will(bash("seq 500000", background=True))
    model.will(lambda r: call("job_output", id=job_in(r.results[0]), timeout=30), say("Done."))
    session = await start(mode="yolo")
    await asyncio.wait_for(session.run("Go."), 60)
    assert "499999\n500000\n" in model.last.results[1]
    assert session.jobs.all()[0].log.stat().st_size <= 200_100
