"""What is particular to one service."""

import json
import os
import time
from dataclasses import replace

import pytest
from PIL import Image

from piton.core.catalog import SERVICES
from piton.core.settings import Settings
from piton.graph import NodeStarted, Thought, Traffic, UsageError
from piton.providers.endpoints import find_endpoint
from piton.providers.model import connect
from support.anthropic_wire import OLDER_MODEL
from support.base_wire import LISTED_REPLY, LISTED_WINDOW, seal
from support.bedrock_wire import ON_DEMAND_MODEL, UNSTREAMED_MODEL
from support.model_server import WIRES
from support.script import ScriptedCall, Turn, call, refusal, say

claude = pytest.mark.parametrize("service", ["anthropic", "bedrock"])


def _looks(thought="Look.", **more):
    return replace(call("ls"), thought=thought, **more)


@pytest.fixture
def greet(start_with, model):
    """Gives the request that a new session sends."""

    async def greet(name, **options):
        model.will(say("Hi."))
        done = await (await start_with(name, **options)).run("Go.")
        assert done.response == "Hi.", done
        return model.last

    return greet


@pytest.fixture
def listed(providers):
    async def listed(name):
        client = connect(find_endpoint(Settings(providers=providers), dict(os.environ), name))
        try:
            return await client.listed()
        finally:
            await client.close()

    return listed


@pytest.mark.parametrize("service", WIRES)
async def test_a_listing_has_the_ids_that_requests_use(listed, service):
    assert WIRES[service].model in await listed(service)


async def test_listings_tell_what_a_model_can_do(listed, model):
    facts = {
        name: (await listed(name))[WIRES[name].model]
        for name in ("anthropic", "openrouter", "cloudflare")
    }
    assert {(each.window, each.vision) for each in facts.values()} == {(LISTED_WINDOW, True)}
    assert facts["anthropic"].longest_reply == facts["openrouter"].longest_reply == LISTED_REPLY
    assert set(facts["anthropic"].efforts) >= {"low", "high", "max"}
    plain = (await listed("openrouter")).get("plain/text")
    assert plain is None or (plain.vision, plain.tools) == (False, False)
    model.listing["max_model_len"] = 8000
    assert (await listed("compatible"))["scripted"].window == 8000


async def test_bedrock_lists_only_what_can_be_called(listed):
    assert set(await listed("bedrock")) == {
        WIRES["bedrock"].model,
        UNSTREAMED_MODEL,
        ON_DEMAND_MODEL,
    }


@pytest.mark.parametrize(
    ("service", "variable"),
    [(name, key) for name in WIRES if name in SERVICES for key in SERVICES[name].key_variables],
)
async def test_the_usual_variables_are_enough(
    greet, providers, model, monkeypatch, service, variable
):
    providers[service] = {"api": "responses"} if service == "openai" else {}
    monkeypatch.setenv(SERVICES[service].url_variable, model.url_of(service))
    monkeypatch.setenv(variable, "usual-key")
    headers = (await greet(service)).headers
    assert (headers.get("x-api-key") or headers["authorization"]).split()[-1] == "usual-key"


@pytest.mark.parametrize("service", ["openai", "xai", "cloudflare"])
async def test_a_session_keeps_to_one_cache(start_with, model, service):
    model.will(*[_looks(), say("Done.")] * 2)
    for _ in range(2):
        await (await start_with(service)).run("Go.")
    a, b, c, d = (
        r.headers["x-session-affinity"] if service == "cloudflare" else r.body["prompt_cache_key"]
        for r in model.requests
    )
    assert a == b != c == d


@pytest.mark.parametrize("service", ["openai", "xai", "anthropic", "bedrock", "openrouter"])
async def test_reasoning_with_nothing_after_it_does_not_spoil_the_history(
    start_with, model, service
):
    model.will(Turn(thought="On and on", finish="length"), _looks(), say("Done."))
    assert (await (await start_with(service)).run("Go.")).response == "Done."


@pytest.mark.parametrize("name", ["deepseek-v4", "kimi-k2.7", "mistral-large"])
async def test_a_demanding_model_takes_over_from_another(start_with, model, name):
    model.will(call("ls"), say("One."), _looks(), say("Two."))
    session = await start_with("anthropic")
    await session.run("Go.")
    await session.switch_model(f"compatible:{name}")
    assert (await session.run("Again.")).response == "Two."
    assert model.last.thoughts[-1] == "Look."


async def test_openrouter_routing_and_attribution(greet, providers):
    plain = await greet("openrouter")
    assert not {"provider", "models", "debug"} & set(plain.body)
    routing = {"order": ["Anthropic", "Google"], "allow_fallbacks": False}
    routing["require_parameters"] = True
    providers["openrouter"] |= routing | {"fallback_models": ["a/b", "c/d"]}
    providers["openrouter"] |= {"referer": "https://app.invalid", "title": "Mine"}
    request = await greet("openrouter")
    assert request.body["provider"] == routing
    assert request.body["models"][-2:] == ["a/b", "c/d"]
    assert request.headers["http-referer"] == "https://app.invalid"
    assert request.headers["x-openrouter-title"] == "Mine"


