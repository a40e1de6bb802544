"""The installed command, on a real terminal."""

import os
import signal
import subprocess
import sys
import time

import pytest

from piton.app.all_clear import AllClear
from piton.app.options import Options
from support.machine import PITON, wait_until, write_files
from support.script import bash, call, say


def test_a_task_an_approval_a_rewind_and_a_resize(terminal, model, repo):
    model.will(call("write", path="a", content="中文 text\n"), say("Written."))
    screen = terminal(full_screen=True, columns=120)
    screen.type("Write 中文 to a.")  # before it has started
    screen.sees("Allow write?")
    assert model.last.messages[1]["content"] == "Write 中文 to a."
    time.sleep(0.6)
    screen.press("Down", "Enter")
    screen.sees("1 file changed")
    screen.resize(80, 24)
    wait_until(lambda: "Timeline" not in screen.text())
    screen.sees("Written.")
    screen.type("/undo")
    screen.sees("Go ahead?")
    screen.press("Enter")
    screen.sees("1 file changed. Rewinding")
    assert not (repo / "a").exists()
    screen.press("C-d")
    screen.sees("exit code 0")
    assert "piton --resume" in screen.text()


def test_a_window_that_is_closed_during_a_run_leaves_no_process(model, repo, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    window, terminal = os.openpty()

    def respond(request):
        if len(model.requests) == 1:
            os.close(window)
        return bash(f"sleep 0.1; echo {len(model.requests)}")

    model.respond = respond
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen([PITON, "-y", "Go."], start_new_session=True, **streams)
    os.close(terminal)
    try:
        wait_until(lambda: len(model.requests) > 40)  # the hang-up can come late, or never
        process.send_signal(signal.SIGHUP)
        process.wait(20)
    finally:
        process.kill()
        process.wait()


def test_a_session_that_cannot_open_leaves_the_screen_and_says_why(terminal):
    screen = terminal("--resume", "nothing", full_screen=True)
    screen.sees("exit code 2")
    assert "No session matches" in screen.text()


@pytest.mark.parametrize("arguments", [["--theme", "mono"], ["--plain"], ["--no-color"]])
def test_line_mode_is_used_where_colour_is_not_wanted(terminal, arguments):
    screen = terminal(*arguments, full_screen=True)
    screen.send("!echo $((6*7))")
    screen.sees("42")
    assert "[38;" not in screen.text(styled=True)


def test_the_first_paint_waits_for_no_part_of_the_engine():
    code = "import sys, piton.app.launch, piton.app.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"langgraph", "pydantic", "piton.core.messages"} & {*loaded}


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        (".mcp.json", '{"mcpServers": {"s": {"command": "true"}}}', "Trust these settings?"),
        (".piton/config.toml", 'mode = "yolo"', "Trust these settings?"),
        (".piton/config.toml", 'max_steps = "x"', "max_steps: Input should be"),
    ],
)
def test_the_checks_before_a_launch_are_skipped_until_a_file_changes(
    terminal, model, repo, name, content, told
):
    options = Options(headless=False, continues=False, plain=False)
    assert AllClear(options).theme() is None
    terminal(full_screen=True, columns=120).sees("Timeline")
    assert AllClear(options).theme() == "catppuccin"
    write_files(repo, {name: content})
    assert AllClear(options).theme() is None
    terminal(full_screen=True).sees(told)
