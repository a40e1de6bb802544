"""What every provider must do, each against a mock as strict as its service."""

import io
import json
import socket
from dataclasses import replace
from itertools import permutations

import pytest
from PIL import Image

from piton.core.catalog import SERVICES
from piton.graph import NodeStarted, Notice, Text, Thought, UsageError
from support.base_wire import CACHED_TOKENS, OUTPUT_TOKENS
from support.model_server import WIRES
from support.script import ScriptedCall, Turn, bash, call, refusal, refuse, say, together

_SIZE, _COLOUR = (48, 32), (10, 20, 30)


@pytest.fixture(params=WIRES)
def service(request):
    return request.param


@pytest.fixture
def picture(repo):
    Image.new("RGB", _SIZE, _COLOUR).save(repo / "dot.png")
    return repo / "dot.png"


def _is_the_picture(images):
    """By its pixels, since it may be encoded anew."""
    seen = [Image.open(io.BytesIO(data)) for data in images]
    return [(each.size, each.getpixel((0, 0))) for each in seen] == [(_SIZE, _COLOUR)]


def _thinking(thought, turn, text=""):
    return replace(turn, thought=thought, text=text or turn.text, piece=5)


def _joined(events, kind):
    return "".join(event.text for event in events if isinstance(event, kind))


def _errors(is_wanted):
    return [
        pytest.param(name, error, id=f"{name} {error[0]} {error[1]} {error[2][:24]}")
        for name, wire in WIRES.items()
        for error in wire.errors
        if is_wanted(error[0])
    ]


async def test_a_tool_loop_shows_reasoning_and_sends_it_back(start_with, model, repo, service):
    package = '{"name": "é", "files": []}'
    model.will(
        _thinking(
            "It needs a manifest.", call("write", path="p.json", content=package), "Writing."
        ),
        _thinking("Is it there?", call("ls")),
        _thinking("It is.", say("Done.")),
        say("Welcome."),
    )
    session = await start_with(service)
    events = [event async for event in session.stream("Go.")]

    assert events[-1].response == "Done.", events[-1]
    assert (repo / "p.json").read_text() == package
    assert model.last.calls == [("write", {"path": "p.json", "content": package}), ("ls", {})]
    assert model.last.thoughts == ["It needs a manifest.", "Is it there?"]
    assert _joined(events, Text) == "Writing.Done."
    assert _joined(events, Thought) == "It needs a manifest.Is it there?It is."
    assert (await session.run("Thanks.")).response == "Welcome."
    assert model.last.texts("assistant") == ["Writing.", "", "Done."]


async def test_reasoning_goes_back_after_a_restart(
    start_with, open_agent, providers, model, service
):
    model.will(_thinking("Make it.", bash("touch a")), say("Done."))
    session = await start_with(service, mode="default")
    (question,) = (await session.run("Go.")).pending
    await session.close()
    session = await (await open_agent(providers=providers)).resume()
    await session.approve(question.id)
    assert (await session.run()).response == "Done."
    assert model.last.thoughts == ["Make it."]


async def test_parallel_calls(start_with, model, repo, service):
    (repo / "a").write_text("A")
    (repo / "b").write_text("B")
    reads = together(*(call("read", path=path) for path in ("a", "absent", "b")))
    model.will(_thinking("All three.", reads), say("Done."))
    assert (await (await start_with(service)).run("Go.")).response == "Done."
    first, failed, last = model.last.results
    assert (first, "absent" in failed, last) == ("1\tA", True, "1\tB")


async def test_an_image_from_a_tool(start_with, model, picture, service):
    model.will(together(call("read", path="dot.png"), call("ls")), say("Black."), say("Yes."))
    session = await start_with(service)
    assert (await session.run("Look.")).response == "Black."
    assert _is_the_picture(model.last.images)
    assert (await session.run("Sure?")).response == "Yes."


async def test_an_image_from_the_user(start_with, model, picture, service):
    model.will(say("Black."))
    await (await start_with(service)).run("What is this?", images=[picture])
    assert _is_the_picture(model.last.entries[-1].images)
    assert "What is this?" in model.last.entries[-1].text


