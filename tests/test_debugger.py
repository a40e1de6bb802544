"""Pausing, looking inside and amending."""

import re
import subprocess

import pytest

from piton.graph import ToolOutput, UsageError
from support.machine import CHECKOUT, PITON, write_files
from support.script import Turn, bash, call, say, together


def test_step_runs_exactly_one_node_and_a_pause_lasts(database, piton, model, repo):
    model.will(call("write", path="a", content="A"), say("Done."))
    paused = piton("--json", "-y", "--step", "Go.")
    session = paused.json["session"]
    assert (paused.returncode, paused.json["status"], model.requests) == (3, "paused", [])
    seen = []
    for _ in range(6):
        seen.append(
            (
                piton("inspect", session, "--json").json["next"],
                len(model.requests),
                (repo / "a").exists(),
            )
        )
        stepped = piton("step", session, "--json")
    assert seen == [
        ("llm", 0, False),
        ("approve", 1, False),
        ("execute", 1, False),
        ("plan", 1, True),
        ("llm", 1, True),
        ("verify", 2, True),
    ]
    assert (stepped.returncode, stepped.json["response"]) == (0, "Done.")
    assert [
        list(row.values()) for row in piton("history", session, "--path", "a", "--json").json
    ] == [["c5", 1, "plan", "finished 1 call", ["a"]]]


@pytest.mark.parametrize(
    ("spec", "stops"),
    [
        ("llm", [(0, "llm"), (1, "llm"), (2, "llm"), (3, "llm")]),
        ("tool:bash", [(2, "approve")]),
        ("path:src/**", [(1, "approve"), (2, "plan")]),
        ("step:3", [(2, "llm")]),
        ("cost:0.02", [(3, "approve")]),
        ("error", [(3, "plan")]),
    ],
)
async def test_every_kind_of_breakpoint(start, model, spec, stops):
    model.will(
        call("write", path="src/a", content=""),
        bash("touch src/b"),
        call("read", path="no"),
        say("Done."),
    )
    providers = {
        "openai": {
            "type": "openai",
            "models": {"scripted": {"price": {"input": 0, "output": 1000}}},
        }
    }
    session = await start(mode="yolo", breakpoints=[spec], providers=providers)
    done, seen = await session.run("Go."), []
    while done.status == "paused":
        point = await session.timeline.at()
        seen.append((point.state.step, point.next))
        done = await session.run()
    assert (seen, done.response, done.usage.cost) == (stops, "Done.", pytest.approx(0.028))


@pytest.mark.parametrize(
    ("spec", "told"),
    [
        ("tools:bash", "not a breakpoint"),
        ("lmm", "Give a node (plan, llm, "),
        ("cost:1", "needs the price"),
    ],
)
def test_a_breakpoint_that_could_never_be_hit_is_refused(piton, spec, told):
    ran = piton("--break", spec, "Go.")
    assert (ran.returncode, told in ran.stderr) == (2, True)


async def test_a_pause_lets_the_running_command_finish(start, model, repo):
    model.will(bash("echo begun; sleep .3; touch made"), say("Done."))
    session = await start(mode="yolo")
    async for event in session.stream("Go."):
        if isinstance(event, ToolOutput):
            session.pause()
    assert (event.status, event.changed_files, len(model.requests)) == ("paused", ("made",), 1)


async def test_the_prompt_at_each_checkpoint_is_the_one_that_was_sent(start, model, repo):
    write_files(repo, {f"{n}.txt": f"line of file {n} and some words\n" * 60 for n in range(12)})
    steps = [Turn(thought="Next.", calls=call("read", path=f"{n}.txt").calls) for n in range(12)]
    model.respond = lambda request: (
        (steps.pop(0) if steps else say("Done.")) if request.tools else say("NOTES")
    )
    session = await start(context_window=8000, masking=False)
    await session.run("Read.")
    sent = [{"messages": r.messages, "tools": r.body["tools"]} for r in model.requests if r.tools]
    assert len(sent) < len(model.requests)  # so there was a compaction
    for point in await session.timeline.points():
        if point.next in ("llm", "approve", "execute", None):
            request = sent[point.state.step - (point.next != "llm")]
            assert await session.timeline.prompt(point.name) == request
    inspected = await session.timeline.inspect("c3")
    assert (inspected["added"][0]["thought"], inspected["calls"][0]["arguments"]) == (
        "Next.",
        {"path": "0.txt"},
    )
    assert inspected["changed"].keys() >= {"head", "calls", "step"}
    assert inspected["usage"]["input_tokens"] == model.requests[0].size // 4


