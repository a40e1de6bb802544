"""The installed command, as a script uses it."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from support.machine import PITON, is_running, wait_until, write_files
from support.script import Turn, bash, call, fail, say


def test_only_the_answer_goes_to_stdout(piton, model):
    model.will(Turn("Let me look.", call("ls").calls), say("It is **empty**."))
    ran = piton("-p", "What is here?")
    assert (ran.returncode, ran.stdout) == (0, "It is **empty**.\n")
    assert "ls ." in ran.stderr


def test_json_has_the_documented_shape(piton, model, repo):
    write_files(repo, {"src/x.py": "a = 1\n"})
    model.will(call("edit", path="x.py", old_string="1", new_string="2"), say("Done."))
    parked = piton("--json", "--cwd", "src", "Change it.")
    session = parked.json["session"]
    assert parked.returncode == 3
    assert parked.json == {
        "session": session,
        "status": "needs_approval",
        "response": "",
        "error": None,
        "steps": 1,
        "pending": [
            {
                "id": f"{session}-1",
                "tool": "edit",
                "arguments": {"path": "x.py", "old_string": "1", "new_string": "2"},
                "reason": "writes a file",
                "preview": "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a = 1\n+a = 2\n",
            }
        ],
        "changed_files": [],
        "notices": [],
        "usage": {
            "input_tokens": model.last.size // 4,
            "cached_tokens": 3,
            "output_tokens": 7,
            "cost": None,
        },
    }
    finished = piton("-c", "--json", "--yes")
    assert (finished.returncode, finished.json["changed_files"]) == (0, ["src/x.py"])


def test_events_are_json_lines_with_the_outcome_last(piton, model):
    model.will(bash("echo hi"), say("Done."))
    *events, outcome = map(json.loads, piton("--events", "-y", "Go.").stdout.splitlines())
    kinds = {event["type"] for event in events}
    assert kinds == {
        "node_started",
        "planned",
        "model_ended",
        "tool_started",
        "tool_output",
        "tool_ended",
        "text",
    }
    assert (outcome["status"], outcome["response"]) == ("done", "Done.")


def test_on_ask_deny_lets_the_model_go_on(piton, model, repo):
    model.will(call("write", path="a", content=""), say("I could not."))
    assert piton("-p", "--on-ask", "deny", "Go.").returncode == 0
    assert "Nobody is there" in model.last.results[0]
    assert not (repo / "a").exists()


def test_stdin_is_the_task_or_is_attached(piton, model):
    model.will(*[say("Ok.")] * 4)
    piton(input="\ufeffFrom a pipe.\r\n")
    piton("Explain.", input="error: 42\n")
    piton("Alone.", "--no-stdin", input="ignored")
    piton("-c", input="More.")
    assert [request.messages[-1]["content"] for request in model.requests] == [
        "From a pipe.",
        "Explain.\n\n<stdin>\nerror: 42\n</stdin>",
        "Alone.",
        "More.",
    ]


def test_a_slow_stdin_is_announced(repo, model):
    model.will(say("Ok."))
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [PITON, "Go."], stdin=pipe, stdout=pipe, stderr=pipe, text=True
    ) as process:
        assert "--no-stdin" in process.stderr.readline()
        assert process.communicate("late")[0] == "Ok.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p"], "The task is empty"),
        (["-p", "  "], "The task is empty"),
        (["--cwd", "missing", "Go."], "missing is not a folder"),
        (["--modle", "x", "Go."], "No such option"),
        (["--max-steps", "0", "Go."], "--max-steps"),
        (["--context-window", "10", "Go."], "context_window"),
        (["--mode", "wild", "Go."], "--mode"),
        (["-y", "--mode", "default", "Go."], "Give only one"),
        (["-c"], "No session to continue"),
        (["--resume", "zzz"], "No session matches 'zzz'"),
        (["--debug-llm-file", "no/folder", "Go."], "Cannot write"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(piton, home, arguments, message):
    ran = piton(*arguments)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert message in ran.stderr
    assert not list(home.glob("sessions/*"))


@pytest.mark.parametrize("arguments", [["--nonsense"], ["-p"], ["--model", "what", "Go."]])
def test_json_is_printed_on_wrong_usage_too(piton, arguments):
    ran = piton("--json", *arguments)
    assert (ran.returncode, ran.json["status"], ran.json["error"]["kind"]) == (2, "error", "usage")


def test_no_model_configured(piton, model, monkeypatch):
    monkeypatch.delenv("PITON_MODEL")
    ran = piton("-p", "Go.")
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "--model" in ran.stderr
    monkeypatch.setenv("OPENAI_MODEL", "scripted")
    model.will(say("Hi."))
    assert piton("-p", "Go.").stdout == "Hi.\n"


def test_a_401_and_a_server_that_is_down_can_be_resumed(piton, model):
    model.will(fail(401, "Bad key"), say("At last."))
    refused = piton("-p", "Go.")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "401: Bad key" in refused.stderr.splitlines()[-1]
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        down = os.environ | {"OPENAI_BASE_URL": f"http://127.0.0.1:{ours.getsockname()[1]}"}
        unreachable = piton("-c", "--json", env=down)
    assert (unreachable.returncode, unreachable.json["error"]["kind"]) == (1, "network")
    assert piton("-c", "-p").stdout == "At last.\n"


def test_a_sessions_settings_come_back_unless_a_flag_overrides_them(piton, model, repo, tmp_path):
    write_files(repo, {"sub/x": ""})
    model.will(bash("pwd"), bash("touch made"), bash("touch other"))
    first = piton(
        "--json", "-y", "--max-steps", "1", "--cwd", "sub", "--model", "ollama:scripted", "Go."
    )
    assert (first.returncode, first.json["status"]) == (4, "limit")
    assert piton("--resume", first.json["session"][:4], cwd=tmp_path).returncode == 4
    assert (repo / "sub/made").exists()
    assert "options" in model.last.body
    assert piton("-c", "--mode", "default", "--model", "openai:scripted").returncode == 3
    assert "options" not in model.last.body


def test_sessions_are_listed_newest_first(piton, model, repo, tmp_path):
    assert piton("sessions", "--json").json == []
    model.will(say("1"), say("2"), fail(401), say("4"))
    piton("First task\nwith more")
    piton("Elsewhere", "--cwd", str(tmp_path))
    piton("Third")
    listed = piton("sessions", "--json").json
    assert [(s["name"], s["status"], s["workspace"]) for s in listed] == [
        ("Third", "error", str(repo)),
        ("First task", "done", str(repo)),
    ]
    assert set(listed[0]) == {"id", "name", "status", "workspace", "updated"}
    assert len(piton("sessions", "--all", "--json").json) == 3
    assert piton("--resume").stdout == piton("sessions").stdout != ""
    assert piton("--resume", "first TASK", "More.", "--json").json["session"] == listed[1]["id"]


def test_continuing_a_finished_turn_asks_the_model_nothing(piton, model):
    model.will(say("Done."))
    piton("Go.")
    again = piton("-c", "-p")
    assert (again.returncode, again.stdout, len(model.requests)) == (0, "Done.\n", 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_command_and_exits_130(piton, model, repo, number):
    model.will(bash("echo $$ > pid.new; mv pid.new pid; sleep 60"), say("Carried on."))
    command = [PITON, "--json", "-y", "Go."]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        wait_until((repo / "pid").exists)
        process.send_signal(number)
        assert json.load(process.stdout)["status"] == "cancelled"
    assert process.returncode == 130
    assert not is_running(int((repo / "pid").read_text()))
    assert piton("-c").stdout == "Carried on.\n"


def test_diagnostics_go_to_stderr_or_a_file(piton, model, repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hidden")
    model.will(Turn(thought="I should look.", calls=call("ls").calls), *[say("Done.")] * 3)
    traced = piton("--show-trace", "Go.")
    assert traced.stdout == "Done.\n"
    assert "[status] approve\n" in traced.stderr
    assert "[reasoning] 1. I should look. -> ls .\n" in traced.stderr

    debugged = piton("--debug-llm", "--json", "Go.")
    assert debugged.json["status"] == "done"
    assert '[llm] {"request": {"model": "scripted"' in debugged.stderr
    assert "sk-hidden" not in debugged.stderr

    assert "[llm]" not in piton("--debug-llm-file", "llm.jsonl", "Go.").stderr
    request, *responses = map(json.loads, (repo / "llm.jsonl").read_text().splitlines())
    assert request["request"]["messages"] == model.last.messages
    assert "Done." in str(responses)


@pytest.mark.parametrize("flag", ["--help", "-h", "--version", "-v"])
def test_help_and_version_import_no_engine(flag):
    command = [sys.executable, "-X", "importtime", PITON, flag]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "piton" in ran.stdout
    assert "piton.core" in ran.stderr
    assert not [name for name in ("langgraph", "langchain", "pydantic") if name in ran.stderr]
