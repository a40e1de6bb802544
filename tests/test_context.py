"""What the model is shown: instructions, repaired histories and compaction."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piton.context.repair import History
from piton.core.messages import Call, Reply, Result, Said, Summary
from piton.graph import NodeStarted
from support.machine import write_files
from support.script import call, fail, say


async def test_the_first_request_is_small(start, model):
    model.will(say("Hi."))
    await (await start()).run("Hello.")
    assert model.last.size <= 7500
    assert " ".join(model.last.tools) == (
        "bash delete edit find grep ls find_tools use_tool pin read recall repo_map skill task "
        "todo web_fetch write"
    )


async def test_instructions_load_from_the_user_inward(start, model, repo, home):
    write_files(home, {"AGENTS.md": "Be terse."})
    write_files(
        repo,
        {
            "AGENTS.md": "\ufeffUse tabs.\r\nTest with café.\r\n",
            "CLAUDE.md": "Not this one.",
            "web/claude.md": "Use pnpm.".encode("utf-16"),
            "api/AGENTS.md": "Nor this.",
        },
    )
    model.will(say("Hi."))
    await (await start(cwd=repo / "web")).run("Hello.")
    system = model.last.messages[0]["content"]
    assert (
        system.index("Be terse.")
        < system.index("\nUse tabs.\nTest with café.")
        < system.index("Use pnpm.")
    )
    assert "Not this" not in system
    assert "Nor this" not in system


async def test_instructions_cannot_link_to_a_file_outside(start, model, repo, home):
    write_files(home.parent, {"diary": "private words"})
    (repo / "AGENTS.md").symlink_to(home.parent / "diary")
    model.will(say("Hi."))
    done = await (await start()).run("Hello.")
    assert "private words" not in model.last.text
    assert "AGENTS.md" in done.notices[0]


_texts = st.sampled_from(["", " ", "words"])
_ids = st.sampled_from("abcd")
_messages = st.one_of(
    st.builds(Said, _texts),
    st.builds(Summary, _texts),
    st.builds(Result, st.sampled_from(["one", "two"]), call_id=_ids),
    st.builds(
        Reply,
        _texts,
        st.lists(_ids, unique=True).map(lambda ids: tuple(Call(id, "ls", "{}") for id in ids)),
    ),
)


@given(st.lists(_messages, max_size=14))
def test_any_history_is_repaired_into_a_valid_one(history):
    view = History().plus(history).repaired()
    for at in range(len(history)):
        assert History().plus(history[:at]).plus(history[at:]).repaired() == view
    waiting, previous = [], None
    for message in view:
        if isinstance(message, Result):
            assert message.call_id == waiting.pop(0)
        else:
            assert not waiting
            assert type(message) is not previous
            assert previous or isinstance(message, Said)
            waiting = [made.id for made in getattr(message, "calls", ())]
            assert message.text.strip() or waiting
        previous = type(message)
    assert not waiting
    assert History().plus(view).repaired() == view

    def words(messages):
        return sum(m.text.count("words") for m in messages)

    assert words(view) == words(history)
    assert [m for m in view if isinstance(m, Reply) and m.calls] == [
        m for m in history if isinstance(m, Reply) and m.calls
    ]


def _read_files(model, repo, count, summarise):
    """The model reads `count` files of 2 KB, one a step; requests with no tools ask for notes."""
    write_files(
        repo, {f"{n}.txt": f"line of file {n}, and a few more words\n" * 50 for n in range(count)}
    )
    todos = call("todo", items=[{"text": "Keep the zebra", "status": "pending"}])
    steps = [todos, *(call("read", path=f"{n}.txt") for n in range(count)), say("All read.")]
    model.respond = lambda request: steps.pop(0) if request.tools else summarise(request)


@pytest.mark.parametrize("summariser", [say("NOTES"), say(""), fail(400, "no summaries here")])
async def test_a_long_run_is_compacted_within_the_window(start, model, repo, summariser):
    model.window = 8000
    _read_files(model, repo, 40, lambda request: summariser)
    task = "Read all the files.\nNever touch   the `giraffe`."
    events = [
        event async for event in (await start(context_window=8000, masking=False)).stream(task)
    ]

    assert events[-1].response == "All read."
    assert events.count(NodeStarted("compact")) >= 3
    assert all(r.size // 4 + r.body["max_tokens"] <= 8000 for r in model.requests)
    summary = model.last.messages[1]["content"]
    assert task in summary
    assert "Keep the zebra" in summary
    assert ("NOTES" if summariser.text else "Called read") in summary
    assert "line of file 39" in model.last.results[-1]


@pytest.mark.parametrize("family", ["openai", "ollama"])
async def test_an_overflow_error_leads_to_compaction(start, model, repo, family):
    model.window = 6000
    _read_files(model, repo, 25, lambda request: say("NOTES"))
    session = await start(model=f"{family}:scripted", context_window=100_000)
    assert (await session.run("Read all.")).response == "All read."
    assert any(request.size // 4 > 6000 for request in model.requests)
    assert len(await session.messages()) == 1 + 2 * 26 + 1


async def test_a_message_too_large_stops_and_does_not_spoil_the_session(start, model):
    model.window = 8000
    model.respond = lambda request: say("Hello." if request.tools else "NOTES")
    session = await start(context_window=8000)
    done = await session.run("word " * 20_000)
    assert (done.status, model.requests) == ("limit", [])
    assert "does not fit" in done.error.message
    assert (await session.run("Just say hello.")).response == "Hello."


async def test_an_answer_that_fills_the_window_ends_the_turn(start, model):
    model.will(replace(say("word " * 6000), piece=5000))
    done = await (await start(context_window=8000)).run("Talk.")
    assert (done.status, len(model.requests)) == ("done", 1)


async def test_the_model_is_told_what_is_there_and_that_never_varies(
    open_agent, start, model, repo
):
    write_files(repo, {"src/a.py": "", "Makefile": ""})
    model.will(say("One."), say("Two."))
    session = await start()
    await session.run("Hello.")
    await session.close()
    write_files(repo, {"later": ""})
    await (await (await open_agent()).resume()).run("Again.")
    first, second = (request.messages[0]["content"] for request in model.requests)
    assert "it held: Makefile src/ .git/\n" in first
    assert second == first
