import json
import socket

import pytest

from piton.core.settings import Settings
from piton.graph import Text, Thought, UsageError
from piton.providers.endpoints import find_endpoint
from piton.providers.pieces import Tokens
from piton.providers.prices import cost_of
from support.script import ScriptedCall, Turn, call, fail, say, together

both_families = pytest.mark.parametrize("family", ["openai", "ollama"])


@both_families
async def test_text_reasoning_and_calls_stream_and_go_back(start, model, repo, family):
    package = '{"name": "x", "files": []}'  # a string that looks like JSON must stay a string
    calls = together(call("write", path="package.json", content=package), call("ls")).calls
    model.will(Turn("Writing.", calls, thought="It needs a manifest.", piece=5), say("Done."))
    session = await start(model=f"{family}:scripted", mode="yolo")
    events = [event async for event in session.stream("Go.")]

    thoughts = [event.text for event in events if isinstance(event, Thought)]
    assert thoughts == ["It ne", "eds a", " mani", "fest."]
    assert "".join(event.text for event in events if isinstance(event, Text)) == "Writing.Done."
    assert (repo / "package.json").read_text() == package
    thought_field = {"openai": "reasoning_content", "ollama": "thinking"}[family]
    assert model.last.messages[2][thought_field] == "It needs a manifest."
    assert events[-1].usage.output_tokens == 14


@both_families
@pytest.mark.parametrize(
    "arguments", ['{"path": "a", "content": "de', {"path": "a", "content": "x"}]
)
async def test_a_cut_off_call_never_runs(start, model, repo, family, arguments):
    model.will(Turn(calls=(ScriptedCall("write", arguments),), finish="length"), say("Sorry."))
    done = await (await start(model=f"{family}:scripted", mode="yolo")).run("Go.")
    assert done.status == "done"
    assert not (repo / "a").exists()
    assert "cut off" in model.last.messages[-1]["content"]


@both_families
@pytest.mark.parametrize(
    "mishap", [{"drop_after": 1}, {"end_after": 1}, {"failure_in_stream": "upstream died"}]
)
async def test_a_broken_stream_is_tried_again_and_nothing_of_it_counts(
    start, model, repo, family, mishap
):
    model.will(Turn("Half", call("write", path="a", content="x").calls, **mishap), say("Whole."))
    done = await (await start(model=f"{family}:scripted", mode="yolo")).run("Go.")
    assert (done.response, done.steps) == ("Whole.", 1)
    assert not (repo / "a").exists()
    assert model.requests[0].body == model.requests[1].body


async def test_half_a_call_that_claims_to_be_whole_does_not_run(results_of, repo):
    (result,) = await results_of(Turn(calls=(ScriptedCall("write", '{"path":"a","content":"de'),)))
    assert "not valid JSON" in result
    assert not (repo / "a").exists()


async def test_a_cut_off_answer_is_continued(start, model):
    model.will(say("One, two, ", finish="length"), say("three."))
    assert (await (await start()).run("Count.")).response == "One, two, three."


async def test_empty_replies_are_asked_for_again_a_few_times(start, model):
    model.will(say(""), say(" \n"), Turn(thought="Hmm."))
    done = await (await start()).run("Go.")
    assert (done.status, len(model.requests)) == ("limit", 3)
    assert "empty or cut off" in done.error.message


