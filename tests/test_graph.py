"""The loop itself, through the Python API."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from piton.graph import (
    Done,
    Effect,
    NodeStarted,
    Question,
    Text,
    Thought,
    ToolEnded,
    ToolError,
    ToolOutput,
    UsageError,
    tool,
)
from piton.graph.wiring import build_graph
from support.machine import CHECKOUT, is_running, write_files
from support.model_server import ModelServer
from support.script import ScriptedCall, Turn, bash, call, fail, say, together


def test_the_edges_are_those_of_the_design():
    edges = {(edge.source, edge.target) for edge in build_graph(None).get_graph().edges}
    assert edges == {
        ("__start__", "plan"),
        ("plan", "llm"),
        ("plan", "compact"),
        ("llm", "approve"),
        ("llm", "compact"),
        ("llm", "plan"),
        ("llm", "verify"),
        ("verify", "approve"),
        ("verify", "plan"),
        ("verify", "__end__"),
        ("execute", "verify"),
        ("approve", "execute"),
        ("execute", "approve"),
        ("execute", "plan"),
        ("compact", "plan"),
    }


async def test_a_turn_streams_typed_events_in_order(start, model):
    model.will(Turn(thought="Look first.", calls=call("ls").calls), say("Nothing here.", piece=4))
    events = [event async for event in (await start()).stream("What is here?")]

    nodes = [event.node for event in events if isinstance(event, NodeStarted)]
    assert nodes == ["plan", "llm", "approve", "execute", "plan", "llm", "verify"]
    assert [e.text for e in events if isinstance(e, Text)] == ["Noth", "ing ", "here", "."]
    assert [e.text for e in events if isinstance(e, Thought)] == ["Look first."]
    done = events[-1]
    assert (done.status, done.response, done.steps) == ("done", "Nothing here.", 2)
    assert done.usage.input_tokens == sum(request.size // 4 for request in model.requests)
    assert (done.usage.cached_tokens, done.usage.output_tokens) == (6, 14)


async def test_each_request_extends_the_last(start, model):
    model.will(call("ls"), bash("echo hi"), say("One."), say("Two."))
    session = await start(mode="yolo")
    await session.run("First.")
    await session.run("Second.")
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]


async def test_checkpoints_do_not_grow_with_the_history(start, model, repo, home):
    write_files(repo, {"a.txt": "some words here\n" * 200})
    model.will(*(call("read", path="a.txt", offset=n) for n in range(30)), say("Done."))
    await (await start()).run("Read it often.")
    with closing(sqlite3.connect(home / "piton.db")) as database:
        sizes = [size for (size,) in database.execute("SELECT length(checkpoint) FROM checkpoints")]
    assert len(sizes) > 120
    assert max(sizes) < 1500


async def test_answering_a_question_lets_the_same_stream_go_on(start, model, repo):
    model.will(together(call("write", path="a", content="A"), call("write", path="b", content="B")))
    model.will(say("Wrote one."))
    session = await start()
    async for event in session.stream("Write two."):
        if isinstance(event, Question):
            assert not (repo / "a").exists()
            is_wanted = event.arguments["path"] == "a"
            await (session.approve(event.id) if is_wanted else session.deny(event.id, "Not b."))
    assert (event.status, event.changed_files) == ("done", ("a",))
    assert (repo / "a").read_text() == "A"
    assert not (repo / "b").exists()
    assert model.last.results[1] == "The user denied this call.\nNot b."


async def test_an_unanswered_question_waits_for_another_agent(open_agent, start, model, repo):
    model.will(call("write", path="a", content="A\n"), say("Done."))
    first = await start()
    parked = await first.run("Write.")
    assert parked.status == "needs_approval"
    assert parked.pending[0].preview == "--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+A\n"
    await first.close()

    again = await (await open_agent()).resume(first.id)
    assert (await again.run()).pending == parked.pending
    await again.approve(parked.pending[0].id)
    with pytest.raises(UsageError, match="No question"):
        await again.approve(parked.pending[0].id)
    assert (await again.run()).status == "done"
    assert (repo / "a").read_text() == "A\n"


async def test_a_denial_holds_when_the_mode_is_widened(open_agent, start, model, repo):
    model.will(call("write", path="a", content="A"), say("Done."))
    session = await start()
    await session.deny((await session.run("Write.")).pending[0].id)
    await session.close()
    assert (await (await (await open_agent(mode="yolo")).resume()).run()).status == "done"
    assert not (repo / "a").exists()


async def test_an_approval_covers_only_the_diff_that_was_shown(start, model, repo):
    write_files(repo, {"a": "x = 1\n"})
    model.will(call("edit", path="a", old_string="1", new_string="2", replace_all=True))
    session = await start()
    (shown,) = (await session.run("Edit.")).pending
    write_files(repo, {"a": "x = 1\ny = 1\n"})
    await session.approve(shown.id)
    (asked_again,) = (await session.run()).pending
    assert asked_again.id != shown.id
    assert "+y = 2" in asked_again.preview
    assert (repo / "a").read_text() == "x = 1\ny = 1\n"


async def test_a_change_that_depends_on_a_command_is_asked_about_after_it(start, model, repo):
    edit = call("edit", path="made", old_string="one", new_string="two")
    model.will(together(bash("echo one > made"), edit), say("Done."))
    session, asked = await start(), []
    async for event in session.stream("Go."):
        if isinstance(event, Question):
            asked.append((event.tool, (repo / "made").exists()))
            await session.approve(event.id)
    assert asked == [("bash", False), ("edit", True)]
    assert (repo / "made").read_text() == "two\n"


async def test_a_new_message_closes_the_calls_that_were_waiting(start, model, repo):
    model.will(call("write", path="a", content="A"), say("Fine."))
    session = await start()
    await session.run("Write.")
    assert (await session.run("Never mind.")).response == "Fine."
    assert model.last.results == ["Not run: the user sent a new message first."]
    assert not (repo / "a").exists()
    assert await session.pending() == []


@pytest.mark.parametrize("next_message", [None, "Try something else."])
async def test_cancel_stops_the_command_and_keeps_the_session(start, model, repo, next_message):
    slow = bash("echo $$ > pid; echo run >> ran; echo begun; sleep 60")
    model.will(together(bash("echo first"), slow, bash("echo third")), say("Carried on."))
    session = await start(mode="yolo")
    async for event in session.stream("Go."):
        if isinstance(event, ToolOutput) and "begun" in event.text:
            session.cancel()
    assert event.status == "cancelled"
    assert not is_running(int((repo / "pid").read_text()))

    assert (await session.run(next_message)).response == "Carried on."
    first, second, third = model.last.results
    assert first == "first\n[exit 0]"
    assert second.startswith("begun\n[stopped before it finished")
    assert third.startswith("Not run" if next_message else "third")
    assert (repo / "ran").read_text() == "run\n"


async def test_a_cancelled_reply_is_not_kept(start, model):
    model.will(say("A long and slow answer.", piece=2, delay=0.2), say("Short."))
    session = await start()
    async for event in session.stream("One."):
        if isinstance(event, Text):
            session.cancel()
    assert event.status == "cancelled"
    await session.run("Two.")
    assert model.last.messages[1:] == [{"role": "user", "content": "One.\n\nTwo."}]


async def test_leaving_a_stream_early_does_not_spoil_the_next(start, model):
    model.will(say("Slow answer.", piece=1, delay=0.2), say("Next."))
    session = await start()
    abandoned = session.stream("One.")
    while not isinstance(await anext(abandoned), Text):
        pass
    events = [event async for event in session.stream("Two.")]
    assert "".join(event.text for event in events if isinstance(event, Text)) == "Next."
    await abandoned.aclose()


async def test_the_step_limit_can_be_resumed(start, model):
    model.will(*[call("ls")] * 3, say("Done."))
    session = await start(max_steps=2)
    stopped = await session.run("Go.")
    assert (stopped.status, stopped.steps, len(model.requests)) == ("limit", 2, 2)
    finished = await session.run()
    assert (finished.status, finished.steps) == ("done", 4)


async def test_an_error_leaves_a_turn_that_can_be_carried_on(start, model):
    model.will(call("ls"), fail(401), say("Done."))
    session = await start()
    assert (await session.run("Go.")).error.kind == "auth"
    assert (await session.run()).response == "Done."
    assert model.requests[-1].messages == model.requests[-2].messages


async def test_a_message_that_was_never_taken_in_is_not_lost(start, model, monkeypatch):
    session = await start(model="ollama:scripted")
    model.listed_by_ollama = False
    assert (await session.run("First.")).status == "error"
    model.listed_by_ollama = True
    model.will(say("Both."))
    await session.run("Second.")
    assert model.last.messages[-1]["content"] == "First.\n\nSecond."


async def test_clear_empties_the_context_and_keeps_the_log(start, model, home):
    model.will(call("write", path="a", content="forget me"), say("Fresh."))
    session = await start()
    await session.run("Old task.")
    await session.clear()
    assert await session.messages() == []
    await session.run("New task.")
    assert model.last.messages[1:] == [{"role": "user", "content": "New task."}]
    with closing(sqlite3.connect(home / "piton.db")) as database:
        stored = database.execute("SELECT value FROM store WHERE prefix LIKE 'log.%'").fetchall()
    assert "forget me" in str(stored)


@pytest.mark.parametrize(
    ("sent", "told"),
    [
        (ScriptedCall("open_file", {}), "There is no tool open_file. Your tools: bash, delete,"),
        (ScriptedCall("functions.read!", {}), "There is no tool functions_read_."),
        (ScriptedCall("read", {"file": "a"}), "Call it as read(path, offset?, limit?)."),
        (ScriptedCall("read", {"path": [7]}), "path: Input should be a valid string"),
        (ScriptedCall("read", '{"path": "a",'), "not valid JSON"),
        (ScriptedCall("read", '["a"]'), "must be a JSON object"),
        (ScriptedCall("read", r'{"path": "\ud83d"}'), "not valid JSON"),
        (ScriptedCall("read", "[" * 5000), "not valid JSON"),
        (ScriptedCall("read", {"path": "a\0"}), "NUL"),
        (ScriptedCall("read", {"path": "x" * 5000}), "File name too long"),
        (ScriptedCall("todo", {"items": [{"text": "a"}]}), "items.0.status: Field required"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(results_of, sent, told):
    (result,) = await results_of(Turn(calls=(sent,)))
    assert told in result


async def test_a_users_own_tools(start, model):
    def stock(item: str, json: bool = False, limit: int | None = None) -> dict:
        """How many we have."""
        return {"item": item, "count": 3, "limit": limit}

    @tool(effect=Effect.READ)
    async def price(item: str) -> float:
        raise ToolError(f"No price for {item}. Ask for one that is in stock.")

    @tool(effect=Effect.READ)
    def broken() -> str:
        return str(1 / 0)

    model.will(
        together(call("stock", item="rope", json=None), call("price", item="x"), call("broken"))
    )
    model.will(say("Done."))
    session = await start(tools=[stock, price, broken])
    (question,) = (await session.run("Go.")).pending
    assert question.tool == "stock"
    await session.approve(question.id)
    await session.run()

    assert model.last.results == [
        '{"item":"rope","count":3,"limit":null}',
        "No price for x. Ask for one that is in stock.",
        "The tool failed with ZeroDivisionError: division by zero",
    ]
    assert model.last.body["tools"][-3]["function"] == {
        "name": "stock",
        "description": "How many we have.",
        "parameters": {
            "type": "object",
            "properties": {
                "item": {"type": "string"},
                "json": {"type": "boolean"},
                "limit": {"type": "integer"},
            },
            "required": ["item"],
        },
    }


async def test_reads_of_one_reply_run_at_once(results_of):
    barrier = asyncio.Barrier(3)

    @tool(effect=Effect.READ)
    async def meet(name: str) -> str:
        await asyncio.wait_for(barrier.wait(), 10)
        return name

    calls = together(*(call("meet", name=name) for name in "abc"))
    assert await results_of(calls, tools=[meet]) == ["a", "b", "c"]


async def test_a_huge_result_is_clipped_and_can_be_read(results_of):
    def dump() -> str:
        return "".join(f"row {number}\n" for number in range(100_000))

    def read_the_rest(request):
        return call(
            "grep", pattern="^row 54321$", path=re.search(r"/\S+\.txt", request.results[0])[0]
        )

    clipped, found = await results_of(call("dump"), read_the_rest, tools=[dump])
    assert len(clipped) < 17_000
    assert clipped.startswith("row 0\n")
    assert "row 99999\n[A digest" in clipped
    assert found.endswith("54322\trow 54321")


async def test_tools_can_be_turned_off_and_on(open_agent, start, model, repo):
    model.will(bash("touch made"), say("No shell."), say("Again."), say("No tools."))
    session = await start(mode="yolo")
    await session.disable_tools("bash", "write")
    await session.run("Go.")
    assert "bash" not in model.last.tools
    assert "turned bash off" in model.last.results[0]
    assert not (repo / "made").exists()
    await session.close()

    session = await (await open_agent()).resume()
    await session.enable_tools("bash")
    await session.run("Again.")
    assert {"bash", "write"} & set(model.last.tools) == {"bash"}
    await session.disable_tools(*session.tools)
    assert (await session.run("Last.")).status == "done"
    with pytest.raises(UsageError, match="no tool 'bsh'"):
        await session.disable_tools("bsh")


async def test_the_trace_has_every_call_and_refusal(start, model):
    refused = call("write", path="../outside", content="")
    model.will(
        fail(503), together(call("ls"), call("read", path="no"), refused, bash("touch x")), say(".")
    )
    session = await start()
    async for event in session.stream("Go."):
        if isinstance(event, Question):
            await session.deny(event.id)
    lines = [json.loads(line) for line in session.trace_path.read_text().splitlines()]
    assert [(line["type"], line.get("tool"), line.get("failure")) for line in lines] == [
        ("model_call", None, "overload"),
        ("model_call", None, None),
        ("tool_call", "ls", None),
        ("tool_call", "read", "failed"),
        ("refusal", "write", "refused"),
        ("refusal", "bash", "denied"),
        ("model_call", None, None),
        ("done", None, None),
    ]
    assert all(line["seconds"] >= 0 for line in lines[:-1])


async def test_todos_reach_the_screen(start, model):
    items = [{"text": "Find it", "status": "done"}, {"text": "Fix it", "status": "in_progress"}]
    model.will(call("todo", items=items), say("Done."))
    events = [event async for event in (await start()).stream("Go.")]
    assert [event.todos for event in events if isinstance(event, ToolEnded)] == [items]
    assert isinstance(events[-1], Done)


async def test_a_session_has_one_writer(open_agent, start, model):
    model.will(say("Hi."))
    session = await start()
    await session.run("Hello.")
    with pytest.raises(UsageError, match="in use"):
        await (await open_agent()).resume(session.id)


async def test_stored_files_are_private_and_hold_no_key(results_of, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-storage")
    (environment,) = await results_of(bash("env"))
    assert "PATH=" in environment
    for path in home.rglob("*"):
        assert path.stat().st_mode & 0o077 == 0, path
        assert path.is_dir() or b"sk-not-for-storage" not in path.read_bytes()


def test_langsmith_variables_send_nothing(piton, model, monkeypatch):
    model.will(call("ls"), say("Done."))
    with ModelServer() as langsmith:
        monkeypatch.setenv("LANGSMITH_TRACING", "true")
        monkeypatch.setenv("LANGSMITH_API_KEY", "key")
        monkeypatch.setenv("LANGSMITH_ENDPOINT", langsmith.url)
        assert piton("-p", "Go.").returncode == 0
    assert langsmith.connections == 0
    assert model.connections > 0


def test_the_example_in_the_docs_runs(repo, model, monkeypatch):
    page = (CHECKOUT / "docs" / "python-api.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    model.will(together(call("ticket", number=7), bash("touch ran")), say("Ticket 7 is fixed."))
    ran = subprocess.run(
        [sys.executable, "-c", example], capture_output=True, text=True, env=os.environ
    )
    assert (ran.stdout, ran.stderr) == ("Ticket 7 is fixed.", "")
    assert model.last.results[0].startswith("Ticket 7:")
    assert "denied" in model.last.results[1]
    assert not (repo / "ran").exists()