def test_amending_a_call_keeps_the_others_and_their_answers(piton, model, repo):
    model.will(together(bash("touch a"), bash("touch wrong")), say("Done."))
    parked = piton("--json", "Go.").json
    session, (first, second) = parked["session"], (question["id"] for question in parked["pending"])
    piton("approve", first)
    before = piton("history", session, "--json").json
    for invalid in (
        ["--arguments", "{}"],
        ["--call", second, "--arguments", '{"command": null}'],
        ["--call", "x-1", "--arguments", "{}"],
        ["--message", "Between a call and its result."],
        ["--reword", " "],
        ["--reword", "x", "--entry", "99"],
        ["--result", "There is none yet."],
        ["--model", "nonsense"],
    ):
        assert piton("amend", session, *invalid).returncode == 2, invalid
    assert (
        piton(
            "amend", session, "--call", second, "--arguments", '{"command": "touch b"}'
        ).returncode
        == 0
    )
    assert piton("history", session, "--json").json[:-1] == before
    (question,) = piton("pending", "--json").json
    assert piton("approve", question["id"], "--json").json["changed_files"] == ["a", "b"]
    assert "wrong" not in model.last.text


async def test_amending_results_messages_and_the_model(start, model, repo):
    model.will(bash("echo made | tee a"), call("ls"), say("One."), say("Two."))
    session = await start(mode="yolo", breakpoints=["step:3"])
    before = await session.run("Old words.")
    task, _, result, *_ = await session.timeline.entries_in_view()
    await session.debugger.amend(
        texts={task.id: "New words.", result.id: "Mended."},
        message="Also.",
        model="ollama:scripted",
    )
    await session.debugger.set_breakpoints([])
    after = await session.run()
    assert [m["content"] for m in model.last.messages[1:]] == [
        "New words.",
        "",
        "Mended.",
        "",
        ".git/\na",
        "Also.",
    ]
    assert ("options" in model.last.body, after.usage.output_tokens) == (
        True,
        before.usage.output_tokens + 7,
    )
    await session.debugger.amend(message="After the end.")
    assert (await session.run()).response == "Two."
    await session.debugger.revert(step=1)
    assert not (repo / "a").exists()
    with pytest.raises(UsageError, match="Nothing was changed"):
        await session.debugger.amend()


def test_amending_in_an_editor(piton, model, repo, monkeypatch):
    model.will(bash("touch wrong"), say("Done."))
    session = piton("--json", "-y", "--break", "tool:bash", "Wrong task.").json["session"]
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "sed -i.bak 's/1 said/7 said/'")
    assert "history would be invalid" in piton("amend", session).stderr
    monkeypatch.setenv("EDITOR", "sed -i.bak 's/[Ww]rong/right/'")
    assert piton("amend", session).returncode == 0
    assert piton("-c", "--json").json["changed_files"] == ["right"]
    assert model.last.messages[1]["content"] == "right task."


def test_the_debugger_on_a_terminal(piton, terminal, model, repo):
    model.will(call("write", path="a", content="one\n"), call("ls"), say("Done."))
    screen = terminal("debug", piton("--json", "-y", "--step", "Go.").json["session"])

    def command(line, seen):
        times = screen.text().count(seen) + 1
        screen.ends_with("(piton)")
        screen.type(line)
        screen.sees(seen, times)

    screen.sees("=> llm")
    command("s", "=> approve")
    command("""amend --arguments '{"content": "two"}'""", "Amended")
    command("n", "=> llm")
    command("d", "+two")
    command("p", "--- tool\nCreated a")
    command("back", "=> plan")
    command("back", "Go ahead?")
    screen.type("y")
    screen.sees("=> approve", times=3)
    assert not (repo / "a").exists()
    command("b tool:ls", "Breakpoints: tool:ls")
    command("c", "at the breakpoint tool:ls")
    command("state", "waiting")
    command("fork", "Forked")
    command("q", "exit code 0")
    assert (repo / "a").read_text() == "two"