async def test_openrouter_echoes_the_upstream_request_when_debugging(start_with, model):
    model.will(say("Hi."))
    session = await start_with("openrouter", debug_llm=True)
    traffic = [event async for event in session.stream("Go.") if isinstance(event, Traffic)]
    assert "as-sent-upstream" in str(traffic)
    assert "key-of-openrouter" not in str(traffic)


async def test_openrouter_shows_the_upstream_error(start_with, model):
    error = WIRES["openrouter"].error(None, 400, "Provider returned error", "tools.0: bad schema")
    model.will(refusal(*error))
    error = (await (await start_with("openrouter")).run("Go.")).error
    assert error.kind == "request"
    assert "tools.0: bad schema" in error.message
    assert "Upstream Inc" in error.message


async def test_openrouter_waits_when_credit_is_only_held_up(start_with, model):
    status, body, _ = WIRES["openrouter"].refusal("credit")
    model.will(refusal(status, body, {"Retry-After": "0.01"}), say("Now."))
    assert (await (await start_with("openrouter", retries=1)).run("Go.")).response == "Now."


async def test_cloudflare_ids_need_no_at_sign(greet):
    assert (await greet("cloudflare:cf/qwen/qwen3")).model == "@cf/qwen/qwen3"


def test_cloudflare_needs_an_account():
    settings, key = Settings(model="cloudflare:cf/a/b"), {"CLOUDFLARE_API_TOKEN": "k"}
    with pytest.raises(UsageError, match="CLOUDFLARE_ACCOUNT_ID"):
        find_endpoint(settings, key)
    url = find_endpoint(settings, key | {"CLOUDFLARE_ACCOUNT_ID": "12ab"}).url
    assert url == "https://api.cloudflare.com/client/v4/accounts/12ab/ai/v1"


async def test_bedrock_signs_for_the_region_of_the_settings(greet, providers):
    assert "/us-east-1/bedrock/" in (await greet("bedrock")).headers["authorization"]
    providers["bedrock"]["region"] = "eu-west-3"
    assert "/eu-west-3/bedrock/" in (await greet("bedrock")).headers["authorization"]


async def test_a_bedrock_profile_gives_the_keys_and_the_region(greet, providers, home, monkeypatch):
    (home.parent / ".aws").mkdir()
    (home.parent / ".aws" / "config").write_text(
        "[profile work]\nregion = ap-south-1\naws_access_key_id = WORK\naws_secret_access_key = s\n"
    )
    monkeypatch.delenv("AWS_REGION")
    providers["bedrock"]["profile"] = "work"
    signed = (await greet("bedrock")).headers["authorization"]
    assert "Credential=WORK/" in signed
    assert "/ap-south-1/" in signed