def _part(name=None, arguments=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


_A, _B = '{"path": "a"}', '{"path": "b"}'


@pytest.mark.parametrize(
    "deltas",
    [
        pytest.param([_part("read", _A, id="x"), _part("read", _B, id="y")], id="no index"),
        pytest.param(
            [_part("read", _A[:5], id="x"), _part(None, _A[5:]), _part("read", _B, id="y")],
            id="no index, split",
        ),
        pytest.param(
            [_part("read", _A, id="", index=0), _part("read", _B, id="", index=0)], id="empty ids"
        ),
        pytest.param(
            [
                _part("read", _A[:5], index=0),
                _part("read", _A[5:], index=0),
                _part("read", _B, index=1),
            ],
            id="name repeated, no ids",
        ),
        pytest.param(
            [
                _part("read", _A[:5], id="x", index=0),
                _part("read", _B[:5], id="y", index=1),
                _part(None, _A[5:], index=0),
                _part(None, _B[5:], index=1),
            ],
            id="interleaved",
        ),
        pytest.param(
            [_part("read", json.loads(_A), index=0), _part("read", json.loads(_B), index=1)],
            id="objects",
        ),
        pytest.param(
            [_part("read", _A, id="same", index=0), _part("read", _B, id="same", index=1)],
            id="one id twice",
        ),
        pytest.param(
            [_part("read", _A, id="x" * 46, index=0), _part("read", _B, id="a.b:1", index=1)],
            id="ids that others refuse",
        ),
    ],
)
async def test_every_known_shape_of_two_calls(results_of, repo, deltas):
    (repo / "a").write_text("A")
    (repo / "b").write_text("B")
    assert await results_of(Turn(deltas=deltas, finish="stop")) == ["1\tA", "1\tB"]


async def test_reasoning_goes_back_in_the_field_it_came_in(results_of, model):
    await results_of(Turn(deltas=[{"reasoning": "Why."}, _part("ls", "", id="x", index=0)]))
    assert model.last.messages[2]["reasoning"] == "Why."


async def test_a_character_split_between_chunks_survives(start, model):
    model.will(Turn(deltas=[{"content": "a\ud83d"}, {"content": "\ude00b\ud83d\0"}], finish="stop"))
    assert (await (await start()).run("Go.")).response == "a😀b\ufffd\ufffd"


@pytest.mark.parametrize(
    ("turn", "kind", "advice"),
    [
        (
            fail(401, "Incorrect API key provided: sk-mine"),
            "auth",
            "[key]. Put a valid key in OPENAI_API_KEY",
        ),
        (fail(404, "The model does not exist"), "unknown_model", "--model"),
        (fail(429, "insufficient_quota"), "credit", "Add credit"),
        (fail(429, "Slow down", retry_after="3600"), "rate_limit", "Slow down"),
        (
            Turn(status=400, body=[{"error": {"message": "Bad field"}}]),
            "request",
            "400: Bad field.",
        ),
        (Turn(status=400, body="<html>\n<b>No</b>"), "request", "<html> <b>No</b>"),
    ],
)
async def test_a_refusal_is_named_and_not_repeated(start, model, monkeypatch, turn, kind, advice):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    model.will(turn)
    error = (await (await start()).run("Go.")).error
    assert (error.kind, len(model.requests)) == (kind, 1)
    assert advice in error.message


async def test_a_rate_limit_is_waited_out(start, model):
    model.will(fail(429, retry_after="0.01"), say("Now."))
    assert (await (await start()).run("Go.")).response == "Now."


async def test_a_stalled_stream_is_given_up(start, model):
    model.will(say("Slow and slower.", piece=4, delay=0.4), say("Quick."))
    assert (await (await start(stall_timeout=0.2)).run("Go.")).response == "Quick."


@both_families
async def test_a_server_that_is_down(start, monkeypatch, family):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound and not listening, so that it refuses
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://{address}/v1")
        monkeypatch.setenv("OLLAMA_HOST", address)
        error = (await (await start(model=f"{family}:scripted")).run("Go.")).error
    assert error.kind == "network"
    assert address in error.message


async def test_ollama_names_a_model_that_is_not_pulled(start):
    error = (await (await start(model="ollama:absent:7b")).run("Go.")).error
    assert error.kind == "unknown_model"
    assert "ollama pull absent:7b" in error.message


@pytest.mark.parametrize(
    ("longest", "given", "sent"), [(8192, None, 8192), (262_144, None, 32_768), (8192, 6000, 6000)]
)
async def test_ollama_is_told_the_window(start, model, longest, given, sent):
    model.window = longest
    model.will(say("Hi."))
    await (await start(model="ollama:scripted", context_window=given)).run("Go.")
    assert model.last.body["options"] == {"num_ctx": sent, "num_predict": sent // 4}


@pytest.mark.parametrize("listed", [{"max_model_len": 8000}, {"meta": {"n_ctx": 8000}}])
async def test_a_compatible_server_is_asked_for_its_window(start, model, listed):
    model.listing |= listed
    model.will(say("Hi."))
    await (await start()).run("Go.")
    assert model.last.body["max_tokens"] == 2000


@pytest.mark.parametrize(("family", "path"), [("openai", "/v1"), ("ollama", "")])
async def test_a_key_goes_only_to_its_own_host(start, model, home, monkeypatch, family, path):
    monkeypatch.setenv(f"{family.upper()}_API_KEY", "usual-key")
    (home / ".env").write_text("GATEWAY_KEY=gateway-key\n")
    address = {"type": family, "base_url": model.url + path}
    providers = {"open": address, "keyed": address | {"api_key_env": "GATEWAY_KEY"}}
    model.will(*[say("Hi.")] * 3)
    for provider in (family, "open", "keyed"):
        await (await start(model=f"{provider}:scripted", providers=providers)).run("Go.")
    usual, keyless, keyed = (request.headers for request in model.requests)
    assert usual["authorization"] == "Bearer usual-key"
    assert "usual-key" not in str(keyless)
    assert keyed["authorization"] == "Bearer gateway-key"


@pytest.mark.parametrize(
    ("name", "variables", "message"),
    [
        ("gpt-5", {}, "PROVIDER:MODEL, not 'gpt-5'"),
        ("qwen3:8b", {}, "The providers are: "),
        ("openai:", {}, "PROVIDER:MODEL"),
        ("openai:x", {"OPENAI_BASE_URL": ""}, "Set OPENAI_API_KEY"),
        ("openai:x", {"OPENAI_BASE_URL": "localhost:80/v1"}, "not of the form http://"),
        ("openai:x", {"OPENAI_API_KEY": "a\r\nX-Injected: 1"}, "Copy the key again"),
    ],
)
async def test_a_model_that_cannot_be_used_is_refused_at_once(
    start, monkeypatch, name, variables, message
):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=message):
        await start(model=name)


@pytest.mark.parametrize(
    ("name", "variables", "cost"),
    [
        ("openai:gpt-4o", {}, pytest.approx(0.001975)),
        ("openai:no-such-model", {}, None),
        ("openai:gpt-4o", {"OPENAI_BASE_URL": "https://gateway.invalid/v1"}, None),
    ],
)
def test_a_published_price_holds_only_at_the_services_own_address(name, variables, cost):
    endpoint = find_endpoint(Settings(model=name), {"OPENAI_API_KEY": "unused"} | variables)
    assert cost_of(Tokens(1000, 10, 500), endpoint) == cost


async def test_a_file_that_is_no_model_is_named(start, repo):
    (repo / "half.gguf").write_bytes(b"GGUF")
    error = (await (await start(model="local:half.gguf")).run("Go.")).error
    assert f"Cannot load {repo / 'half.gguf'}" in error.message
    with pytest.raises(UsageError, match="neither a GGUF file here nor a hub id"):
        await start(model="local:models/absent.gguf")
    with pytest.raises(UsageError, match="piton setup --provider local --model some/model"):
        await start(model="local:some/model")