async def test_a_model_without_vision_gets_no_image_and_the_user_is_told(
    start_with, providers, model, picture, service
):
    providers[service]["models"] = {WIRES[service].model: {"vision": False}}
    session = await start_with(service)
    with pytest.raises(UsageError, match="image"):
        await session.run("What is this?", images=[picture])
    assert not model.requests

    model.will(call("read", path="dot.png"), say("I cannot see it."))
    events = [event async for event in session.stream("Look.")]
    assert "image" in _joined(events, Notice)
    assert "image" in model.last.results[0]
    assert not model.last.images


@pytest.mark.parametrize(
    "arguments",
    ['{"path": "a", "content": "de', {"path": "a", "content": "x"}],
    ids=["half", "all"],
)
async def test_a_cut_off_call_never_runs(start_with, model, repo, service, arguments):
    cut = Turn(calls=(ScriptedCall("write", arguments),), thought="Write it.", finish="length")
    model.will(cut, say("Sorry."))
    assert (await (await start_with(service)).run("Go.")).response == "Sorry."
    assert not (repo / "a").exists()
    assert "output limit" in model.last.entries[-1].text


@pytest.mark.parametrize(
    "mishap",
    [{"drop_after": -3}, {"end_after": 8}, {"failure_in_stream": "Overloaded"}],
    ids=["dropped", "ended", "failed"],
)
async def test_a_broken_stream_is_tried_again_and_nothing_of_it_counts(
    start_with, model, repo, service, mishap
):
    half = _thinking("Hmm.", call("write", path="a", content="x"), "Half of it. " * 5)
    model.will(replace(half, **mishap), say("Whole."))
    done = await (await start_with(service, retries=1)).run("Go.")
    assert (done.response, done.steps) == ("Whole.", 1), done
    assert not (repo / "a").exists()
    assert model.requests[0].body == model.requests[1].body


@pytest.mark.parametrize(("name", "error"), _errors(lambda kind: kind != "overflow"))
async def test_each_error_is_named(start_with, model, name, error):
    model.will(refusal(*WIRES[name].error(*error)))
    done = await (await start_with(name)).run("Go.")
    assert (done.error.kind, len(model.requests)) == (error[0], 1), done.error


@pytest.mark.parametrize(("name", "error"), _errors(lambda kind: kind == "overflow"))
async def test_an_overflow_leads_to_compaction(start_with, model, name, error):
    answer = " ".join(map(str, range(6000)))
    # Unless it names the window, the first only makes Piton ask for a shorter reply.
    refusals = [refusal(*WIRES[name].error(*error))] * (1 if "9000" in str(error) else 2)
    steps = [say(answer, piece=5000), *refusals, say("Done.")]
    model.respond = lambda request: steps.pop(0) if request.tools else say("NOTES")
    session = await start_with(name)
    await session.run("Talk.")
    events = [event async for event in session.stream("More.")]
    assert events[-1].response == "Done.", events[-1]
    assert NodeStarted("compact") in events
    assert "NOTES" in model.last.text


async def test_a_service_that_is_down(start_with, providers, service):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound and not listening, so that it refuses
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        providers[service]["base_url"] = f"http://{address}{WIRES[service].prefix}"
        error = (await (await start_with(service)).run("Go.")).error
    assert error.kind == "network"
    assert address in error.message


async def test_a_rate_limit_is_waited_out(start_with, model, service):
    status, body, headers = WIRES[service].refusal("rate_limit")
    model.will(refusal(status, body, headers | {"Retry-After": "0.01"}), say("Now."))
    assert (await (await start_with(service, retries=1)).run("Go.")).response == "Now."
    assert model.requests[0].body == model.requests[1].body


async def test_a_run_that_failed_can_go_on(start_with, model, service):
    model.will(_thinking("Look.", call("ls")), refuse("overload"), say("Done."))
    session = await start_with(service)
    assert (await session.run("Go.")).error.kind == "overload"
    assert (await session.run()).response == "Done."
    assert model.last.thoughts == ["Look."]


async def test_usage_counts_cached_tokens_once(start_with, model, service):
    model.will(_thinking("Look around.", call("ls")), say("Done, at some length.", piece=4))
    usage = (await (await start_with(service)).run("Go.")).usage
    assert usage.input_tokens == sum(request.tokens for request in model.requests)
    assert usage.output_tokens == 2 * OUTPUT_TOKENS
    assert usage.cached_tokens == (0 if service == "ollama" else 2 * CACHED_TOKENS)


