import json
import os
import secrets
import signal
import subprocess
from contextlib import AsyncExitStack, ExitStack, closing

import psycopg
import pytest
from hypothesis import settings

from piton.graph import Agent
from support.docker import running_daemon
from support.machine import PITON, git
from support.model_server import WIRES, ModelServer
from support.postgres import running_server
from support.script import say
from support.terminal import Terminal

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=300
)
settings.load_profile("seeded")
# A background job starts with Ctrl-C ignored, and one under nohup with hang-ups. Piton would
# inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

_OWN_PREFIXES = (
    "PITON_",
    "OPENAI_",
    "OLLAMA_",
    "SERPER_",
    "JINA_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_",
    "OPENROUTER_",
    "XAI_",
    "CLOUDFLARE_",
    "AWS_",
    "LANGSMITH_",
    "LANGCHAIN_",
    "GIT_",
    "XDG_",
    "TMUX",
    "DOCKER_",
)


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
    assert not server.problems


@pytest.fixture
def home(tmp_path, monkeypatch):
    """PITON_HOME, in a new home folder. Nothing of the user's own set-up reaches the test."""
    for name in os.environ:
        if name.startswith(_OWN_PREFIXES) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    folder = tmp_path / "home" / ".piton"
    folder.mkdir(parents=True, mode=0o700)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return folder


@pytest.fixture
def repo(tmp_path, monkeypatch, home, model):
    """The current folder: an empty repository, with Piton pointed at the fake model."""
    folder = tmp_path / "repo"
    folder.mkdir()
    git(folder, "init", "-q")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PITON_MODEL", "openai:scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("OLLAMA_HOST", model.url)
    return folder


@pytest.fixture
async def open_agent(repo):
    async with AsyncExitStack() as agents:
        yield lambda **options: agents.enter_async_context(Agent(**options))


@pytest.fixture
def start(open_agent):
    """Opens a new session."""

    async def start(**options):
        return await (await open_agent(**options)).new_session()

    return start


@pytest.fixture
def providers(repo, model, monkeypatch):
    """Settings that point each service at its mock, with the key `key-of-NAME`. Change at will."""
    tables = {name: {"type": name, "base_url": model.url_of(name)} for name in WIRES}
    tables["compatible"]["type"] = "openai"
    tables["openai"]["api"] = "responses"
    for name in tables.keys() - {"bedrock"}:
        tables[name]["api_key_env"] = f"KEY_OF_{name.upper()}"
        monkeypatch.setenv(f"KEY_OF_{name.upper()}", f"key-of-{name}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDOFBEDROCK")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret-of-bedrock")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK", model.url_of("bedrock"))
    model.capabilities += ["thinking", "vision"]
    return tables


@pytest.fixture
def start_with(start, providers):
    """Opens a session with a service's usual model, or with SERVICE:MODEL."""

    def start_with(name, **options):
        name = name if ":" in name else f"{name}:{WIRES[name].model}"
        usual = {"model": name, "providers": providers, "mode": "yolo", "retries": 0}
        return start(**usual | options)

    return start_with


@pytest.fixture
def results_of(start, model):
    """Runs these turns, approving everything, and gives the results as the model gets them."""

    async def results_of(*turns, **options):
        model.will(*turns, say("Done."))
        done = await (await start(**{"mode": "yolo"} | options)).run("Go.")
        assert done.status == "done", done
        return model.last.results

    return results_of


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def piton(repo):
    """Runs the installed command."""

    def piton(*arguments, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        ran = subprocess.run([PITON, *arguments], capture_output=True, text=True, **options)
        assert "Traceback" not in ran.stderr, ran.stderr
        return Finished(ran.args, ran.returncode, ran.stdout, ran.stderr)

    return piton


@pytest.fixture
def terminal(repo):
    with ExitStack() as terminals:
        yield lambda *arguments, **size: terminals.enter_context(
            closing(Terminal(*arguments, **size))
        )


@pytest.fixture(scope="session")
def docker_daemon():
    with running_daemon() as address:
        yield address


@pytest.fixture(scope="session")
def postgres_server():
    with running_server() as address:
        yield address


@pytest.fixture
def postgres(postgres_server, home, monkeypatch):
    """Points Piton at a new PostgreSQL database, and gives its address."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres_server.format("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    monkeypatch.setenv("PITON_DATABASE_URL", postgres_server.format(name))
    return postgres_server.format(name)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The test runs once on each. None is SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None
