"""The installed command, in a real terminal."""

import re

from support.machine import write_files
from support.script import Turn, bash, call, fail, say


def test_a_change_is_shown_as_a_diff_and_enter_means_no(terminal, model, repo):
    write_files(repo, {"a.py": "x = 1\n"})
    edit = call("edit", path="a.py", old_string="x = 1", new_string="x = 2")
    model.will(edit, edit, edit, say("Changed **x**."))
    screen = terminal("--no-tui")
    screen.send("Change x.")
    screen.ends_with("-x = 1\n+x = 2\nAllow? [y/N]")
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
    screen.sees("Cancelled.")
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
    screen.ends_with("+x\nAllow? [y/N]")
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
