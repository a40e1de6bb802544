"""A real model behind a real llama-server, a real Ollama and the embedded runtime."""

import importlib.util
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from piton.graph import Question, Text
from piton.providers import weights as hub
from support.machine import is_running, needs, unavailable, wait_until
from support.script import call, say

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
_HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    if not importlib.util.find_spec("gguf"):
        unavailable("the extra slow-tests is not installed")
    from small_model import write_gguf

    path = tmp_path_factory.mktemp("model") / "small.gguf"
    write_gguf(path)
    return path


@contextmanager
def _serving(command, url, environment):
    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as server:
        try:
            wait_until(is_up, 60)
            yield
        finally:
            server.terminate()


@pytest.fixture(scope="module", params=["chat", "responses", "anthropic", "ollama", "local"])
def real(request, weights):
    """The options that point an agent at the server. llama-server speaks the first three."""
    if request.param == "local":
        cold = {"parameters": {"temperature": 0}}
        yield {"model": f"local:{weights}", "providers": {"local": cold}}
        return
    program = needs("ollama" if request.param == "ollama" else "llama-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    url = f"http://127.0.0.1:{port}"
    environment = os.environ | {
        "HOME": str(weights.parent),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
    }
    if request.param == "ollama":
        with _serving([program, "serve"], url, environment):
            recipe = shutil.copy(_HERE / "Modelfile", weights.parent)
            subprocess.run(
                [program, "create", "small", "-f", recipe],
                env=environment,
                check=True,
                capture_output=True,
            )
            yield {
                "model": "real:small",
                "providers": {"real": {"type": "ollama", "base_url": url}},
            }
    else:
        command = [program, "-m", weights, "--jinja"]
        command += [
            "--host",
            "127.0.0.1",
            "--port",
            port,
            "-c",
            "8192",
            "-np",
            "1",
            "--temp",
            "0",
            "--offline",
        ]
        with _serving(command, f"{url}/health", environment):
            provider = {"type": "openai", "base_url": f"{url}/v1", "api": request.param}
            if request.param == "anthropic":
                provider = {"type": "anthropic", "base_url": url}
            yield {"model": "real:small", "providers": {"real": provider}}


async def test_an_answer_streams(start, real):
    session = await start(**real, max_tokens=200)
    await session.disable_tools(*session.tools)
    events = [event async for event in session.stream("What is the capital of France?")]
    assert len([event for event in events if isinstance(event, Text)]) > 3
    assert "Paris" in events[-1].response
    assert events[-1].usage.input_tokens > 100


async def test_the_models_own_call_is_approved_and_changes_a_file(
    open_agent, start, model, repo, real
):
    # A model this small makes a call only by imitation, so the scripted one gives three examples.
    examples = await start(mode="yolo")
    await examples.disable_tools(*set(examples.tools) - {"write"})
    for name, word in [("a.txt", "apple"), ("b.txt", "bread"), ("c.txt", "cheese")]:
        model.will(call("write", path=name, content=word), say("Done."))
        await examples.run(f"Write {word} to {name}")
    await examples.close()

    session = await (await open_agent(**real, mode="default", max_steps=1, max_tokens=100)).resume()
    asked = []
    async for event in session.stream("Write honey to d.txt"):
        if isinstance(event, Question):
            asked.append((event.tool, (repo / "d.txt").exists()))
            await session.approve(event.id)
    assert asked == [("write", False)], event
    assert (repo / "d.txt").read_text() == "honey"
    assert (await session.run()).status in (
        "done",
        "limit",
        "needs_approval",
    )  # it takes the result


async def test_the_servers_overflow_is_understood(start, real):
    session = await start(**real, context_window=100_000)
    done = await session.run("one two three " * 4000)
    assert done.status == "limit", done
    assert "does not fit" in done.error.message


async def test_the_embedded_server_wants_its_key_and_ends_with_the_session(start, weights):
    session = await start(model=f"local:{weights}")
    assert (await session.facts()).window == 8192  # the model's own maximum
    model = session._services.model
    server = model._server.pid
    assert httpx.post(f"{model._address}/v1/chat/completions", json={}).status_code == 401
    await session.close()
    assert not is_running(server)


def test_a_file_downloads_from_the_real_hub():
    """No GGUF file need be in reach of a test machine, so it fetches the tokenizer."""
    path = hub.download(hub.HubFile("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json", 0))
    assert "<|im_start|>" in path.read_text()
