"""The installed command, in a real terminal."""

import re

import pytest

from support.machine import is_running, needs_jail, write_files
from support.script import Turn, bash, call, fail, say


def test_a_change_is_shown_as_a_diff_and_enter_means_no(terminal, model, repo):
    write_files(repo, {"a.py": "x = 1\n"})
    edit = call("edit", path="a.py", old_string="x = 1", new_string="x = 2")
    model.will(edit, edit, edit, say("Changed **x**."))
    screen = terminal("--no-tui")
    screen.send("Change x.")
    screen.ends_with("Allow? [y/N]")
    screen.sees("-x = 1\n+x = 2\n")
    screen.press("Enter")
    screen.sees("Allow?", times=2)
    screen.type("n use a constant")
    screen.sees("Allow?", times=3)
    assert (repo / "a.py").read_text() == "x = 1\n"
    screen.type("y")
    screen.sees("Changed x.")
    assert (repo / "a.py").read_text() == "x = 2\n"
    assert model.last.results[1].endswith("use a constant")
    screen.send("/quit")
    screen.sees("piton --resume")
    screen.sees("exit code 0")


def test_keys_typed_before_a_question_do_not_answer_it(terminal, model, repo):
    model.will(Turn("Wait for it.", call("write", path="a", content="x\n").calls, delay=0.3))
    screen = terminal("--no-tui", "Go.")
    screen.sees("Wait for it.")
    screen.type("y")
    screen.ends_with("Allow? [y/N]")
    screen.press("C-c")
    screen.sees("The question waits.")
    assert not (repo / "a").exists()


def test_text_and_output_show_while_they_stream_and_ctrl_c_keeps_the_session(terminal, model):
    model.will(say("# Title\n\nFirst part, " + "and more " * 200, delay=0.3))
    model.will(bash("echo $((6 * 7)); sleep 60"), say("Still here."))
    screen = terminal("--no-tui", "-y")
    screen.send("Talk.")
    screen.sees("First part")
    assert "# Title" not in screen.text()
    screen.press("C-c")
    screen.send("Run.")
    screen.sees("42")
    screen.press("C-c")
    screen.send("Are you there?")
    screen.sees("Still here.")
    assert "Talk." in model.last.text
    screen.ends_with("\n>")
    screen.press("C-d")
    screen.sees("exit code 0")


def test_slash_commands(terminal, model, home):
    model.will(say("One."), fail(401), say("Two."))
    screen = terminal("--plain")
    screen.send("/help")
    screen.sees("/exit, /quit")
    screen.send("/tols")
    screen.sees("Did you mean /tools?")
    screen.send("/usr/bin/env is missing")
    screen.sees("One.")
    screen.send("/clear")
    screen.send("/tools off bash")
    screen.send("Fresh.")
    screen.sees("answered 401")
    screen.send("/retry")
    screen.sees("Two.")
    assert "bash" not in model.last.tools
    assert [message["content"] for message in model.last.messages[1:]] == ["Fresh."]
    screen.send("/log")
    screen.sees(str(next(home.glob("sessions/*/trace.jsonl"))))
    assert not re.search(r"\x1b\[[39][0-8]", screen.text(styled=True))  # no colour


def test_outside_text_is_never_markup_or_terminal_codes(terminal, model):
    hostile = "[red]List<T>[/red] \x1b[2J:smile:"
    model.will(bash(f"touch '{hostile}'"), say(hostile))
    screen = terminal("--no-tui", "Go.")
    screen.ends_with("Allow? [y/N]")
    screen.type("n")
    screen.sees(r"[red]List<T>[/red] \x1b[2J:smile:", times=3)


def test_reopening_asks_the_same_question(piton, terminal, model, repo):
    model.will(call("write", path="a", content="x\n"), say("Written."))
    assert piton("-p", "Write it.").returncode == 3
    screen = terminal("--no-tui", "-c")
    screen.sees("+x\n")
    screen.ends_with("Allow? [y/N]")
    screen.type("y")
    screen.sees("Written.")
    assert (repo / "a").exists()


def test_one_shot_streams_when_a_person_is_watching(terminal, model):
    model.will(call("write", path="a", content="new line\n"), say("All **done**."))
    screen = terminal("-p", "-y", "Go.")
    screen.sees("exit code 0")
    assert "+new line" in screen.text()
    assert screen.text().count("done") == 1


def test_long_code_can_be_copied_as_it_was_written(terminal, model):
    command = "curl " + " ".join(f"--option-{number}" for number in range(20))
    model.will(say(f"Run:\n\n```sh\n{command}\n```\n\n- Or:\n  ```\n  {command} end\n  ```\n"))
    screen = terminal("--no-tui", "How?", columns=80)
    screen.sees(f"\n{command}\n")
    screen.sees(" end")


def test_editing_a_call_and_always_allowing_one(terminal, model, repo):
    model.will(bash("touch a"), bash("mkdir -p b"), bash("mkdir -p c"), bash("rm a"), say("Done."))
    screen = terminal("--no-tui", "Go.")
    screen.ends_with("Allow? [y/N]")
    screen.type("e")
    screen.ends_with("command: touch a")
    screen.type("2")
    screen.sees("Allow?", times=2)
    screen.type("a")
    screen.ends_with("Always allow: bash(mkdir *)")
    screen.press("Enter")
    screen.sees("! CAREFUL: bash: deletes or discards work")
    screen.sees("Allow?", times=3)
    screen.type("n")
    screen.send("/permissions")
    screen.sees("1  allow  bash(mkdir *)  session")
    screen.send("/permissions revoke 1")
    screen.sees("There are no rules.")
    assert sorted(path.name for path in repo.glob("[a-z]*")) == ["a2", "b", "c"]


def test_modes_folders_and_the_start_up_line(terminal, model, repo, tmp_path):
    needs_jail()
    write_files(tmp_path, {"lib/x": ""})
    model.will(call("propose_plan", plan="1. Do **it**"), say("Unlocked."))
    screen = terminal("--no-tui", "--plan")
    screen.sees("unasked ones in a read-only bubblewrap jail")
    screen.send("Plan.")
    screen.sees("Do it")
    screen.ends_with("Allow? [y/N]")
    screen.type("y")
    screen.send("/mode")
    screen.sees("* default")
    screen.send("/auto")
    screen.sees("commands run in a bubblewrap jail")
    screen.send("/add-dir ../lib")
    screen.sees(str(tmp_path / "lib"))


@pytest.mark.parametrize("answer", ["", "n"])
def test_jobs_are_listed_and_asked_about_at_exit(terminal, model, repo, answer):
    serve = "echo $$ > pid; echo ready $((1 + 1)); until [ -e end ]; do sleep .1; done"
    model.will(bash(serve, background=True), say("Started."))
    screen = terminal("--no-tui", "-y", "Go.")
    screen.send("/bg")
    screen.sees("-1  running")
    screen.send("/bg 1")
    screen.sees("ready 2")
    screen.send("/exit")
    screen.ends_with("Stop 1 background job? [Y/n]")
    screen.type(answer)
    screen.sees("exit code 0")
    assert is_running(int((repo / "pid").read_text())) == (answer == "n")
    (repo / "end").touch()


def test_a_projects_settings_are_shown_before_they_are_trusted(terminal, repo):
    write_files(repo, {".piton/config.toml": 'mode = "yolo"'})
    for answer, mode in (("", "default"), ("y", "yolo")):
        screen = terminal("--no-tui")
        screen.ends_with('mode = "yolo"\nTrust these settings? [y/N]')
        screen.type(answer)
        screen.sees(f"mode {mode}")