async def test_extra_headers_and_parameters_arrive(start_with, providers, model, service):
    parameters = {
        "openai": {"service_tier": "flex"},
        "xai": {"user": "me"},
        "anthropic": {"metadata": {"user_id": "me"}},
        "bedrock": {"requestMetadata": {"team": "mine"}},
        "ollama": {"keep_alive": "1m"},
    }.get(service, {"top_p": 0.5})
    providers[service] |= {"headers": {"X-Team": "mine"}, "parameters": parameters}
    model.will(say("Hi."))
    await (await start_with(service)).run("Go.")
    assert model.last.headers["x-team"] == "mine"
    assert parameters.items() <= model.last.body.items()


async def test_effort_arrives_in_the_services_form(start_with, model, service):
    path = {
        "anthropic": "output_config.effort",
        "bedrock": "additionalModelRequestFields.output_config.effort",
        "cloudflare": "reasoning_effort",
        "compatible": "reasoning_effort",
        "gemini": "extra_body.google.thinking_config.thinking_level",
        "ollama": "think",
    }.get(service, "reasoning.effort")
    model.will(say("Hi."))
    await (await start_with(service, effort="high")).run("Go.")
    value = model.last.body
    for key in path.split("."):
        value = value[key]
    assert value == (True if service == "ollama" else "high")  # only gpt-oss has levels there


@pytest.mark.parametrize("has_key", [True, False])
async def test_no_other_key_arrives(start_with, providers, model, monkeypatch, service, has_key):
    usual = [name for each in SERVICES.values() for name in each.key_variables]
    for variable in [*usual, "ANTHROPIC_AUTH_TOKEN", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"]:
        if (service, variable) != ("bedrock", "AWS_BEARER_TOKEN_BEDROCK"):
            monkeypatch.setenv(variable, "usual-secret")
    if not has_key:  # as for a gateway that needs none
        providers[service].pop("api_key_env", None)
        monkeypatch.setattr(WIRES[service], "is_authorised", lambda headers: True)
    model.will(say("Hi."))
    assert (await (await start_with(service)).run("Go.")).response == "Hi."

    own = "AKIDOFBEDROCK" if service == "bedrock" else f"key-of-{service}"
    assert not has_key or own in str(model.last.headers)
    for request in model.requests + model.lookups:
        sent = json.dumps([request.headers, request.body]).replace(own, "")
        assert not [s for s in ("usual-secret", "key-of-", "AKID", "secret-of-") if s in sent]


async def test_a_large_argument_in_small_pieces_arrives_whole(start_with, model, repo, service):
    content = "".join(f'{n:06} "é" \\ {{}} padding padding\n' for n in range(6500))
    writing = replace(call("write", path="big", content=content), piece=20)
    model.will(writing)
    await (await start_with(service, max_steps=1)).run("Go.")
    assert (repo / "big").read_text() == content


@pytest.mark.parametrize(("first", "second"), list(permutations(WIRES, 2)))
async def test_a_switch_in_mid_loop(start_with, model, repo, picture, first, second):
    model.will(
        _thinking("A's idea.", together(bash("touch a"), call("read", path="dot.png")), "From A."),
        _thinking("B's idea.", bash("touch b"), "From B."),
        _thinking("A's next.", call("ls")),
        say("Done."),
    )
    session = await start_with(first, mode="default", sandbox="none")
    done = await session.run("Go.")
    for name in (second, first):
        assert done.status == "needs_approval", done
        await session.switch_model(f"{name}:{WIRES[name].model}")
        await session.approve(done.pending[0].id)
        done = await session.run()

    assert done.response == "Done.", done
    assert [request.wire.name for request in model.requests] == [first, second, first, first]
    assert {"a", "b"} <= {path.name for path in repo.iterdir()}
    assert _is_the_picture(model.requests[1].images)
    assert _is_the_picture(model.last.images)
    assert [tool for tool, _ in model.last.calls] == ["bash", "read", "bash", "ls"]
    assert model.last.texts("assistant") == ["From A.", "From B.", ""]
    assert model.last.thoughts[-1] == "A's next."
