"""Retries, fallbacks, cost and images, which are the same for every provider."""

import base64
import io
from email.utils import formatdate
from time import time

import pytest
from PIL import Image

from piton.core.settings import Settings
from piton.graph import Retrying, UsageError
from piton.providers.endpoints import find_endpoint
from piton.providers.failures import refused
from support.script import Turn, call, fail, say

_BUSY = fail(503, retry_after="0.01")


@pytest.fixture
def priced(model):
    """Each reply of the fake model has seven tokens, so it costs seven cents."""
    models = {"scripted": {"price": {"input": 0, "output": 10_000}}}
    provider = {"type": "openai", "base_url": f"{model.url}/v1", "models": models}
    return {"model": "paid:scripted", "providers": {"paid": provider}}


async def test_each_retry_is_announced_and_sends_the_same_request(start, model):
    model.will(fail(429, retry_after="0.01"), Turn("Ha", drop_after=2), say("Now."))
    events = [event async for event in (await start()).stream("Go.")]
    first, second = (event for event in events if isinstance(event, Retrying))
    assert (first.kind, first.seconds, first.attempt, first.attempts) == ("rate_limit", 0.01, 1, 4)
    assert (second.kind, second.attempt) == ("network", 2)
    assert model.requests[0].body == model.last.body
    assert events[-1].response == "Now."


def test_retry_after_may_be_a_date():
    endpoint = find_endpoint(Settings(model="ollama:x"), {})
    error = refused(endpoint, 429, "", {"retry-after": formatdate(time() + 1000, usegmt=True)})
    assert 900 < error.retry_after <= 1000


async def test_fallbacks_are_tried_in_order_for_one_run(start, model):
    model.will(*[_BUSY] * 4, call("ls"), say("From the third."), say("From the first."))
    session = await start(fallback_models=["openai:second", "openai:third"], retries=1)
    done = await session.run("Go.")
    assert (done.response, len(done.notices)) == ("From the third.", 2)
    await session.run("Again.")
    asked = [request.body["model"] for request in model.requests]
    assert asked == ["scripted"] * 2 + ["second"] * 2 + ["third"] * 2 + ["scripted"]


async def test_with_no_model_left_the_run_parks_and_goes_on_later(start, model):
    model.will(_BUSY, _BUSY, say("Back."))
    session = await start(fallback_models=["openai:second"], retries=0)
    assert (await session.run("Go.")).error.kind == "overload"
    assert (await session.run()).response == "Back."
    assert model.last.body == model.requests[0].body


async def test_an_unknown_400_leaves_the_history_whole(start, model):
    model.will(call("ls"), fail(400, "Something is off"), say("Done."))
    session = await start(fallback_models=["openai:second"])
    assert (await session.run("Go.")).error.kind == "request"
    await session.run()
    assert model.last.body == model.requests[1].body


async def test_a_limit_on_cost_stops_before_the_next_call_until_it_is_raised(start, model, priced):
    model.will(call("ls"), call("find", pattern="x"), say("Done."))
    session = await start(**priced, max_cost=0.1)
    done = await session.run("Go.")
    assert (done.status, done.usage.cost) == ("limit", pytest.approx(0.14))
    assert [(await session.run(again)).status for again in (None, None, "Please.")] == ["limit"] * 3
    assert len(model.requests) == 2
    await session.configure(max_cost=1)
    assert (await session.run()).response == "Done."


async def test_a_server_that_counts_no_tokens_still_meets_the_limit(start, model, priced):
    priced["providers"]["paid"]["parameters"] = {"stream_options": {"include_usage": False}}
    model.will(call("ls"))
    assert (await (await start(**priced, max_cost=0.01)).run("Go.")).status == "limit"


async def test_a_limit_on_cost_needs_the_price_of_every_model(start, priced):
    with pytest.raises(UsageError, match="price of openai:scripted"):
        await start(max_cost=1)
    with pytest.raises(UsageError, match="price of openai:other"):
        await start(**priced, max_cost=1, fallback_models=["openai:other"])


async def test_a_huge_image_is_shrunk_as_it_enters(results_of, model, repo):
    Image.new("RGB", (9000, 4500), "red").save(repo / "wide.PNG")
    await results_of(call("read", path="wide.PNG"))
    url = model.last.messages[-1]["content"][1]["image_url"]["url"]
    sent = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert (sent.size, sent.getpixel((0, 0))) == ((1568, 784), (255, 0, 0))


@pytest.mark.parametrize("status", [400, 413])
async def test_an_image_that_the_server_refuses_leaves_the_view(start, model, repo, status):
    Image.new("RGB", (9, 9)).save(repo / "a.png")
    replies = [call("ls"), say("Hi.")]
    model.respond = lambda request: fail(status) if request.images else replies.pop(0)
    session = await start()
    done = await session.run("Look.", images=["a.png"])
    assert done.response == "Hi."
    assert "not shown a.png" in done.notices[0]
    assert "a.png is an image that you cannot be shown" in model.last.text
    assert len(model.requests) == 3
    assert (await session.messages())[0].images


async def test_a_broken_image_is_refused_before_anything_is_sent(start, repo):
    (repo / "a.png").write_bytes(b"\x89PNG\r\n\x1a\nhalf")
    with pytest.raises(UsageError, match=r"a\.png is not a whole PNG"):
        await (await start()).run("Look.", images=["a.png"])


def test_the_model_commands_and_the_countdown(terminal, model, home):
    (home / "config.toml").write_text("# Mine.\nmax_steps = 9\n")
    model.will(fail(429, retry_after="3"), say("Hello."))
    screen = terminal("--no-tui")
    screen.send("/model openai:other --save")
    screen.send("/effort high")
    screen.send("Hi.")
    screen.sees("Retry 1 of 4 in 1 s")
    screen.sees("Hello.")
    screen.send("/stats")
    screen.sees("unknown", times=3)
    assert (model.last.body["model"], model.last.body["reasoning_effort"]) == ("other", "high")
    assert (home / "config.toml").read_text() == '# Mine.\nmax_steps = 9\nmodel = "openai:other"\n'


async def test_a_server_that_counts_the_reply_against_its_window(start, model):
    def respond(request):
        total = request.size // 4 + request.body["max_tokens"]
        return fail(400, "Exceeds the context size") if total > 16_384 else say("Hi.")

    model.respond = respond
    assert (await (await start()).run("Go.")).response == "Hi."
    assert model.last.body["max_tokens"] > 3000


async def test_a_broken_fallback_does_not_end_the_chain(start, model):
    model.will(_BUSY, fail(404), say("Third."))
    session = await start(fallback_models=["openai:second", "openai:third"], retries=0)
    assert (await session.run("Go.")).response == "Third."


async def test_a_broken_stream_counts_toward_the_limit(start, model, priced):
    model.will(say("word " * 300, drop_after=50))
    session = await start(**priced, max_cost=0.01)
    assert [(await session.run(m)).status for m in ("Go.", None)] == ["error", "limit"]


async def test_llama_on_bedrock_gets_no_text_beside_calls_or_results(start_with, model):
    model.will(Turn("I will.", call("write", path="a", content="").calls), say("Fine."))
    session = await start_with("bedrock:us.meta.llama3-3-70b-instruct-v1:0", mode="default")
    await session.run("Go.")
    assert (await session.run("No, stop.")).response == "Fine."
