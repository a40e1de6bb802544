"""What small and quantised models get wrong."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piton.graph import Notice, Text, Thought
from piton.providers.arguments import strict_arguments
from piton.providers.tags import ThinkTags
from support.script import ScriptedCall, Turn, bash, call, say

_JSON = '{"name": "write", "arguments": {"path": "a", "content": "1\\n"}}'
_TAGS = "<parameter=path>\na\n</parameter>\n<parameter=content>\n1\n\n</parameter>"


@pytest.mark.parametrize(
    "leak",
    [
        f"<tool_call>\n{_JSON}\n</tool_call>",
        f"I will write it.\n<tool_call>{_JSON}",
        f"<tool_call>\n<function=write>\n{_TAGS}\n</function>\n</tool_call>",
        f"Now:\n<function=write>\n{_TAGS}\n</function>",
        '<function=write>{"path": "a", "content": "1\\n"}</function>',
        f"[TOOL_CALLS][{_JSON}]",
        _JSON.replace("arguments", "parameters"),
        '<function_calls><invoke name="write"><parameter name="path">a</parameter>'
        '<parameter name="content">1\n\n</parameter></invoke></function_calls>',
    ],
)
async def test_a_leaked_call_goes_through_approval(start, model, repo, leak):
    model.will(say(leak), say("Done."))
    session = await start()
    (question,) = (await session.run("Go.")).pending
    assert not (repo / "a").exists()
    await session.approve(question.id)
    assert (await session.run()).response == "Done."
    assert (repo / "a").read_text() == "1\n"
    assert "<" not in model.last.messages[2]["content"]


@pytest.mark.parametrize(
    "answer",
    [
        f"It looks like this:\n```xml\n<tool_call>\n{_JSON}\n</tool_call>\n```",
        "Qwen writes `<function=grep>` for that.",
        "Qwen emits its calls as <tool_call> tags, which the server parses.",
        f"The fixture holds:\n\n    <tool_call>{_JSON}</tool_call>",
        '{"name": "my-package", "parameters": {}}',
        "Wrap it in <think> tags, and end with </think> as usual.",
    ],
)
async def test_an_example_is_left_alone(start, model, answer):
    model.will(say(answer))
    assert (await (await start(mode="yolo")).run("Go.")).response == answer


@pytest.mark.parametrize(
    "turn",
    [
        say('<tool_call>{"name": "write", "arguments": {"path": "a", "content": "hal'),
        say("<function=write><parameter=path>a</parameter><parameter=content>hal"),
        say('<tool_call>{"name": "read", "arguments": {...}}</tool_call>'),
        Turn(thought=f"<tool_call>{_JSON}</tool_call>"),
    ],
)
async def test_a_leak_in_doubt_is_asked_for_again_a_few_times(start, model, repo, turn):
    model.will(turn, turn, turn)
    done = await (await start(mode="yolo")).run("Go.")
    assert (done.status, done.response) == ("limit", "")
    assert "real tool call" in model.last.messages[-1]["content"]
    assert not (repo / "a").exists()


@pytest.mark.parametrize(
    "text", ["<think>Hm, a<b.</think>\n\nYes.", "\n<thought>Hm, a<b.</thought>Yes."]
)
async def test_think_tags_are_shown_as_reasoning(start, model, text):
    model.will(say(text, piece=3))
    events = [event async for event in (await start()).stream("Go.")]
    assert "".join(e.text for e in events if isinstance(e, Thought)) == "Hm, a<b."
    assert "".join(e.text for e in events if isinstance(e, Text)) == events[-1].response == "Yes."


async def test_reasoning_before_a_lone_closing_tag_is_no_part_of_the_answer(start, model):
    model.will(say("Let me see.\n</think>\n\nYes."))
    assert (await (await start()).run("Go.")).response == "Yes."


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "t", " ", "\n"])), st.integers(1, 9))
def test_tags_are_split_the_same_however_they_stream(words, size):
    def split(pieces):
        tags = ThinkTags()
        return list(map("".join, zip(*map(tags.split, pieces), tags.rest(), strict=True)))

    text = "".join(words)
    assert split([text[n : n + size] for n in range(0, len(text), size)]) == split([text])


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ('{"a": "x", "b": true,}', {"a": "x", "b": True}),
        ("{'a': 'x', 'b': None}", {"a": "x", "b": None}),
        ('{a: "x"}', {"a": "x"}),
        ('{"a": "one\n\ttwo"}', {"a": "one\n\ttwo"}),
        (r'{"a": "\d+\.py"}', {"a": r"\d+\.py"}),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        (json.dumps('{"a": 1}'), {"a": 1}),
    ],
)
def test_nearly_right_json_is_mended(text, meant):
    assert json.loads(strict_arguments(text)) == meant


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "x = ""; y"}',
        '{"a": "c = "#fff"\n}',
        r'{"a": "\d\b"}',
        '{"a": NaN}',
        '{"a": 1e999}',
        "[" * 9999,
    ],
)
def test_what_would_take_a_guess_is_refused(text):
    with pytest.raises(ValueError, match="JSON"):
        strict_arguments(text)


@given(st.dictionaries(st.text(), st.text(), min_size=1), st.data())
def test_no_start_of_a_call_passes_for_a_whole_one(arguments, data):
    text = json.dumps(arguments)
    with pytest.raises(ValueError, match="JSON"):
        strict_arguments(text[: data.draw(st.integers(0, len(text) - 1))])


async def test_a_name_in_another_case_is_understood(results_of, repo):
    (repo / "a").write_text("A")
    assert await results_of(Turn(calls=(ScriptedCall("functions.Read", "{'path': 'a'}"),))) == [
        "1\tA"
    ]


async def test_reasoning_that_goes_in_circles_is_stopped(start, model):
    model.will(Turn(thought="Wait, let me check again. " * 4000, piece=200), say("Done."))
    events = [event async for event in (await start()).stream("Go.")]
    assert sum(len(e.text) for e in events if isinstance(e, Text | Thought)) < 10_000
    assert events[-1].response == "Done."
    assert "repeating yourself" in model.last.messages[-1]["content"]


@pytest.mark.parametrize("finish", ["stop", "length"])
async def test_text_that_repeats_is_an_answer_only_if_it_ends(start, model, finish):
    text = "I will not. " * 1000
    model.will(say(text, piece=500, finish=finish), say("Done."))
    assert (await (await start()).run("Go.")).response == (text if finish == "stop" else "Done.")


async def test_reasoning_that_uses_up_the_reply_is_nudged(start, model):
    model.will(Turn(thought="First, ...", finish="length"), say("Done."))
    events = [event async for event in (await start()).stream("Go.")]
    assert Notice("The model's reply was all reasoning.") in events
    assert "Think briefly" in model.last.messages[-1]["content"]


@pytest.mark.parametrize("cycle", [[call("ls")], [call("ls"), call("find", pattern="x")]])
async def test_the_same_calls_are_nudged_then_stopped(start, model, cycle):
    model.will(*cycle * 5)
    session = await start()
    done = await session.run("Go.")
    assert (done.status, done.steps) == ("limit", 5 * len(cycle))
    assert "same calls 5 times" in done.error.message
    assert "Try something else" in model.requests[3 * len(cycle)].messages[-1]["content"]
    model.will(*cycle, say("Done."))
    assert (await session.run()).status == "done"


async def test_the_same_call_with_new_results_is_progress(results_of):
    assert len(await results_of(*[bash("echo x >> f; wc -l < f")] * 7)) == 7
