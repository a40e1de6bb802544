"""The board, and teams."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from piton.graph import UsageError
from support.cast import cast
from support.script import call, say, together


def test_the_board_from_outside(piton, database):
    piton("tasks", "create", "Write", "it")
    piton("tasks", "create", "Ship it", "--after", "1", "--priority", "5")
    assert [task["id"] for task in piton("tasks", "--json").json] == [2, 1]
    assert "must wait for 1" in piton("tasks", "claim", "2").stderr
    assert "circle" in piton("tasks", "update", "1", "--after", "2").stderr
    with ThreadPoolExecutor() as pool:
        claims = list(pool.map(lambda n: piton("tasks", "claim", "--owner", n).returncode, "abc"))
    assert sorted(claims) == [0, 2, 2]
    piton("tasks", "update", "1", "--status", "done", "--output", "Written.")
    assert piton("tasks", "output", "1").stdout == "Written.\n"
    assert piton("tasks", "claim", "--json").json["id"] == 2


async def test_todos_are_on_the_board_and_outlive_the_session(start, model):
    items = [{"text": text, "status": "pending"} for text in ("Sow", "Reap")]
    model.will(call("todo", items=items), say("One."), say("Two."))
    session = await start()
    await session.run("Go.")
    board = (await start()).team.board
    assert [task.line for task in await board.all()] == ["1. Sow (pending)", "2. Reap (pending)"]
    await board.update(1, status="done")
    await session.run("More.")
    assert [todo["status"] for todo in await session.todos()] == ["done", "pending"]


async def test_a_coordinator_runs_the_board_in_the_order_of_its_dependencies(start, model):
    planned = [call("tasks", action="create", title=t, after=a) for t, a in (("A", []), ("B", [1]))]
    tasks = [call("task", prompt="bee", board_id=2), call("task", prompt="ant", board_id=1)]
    seen = cast(
        model,
        main=[together(*planned), together(*tasks, call("task", prompt="cat")), say("Done.")],
        ant=[call("ls"), say("Ant.")],
        bee=[call("tasks", action="output", id=1), say("Bee.")],
        cat=[say("Cat.")],
    )
    session = await start(workflow="team")
    await session.run("Go.")
    assert ("You coordinate" in seen["main"][0].text, "tasks" in seen["main"][0].tools) == (
        True,
        True,
    )
    assert "Ant." in seen["bee"][-1].results[0]
    board = await session.team.board.all()
    assert [(task.title, task.status) for task in board] == [(t, "done") for t in ("A", "B", "cat")]


async def test_stopping_a_task_stops_its_worker(start, model):
    stop = call("tasks", action="stop", id=1)
    seen = cast(model, main=[call("task", prompt="ant"), say("Done.")], ant=[stop])
    await (await start(workflow="team")).run("Go.")
    assert "1 attempt failed" in seen["main"][-1].results[0]
    assert "was stopped" in seen["main"][-1].results[0]


async def test_mail_wakes_a_member_and_the_team_ends_when_all_wait(start, model, repo):
    def mail(to):
        return call("mailbox_send", to=to, message="Count the files.")

    seen = cast(
        model,
        main=[say("Summed up.")],
        boss=[
            together(mail("nobody"), mail("scout")),
            call("mailbox_receive"),
            say("There is one."),
        ],
        scout=[call("write", path="a", content="x"), say("Just one file.")],
        idler=[],
    )
    session = await start()
    await session.team.start(
        "t", [("boss", "coordinator"), ("scout", "general"), ("idler", "explorer")]
    )
    parked = await session.run("How many?")
    assert (parked.status, seen["main"]) == ("needs_approval", [])
    await session.approve(parked.pending[0].id)
    seen_before = len(seen["boss"])
    cast(model, main=[say("Summed up.")], boss=[say("One, then.")], scout=[say("Just one file.")])
    assert (await session.run()).response == "Summed up."

    assert "no other member 'nobody'" in seen["boss"][1].results[0]
    assert "[Mail from boss]\\nCount the files." in seen["scout"][0].text
    assert "[Mail from scout]\\nJust one file." in model.requests[-2].text
    reports = [result.split("\n")[0] for result in model.last.results]
    assert reports == ["One, then.", "Just one file.", "It had nothing to do."]
    assert (seen_before, seen["idler"]) == (3, [])


async def test_a_member_who_receives_waits_for_the_answer(start, model):
    ask = call("mailbox_send", to="scout-1", message="Look.")
    script = {
        "lead-0": [together(ask, call("mailbox_receive")), say("Seen.")],
        "scout-1": [say("Found.")],
    }
    seen = cast(model, main=[say("Done.")], **script)
    session = await start()
    await session.team.start("usual")
    assert (await session.run("Go.")).response == "Done."
    assert seen["lead-0"][-1].messages[-1]["content"] == "[Mail from scout-1]\nFound."
    with pytest.raises(UsageError, match="no role 'wizard'"):
        await session.team.start("odd", [("a", "wizard")])


def test_the_commands(terminal, model):
    cast(
        model,
        main=[call("task", prompt="ant", role="explore"), say("Summed.")],
        ant=[call("ls"), say("Ant.")],
    )
    screen = terminal("--plain")
    for line, seen in [
        ("/team start red", "now go to lead-0"),
        ("/team list", "lead-0:coordinator scout-1:explore"),
        ("/team delete red", "Deleted"),
        ("/workflow team", "workflow is team"),
        ("/scope src/** docs -- tests pass", "Done when: tests pass"),
        ("/verify make test", "make test"),
        ("Go.", "explore (step 1, "),
        ("/team status", "explore  done"),
        ("/tasks", "1. ant (done"),
    ]:
        screen.send(line)
        screen.sees(seen)


async def test_members_who_thank_each_other_run_out_of_steps(start, model):
    thanks = [call("mailbox_send", to="scout-1", message="Thanks."), say("Waiting.")]
    script = {"lead-0": thanks * 9, "scout-1": [say("Welcome.")] * 9}
    cast(model, main=[say("Done.")], **script)
    session = await start(max_steps=3)
    await session.team.start("polite")
    await session.run("Go.")
    assert "used its 3 steps" in model.last.results[0]


async def test_dependencies_come_before_the_order_of_overlapping_scopes(start, model):
    tasks = [call("task", prompt=p, board_id=n, scope=["src"]) for p, n in (("bee", 2), ("ant", 1))]
    cast(model, main=[together(*tasks), say("Done.")], ant=[say("Ant.")], bee=[say("Bee.")])
    session = await start()
    await session.team.board.create("A")
    await session.team.board.create("B", after=[1])
    await session.run("Go.")
    assert [task.status for task in await session.team.board.all()] == ["done", "done"]
