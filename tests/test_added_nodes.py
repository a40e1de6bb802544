"""Nodes that say where they go. The manual's recipe shows that their files are found."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from piton.core.errors import UsageError
from piton.graph import NodeStarted
from piton.graph.drawing import as_text
from piton.graph.served import _Run
from piton.graph.wiring import build_graph
from piton.nodes.added import added_nodes, node
from support.script import bash, say

_CHECKS = [{"command": "true"}]


@pytest.fixture
def add():
    def add(source, target, name=None, work=dict):
        async def run(state, runtime):
            return work()

        run.__name__ = name or f"{source}_to_{target}"
        added_nodes().append(node(between=(source, target))(run))

    yield add
    added_nodes.cache_clear()


@pytest.fixture
def on_every_edge(add):
    for line in as_text().splitlines()[1:-1]:
        source, targets = line.split("->")
        for target in targets.split("|"):
            add(source.strip(), target.strip())


def _appends_once(request):
    return say("Done.") if request.results else bash("echo once >> log")


async def _approving(session, message=None):
    """The number of questions on the way to the end."""
    done, asked = await session.run(message), 0
    while done.pending:
        await session.approve(done.pending[0].id)
        done, asked = await session.run(), asked + 1
    assert (done.status, done.response) == ("done", "Done.")
    return asked


async def test_nodes_on_one_edge_run_in_turn_and_on_no_other(add, start, model):
    add("execute", "plan", "first")
    add("execute", "plan", "second")
    add("verify", "END", "last")
    model.respond = _appends_once
    events = [event async for event in (await start(mode="yolo")).stream("Go.")]
    ran = " ".join(event.node for event in events if isinstance(event, NodeStarted))
    assert ran == "plan llm approve execute first second plan llm verify last"


async def test_a_run_can_be_rewound_to_any_of_them(on_every_edge, start, model, repo):
    model.respond = _appends_once
    session = await start(verify=_CHECKS)
    assert await _approving(session, "Go.") == 1
    points = [point for point in await session.timeline.points() if point.next != point.stage]
    assert len({point.next for point in points}) == 8
    for point in points:
        await session.debugger.rewind(point.name)
        had_run, now = (repo / "log").exists(), await session.timeline.at()
        assert now.next == ("approve" if point.stage == "execute" else point.next)
        assert await _approving(session) == (0 if had_run else 1)
        assert (repo / "log").read_text() == "once\n"


async def test_a_step_is_one_request_and_an_amendment_skips_no_node(on_every_edge, start, model):
    model.respond = _appends_once
    session = await start(mode="yolo", breakpoints=["execute_to_plan"])
    assert (await session.run("Go.")).notices[0].startswith("Paused before execute_to_plan")
    await session.debugger.amend(message="And this.")
    assert (await session.timeline.at()).next == "execute_to_plan"
    assert [event async for event in session.stream(stride="step")][-1].response == "Done."
    assert model.last.texts("user") == ["Go.", "And this."]


@pytest.mark.parametrize("edge", [("llm", "approve"), ("execute", "plan"), ("llm", "verify")])
async def test_a_turn_outlives_the_node_that_it_was_paused_at(
    add, start, open_agent, model, repo, edge
):
    add(*edge, "gone")
    model.respond = _appends_once
    session = await start(mode="yolo", breakpoints=["gone"])
    assert (await session.run("Go.")).status == "paused"
    paused = await session.timeline.at()
    await session.close()
    added_nodes.cache_clear()
    session = await (await open_agent()).resume(session.id)
    for _ in range(2):
        assert (await session.run()).response == "Done."
        assert (repo / "log").read_text() == "once\n"
        await session.debugger.rewind(paused.name)


@pytest.mark.parametrize("value", ["Too late.", {"reason": "Too late."}])
async def test_any_interrupt_stops_the_run_until_it_is_carried_on(add, start, model, value):
    add("execute", "plan", work=lambda: interrupt(value) and {})
    model.respond = _appends_once
    session = await start(mode="yolo")
    done = await session.run("Go.")
    assert done.status == "limit"
    assert "Too late." in done.error.message
    assert (await session.run()).response == "Done."
    assert "ran execute_to_plan" in [row["summary"] for row in await session.timeline.history()]


@pytest.mark.parametrize(
    ("update", "told"), [({"note": "Hm."}, "an edge into plan"), ({"notes": "Hm."}, "'notes'")]
)
async def test_an_update_that_cannot_work_is_explained(add, start, update, told):
    add("plan", "llm", work=lambda: update)
    assert told in (await (await start()).run("Go.")).error.message


def test_a_node_must_be_async():
    with pytest.raises(UsageError, match="async def"):
        node(between=("execute", "plan"))(lambda state, runtime: {})


@pytest.mark.parametrize("edge", [("plan", "execute"), ("START", "plan"), ("lmm", "approve")])
def test_a_node_on_no_edge_is_refused(add, edge):
    add(*edge)
    with pytest.raises(UsageError, match=f"cannot go between {edge[0]} and {edge[1]}"):
        as_text()


@pytest.mark.parametrize("name", ["plan", "twin"])
def test_a_name_that_is_taken_is_refused(add, name):
    add("execute", "plan", "twin")
    add("approve", "execute", name)
    with pytest.raises(UsageError, match=f"Two nodes are named {name}"):
        as_text()


@pytest.mark.parametrize("command", [["doctor"], ["config"], ["-p", "Go."]])
def test_a_misspelt_node_in_a_settings_file_is_traced_to_it(piton, home, command):
    (home / "config.toml").write_text('breakpoints = ["exeucte"]')
    ran = piton(*command)
    assert ran.returncode
    assert "config.toml: breakpoints: 'exeucte'" in " ".join((ran.stdout + ran.stderr).split())


async def test_a_node_may_change_the_cut_in_place(start, model, repo, add):
    async def mask(state, runtime):
        state.cut["masked"] = state.head - 2  # the result before the last
        return {"cut": state.cut}

    added_nodes().append(node(between=("execute", "plan"))(mask))
    (repo / "long").write_text("some words\n" * 100)
    model.will(*(bash(f"cat long # {n}") for n in range(3)), say("Done."))
    await (await start(mode="yolo")).run("Go.")
    assert model.last.text.count("hidden: recall") == 2


async def test_a_served_run_is_done_when_its_last_node_is(add, open_agent, model):
    add("verify", "END", work=lambda: interrupt("Sign off.") and {})
    model.will(say("Done."))
    agent, saver = await open_agent(), InMemorySaver()
    opened = await agent.open_served("abcdef")
    for given, status in ({"message": "Go."}, "limit"), (Command(resume=True), "done"):
        graph = build_graph(saver, _Run(*opened).serving, context=None)
        await graph.ainvoke(given, {"configurable": {"thread_id": "abcdef"}})
        assert (await agent.index.get("abcdef")).status == status
