"""What has left the model's view leaves memory too, and is still there when it is wanted."""

import gc
import random

from piton.context.view import View
from piton.core.events import ToolEnded
from piton.core.messages import Reply, Result
from piton.core.spool import Spool
from piton.storage.log import usage_in
from support.machine import write_files
from support.screen import opened_screen
from support.script import bash, call, say


def _in_memory(kind, mark):
    gc.collect()
    return sum(type(each) is kind and mark in repr(each) for each in gc.get_objects())


def _long_outputs(repo, mark, count):
    (repo / "long").write_text(f"{mark} and more words\n" * 150)
    return [bash(f"cat long # {n}") for n in range(count)]


async def test_masked_output_leaves_memory_and_comes_back_whole(start, model, repo):
    model.will(*_long_outputs(repo, "granite", 120), say("Done."), say("Again."))
    session = await start(mode="yolo")
    await session.run("Go.")
    sent_whole = sum("granite" in result for result in model.last.results)
    assert _in_memory(Result, "granite") == sent_whole < 60

    results = [each.text for each in await session.messages() if isinstance(each, Result)]
    assert [text.count("granite") for text in results] == [150] * 120
    await session.debugger.rewind("step:5")
    assert (await session.run()).response == "Again."
    assert model.last.messages == model.requests[4].messages


async def test_folded_calls_leave_memory(start, model):
    writes = [call("write", path=f"{n}.txt", content="basalt " * 500) for n in range(40)]
    script = [*writes, say("Done.")]
    model.respond = lambda request: script.pop(0) if request.tools else say("Notes.")
    done = await (await start(mode="yolo", context_window=16_000)).run("Go.")
    assert len(done.changed_files) == 40
    assert 0 < _in_memory(Reply, "basalt") == len(model.last.results) < 15


async def test_a_closed_session_leaves_memory(open_agent, model, repo):
    agent = await open_agent(mode="yolo")
    for _ in range(3):
        model.will(*_long_outputs(repo, "marble", 1), say("Done."))
        session = await agent.new_session()
        await session.run("Go.")
        await session.close()
    assert _in_memory(Result, "marble") == 1


async def test_the_full_screen_keeps_no_output_and_can_show_it(model, repo):
    model.will(*_long_outputs(repo, "gneiss", 12), say("Done."))
    async with opened_screen(mode="yolo") as screen:
        await screen.send("Go.")
        await screen.sees("Done.")
        assert _in_memory(ToolEnded, "gneiss") <= 1
        await screen.click("cat long # 3")
        await screen.sees("gneiss and more words")


def test_the_spool_shows_no_file_and_loses_nothing_if_it_cannot_write(tmp_path):
    values = ["é" * 100_000, Result("text"), ""]
    for folder in (tmp_path, tmp_path / "missing"):
        readers = [*map(Spool(folder).put, values)]
        assert [read() for read in readers] == values
        assert not list(tmp_path.iterdir())


async def test_a_view_that_was_moved_is_the_same_as_a_new_one(start, model, repo):
    write_files(repo, {f"{n}.txt": f"words of {n}\n" * 200 for n in range(8)})
    rng = random.Random(1)
    script = [call("read", path=f"{rng.randrange(8)}.txt", offset=n) for n in range(1, 70)]
    turns = iter([*script[:50], say("Done."), *script[50:], say("Done.")])
    model.respond = lambda request: next(turns) if request.tools else say("Notes.")
    session = await start(mode="yolo", context_window=16_000)
    await session.run("Go.")
    await session.debugger.rewind("step:30")
    await session.run()

    log, points = session.timeline.journal.log, await session.timeline.points()
    places = [(point.state.head, point.state.cut) for point in points]
    assert any(cut.get("masked") for _, cut in places)
    view = View.of(log, *places[0])
    for place in places + rng.sample(places, 200):
        view = view.moved_to(log, *place)
        assert view == View.of(log, *place)
    for last in rng.sample(range(log.newest), 30):
        assert log.usage_up_to(last) == usage_in(log.between(0, last))