def test_the_debugger_can_be_scripted(piton, model):
    model.will(say("Done."))
    session = piton("--json", "--step", "Go.").json["session"]
    ran = piton("debug", session, input="nonsense\nrewind c99\nstep\nstep\nhistory\n")
    assert ran.returncode == 0
    assert [
        text
        for text in ("no command /nonsense", "no checkpoint c99", "=> END")
        if text not in ran.stdout
    ] == []


def test_a_key_pauses_a_live_run_and_undo_and_redo_go_by_turn(terminal, model, repo):
    model.will(
        bash("echo 1 > a; echo be$()gun; until [ -e ../go ]; do sleep .05; done"), say("One.")
    )
    model.will(call("write", path="b", content=""), say("Two."))
    screen = terminal("--no-tui", "-y", "First.")
    screen.sees("begun")
    screen.press("C-\\")
    (repo.parent / "go").touch()
    screen.sees("Paused before plan")
    screen.send("/continue")
    screen.send("Second.")
    screen.sees("Two.")
    for number, (line, left) in enumerate(
        [("/undo", "a"), ("/undo", ""), ("/redo", "a"), ("/redo", "ab")], 1
    ):
        screen.send(line)
        screen.sees("Go ahead?", times=number)
        screen.press("Enter")
        screen.sees("undoes this", times=number)
        assert "".join(sorted(path.name for path in repo.glob("[ab]"))) == left
    screen.send("/redo")
    screen.sees("nothing to redo")


def test_the_graph_is_drawn(piton):
    assert "llm     -> plan | approve | compact | verify" in piton("graph").stdout
    assert "execute -.-> approve" in piton("graph", "--mermaid").stdout


def test_the_demo_runs_through_and_leaves_nothing(piton, model, home, repo):
    ran = piton("demo")
    story = [
        "recording",
        "? edit",
        "breakpoint",
        "tax is wrong",
        "Step 3",
        "Rewound",
        "check.py: ok",
    ]
    assert re.search(".*".join(map(re.escape, story)), ran.stdout, re.DOTALL), (
        ran.stdout + ran.stderr
    )
    assert (ran.returncode, model.connections, list(home.iterdir()), len(list(repo.iterdir()))) == (
        0,
        0,
        [],
        1,
    )


@pytest.mark.timeout(300)
def test_the_walkthrough_in_the_docs(piton, model, repo, monkeypatch):
    write_files(repo, {"tax": "rate = 20\n", "check.sh": "grep -qx 'rate = 20' tax && echo ok\n"})

    def respond(request):
        step = len(request.results) + 1
        if step == 31 and "percentage" not in request.text:
            return call("edit", path="tax", old_string="20", new_string="2")
        return say("Done.") if step == 61 else call("write", path=f"part{step}", content="x")

    model.respond = respond
    monkeypatch.setenv("ID", piton("--json", "-y", "Go.").json["session"])
    page = (CHECKOUT / "docs/walkthrough.md").read_text()
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(examples) == 8
    for command, expected in examples:
        ran = subprocess.run(
            command.replace("piton", PITON),
            shell=True,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        assert ran.returncode == 0, ran.stderr
        assert [line for line in expected.splitlines() if line not in ran.stdout] == []
    assert len(list(repo.glob("part*"))) == 60


def test_rewording_a_message_that_is_still_waiting(piton, model):
    model.will(say("One."), say("Two."))
    session = piton("--json", "First.").json["session"]
    piton("-c", "--break", "plan", "Second.")
    piton("amend", session, "--reword", "Better.")
    piton("-c", "--break", "none")
    assert [m["content"] for m in model.last.messages[1:]] == ["First.", "One.", "Better."]