async def test_bedrock_takes_a_token_from_a_variable_of_ones_own(greet, providers, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("MY_TOKEN", "mine")
    providers["bedrock"]["api_key_env"] = "MY_TOKEN"
    assert (await greet("bedrock")).headers["authorization"] == "Bearer mine"


@pytest.mark.parametrize("service", WIRES)
async def test_a_history_of_calls_goes_on_with_all_tools_off(start_with, model, service):
    model.will(_looks(), say("One."), say("Two."))
    session = await start_with(service)
    await session.run("Go.")
    await session.disable_tools(*session.tools)
    assert (await session.run("Again.")).response == "Two."
    assert not set(model.last.tools) & set(session.tools)


async def test_a_bedrock_model_that_cannot_stream_calls(start_with, model):
    model.will(call("read", path="absent"), say("Done."))
    done = await (await start_with(f"bedrock:{UNSTREAMED_MODEL}")).run("Go.")
    assert done.response == "Done.", done
    assert done.usage.output_tokens == 14
    assert sum(request.path.endswith("-stream") for request in model.requests) <= 1


async def test_bedrock_says_that_claude_needs_an_inference_profile(start_with):
    error = (await (await start_with("bedrock:anthropic.claude-sonnet-5-6")).run("Go.")).error
    assert "inference profile" in error.message


@pytest.mark.parametrize(
    ("name", "marker", "is_marked"),
    [
        ("anthropic", "cache_control", True),
        ("openrouter", "cache_control", True),
        ("bedrock", "cachePoint", True),
        (f"bedrock:{ON_DEMAND_MODEL}", "cachePoint", False),
    ],
)
async def test_the_cache_is_marked_up_to_the_last_message(
    start_with, model, name, marker, is_marked
):
    model.will(*[call("ls", path="." + "/" * n) for n in range(5)], say("Done."))
    assert (await (await start_with(name)).run("Go.")).response == "Done."
    assert (marker in model.last.body or marker in json.dumps(model.last.messages[-1])) == is_marked


@claude
async def test_recent_claude_thinks_adaptively(greet, service):
    body = (await greet(service, effort="max")).body
    assert body.get("additionalModelRequestFields", body)["thinking"]["type"] == "adaptive"


async def test_older_claude_is_given_a_budget(greet):
    request = await greet(f"anthropic:{OLDER_MODEL}", effort="high")
    assert request.body["thinking"]["type"] == "enabled"


@pytest.mark.parametrize("service", ["anthropic", "bedrock", "gemini", "ollama"])
@pytest.mark.parametrize("effort", ["none", "minimal", "xhigh"])
async def test_an_effort_that_the_model_lacks_is_not_sent(greet, service, effort):
    await greet(service, effort=effort)


@claude
async def test_redacted_thinking_goes_back_unseen(start_with, model, service):
    model.will(_looks("Hidden.", is_redacted=True), say("Done."))
    events = [event async for event in (await start_with(service)).stream("Go.")]
    assert model.last.thoughts == ["Hidden."]
    assert not [event for event in events if isinstance(event, Thought)]


@claude
async def test_thinking_survives_a_change_of_tools(start_with, model, service):
    session = await start_with(service)
    for change in (session.enable_tools, session.disable_tools, session.enable_tools):
        await change("grep")
        thought = f"Step {len(model.requests)}."
        model.will(_looks(thought), say("Done."))
        assert (await session.run("Go.")).response == "Done."
        assert model.last.thoughts[-1] == thought


@claude
async def test_thinking_survives_a_compaction(start_with, model, repo, service):
    steps = []
    for n in range(12):
        (repo / f"f{n}").write_text(f"line of file {n}\n" * 150)
        steps.append(replace(call("read", path=f"f{n}"), thought=f"File {n}."))
    steps.append(say("All read."))
    model.respond = lambda request: steps.pop(0) if request.tools else say("NOTES")
    session = await start_with(service, context_window=10_000, masking=False)
    events = [event async for event in session.stream("Read all.")]
    assert events[-1].response == "All read.", events[-1]
    assert NodeStarted("compact") in events
    assert any("NOTES" in request.text and request.thoughts for request in model.requests)


@claude
async def test_a_reply_that_fills_the_window_runs_no_call(start_with, model, repo, service):
    cut = (ScriptedCall("write", {"path": "a", "content": "x"}),)
    steps = [Turn(calls=cut, finish="model_context_window_exceeded")]
    model.respond = lambda request: steps.pop() if steps else say("Sorry.")
    await (await start_with(service)).run("Go.")
    assert not (repo / "a").exists()


async def test_gemini_is_given_the_pause_that_it_asks_for(start_with, model):
    body = WIRES["gemini"].error_body(429, "Quota exceeded.", "RequestsPerMinute", delay="0.3s")
    times = []
    turns = [refusal(429, body, {}), say("Now.")]
    model.respond = lambda request: times.append(time.monotonic()) or turns.pop(0)
    assert (await (await start_with("gemini", retries=1)).run("Go.")).response == "Now."
    assert times[1] - times[0] >= 0.3

    body = WIRES["gemini"].error_body(429, "Quota exceeded.", "RequestsPerMinute", delay="3600s")
    turns.append(refusal(429, body, {}))
    assert (await (await start_with("gemini", retries=1)).run("Go.")).error.kind == "rate_limit"


async def test_a_gemini_signature_may_come_after_its_call(start_with, model):
    function = {"id": "", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    signed = {"extra_content": {"google": {"thought_signature": seal("gemini", "Late.")}}}
    model.will(Turn(deltas=[{"tool_calls": [function]}, {"tool_calls": [signed]}]), say("Done."))
    assert (await (await start_with("gemini")).run("Go.")).response == "Done."
    assert (model.last.calls, model.last.thoughts) == ([("ls", {})], ["Late."])


async def test_ollama_is_asked_only_for_what_the_model_can_do(greet, start_with, model, repo):
    model.capabilities = ["completion", "tools"]
    assert not (await greet("ollama", effort="high")).body.get("think")
    Image.new("RGB", (32, 32)).save(repo / "a.png")
    with pytest.raises(UsageError, match="image"):
        await (await start_with("ollama")).run("Look.", images=[repo / "a.png"])


async def test_gpt_oss_on_ollama_takes_a_level_of_effort(greet, model):
    model.listing["id"] = "gpt-oss:20b"
    assert (await greet("ollama:gpt-oss:20b", effort="high")).body["think"] == "high"


async def test_an_ollama_model_without_tools_is_named_as_such(start_with, model):
    model.capabilities = ["completion"]
    assert "tools" in (await (await start_with("ollama")).run("Go.")).error.message
