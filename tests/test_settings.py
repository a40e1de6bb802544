import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from piton.core import layers
from piton.core.saving import save_settings
from piton.graph import UsageError
from support.machine import PITON, write_files
from support.script import say

_CONFIG = """# café
model = "gateway:scripted"
max_steps = 5

[providers.gateway]
type = "openai"
base_url = "{url}/v1"

[providers.gateway.models.scripted]
label = "Team coder"
context_window = 40000
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_the_users_file_is_read_however_it_was_saved(
    start, model, home, monkeypatch, encoding
):
    monkeypatch.delenv("PITON_MODEL")
    (home / "config.toml").write_text(_CONFIG.format(url=model.url), encoding, newline="\r\n")
    model.will(say("Hi."))
    session = await start()
    await session.run("Go.")
    assert (session.model, model.last.body["max_tokens"]) == ("gateway:scripted", 10_000)


async def test_flags_beat_variables_which_beat_the_file(start, home, monkeypatch):
    (home / "config.toml").write_text("max_steps = 1\nmax_tokens = 1\nstall_timeout = 1")
    (home / ".env").write_text("PITON_MAX_TOKENS=9\nPITON_DISABLED_TOOLS='[\"ls\"]'")
    monkeypatch.setenv("PITON_MAX_STEPS", "2")
    monkeypatch.setenv("PITON_MAX_TOKENS", "2")
    settings = (await start(max_steps=3)).settings
    assert (settings.stall_timeout, settings.max_tokens, settings.max_steps) == (1, 2, 3)
    assert settings.disabled_tools == ["ls"]


async def test_a_projects_own_env_file_is_never_loaded(start, repo):
    (repo / ".env").write_text("PITON_MODE=yolo")
    assert (await start()).settings.mode == "default"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_step = 3", "config.toml: max_step: no such setting; did you mean max_steps"),
        ('max_steps = "many"', "config.toml: max_steps: Input should be a valid integer"),
        ("[providers.x]\nbase_url = 'http://a'", "config.toml: providers.x.type: Field required"),
        ("a = 1\nmodel = oops", "config.toml is not valid TOML: .*line 2"),
    ],
)
async def test_a_mistake_is_named_and_the_file_left_alone(start, home, text, message):
    (home / "config.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        await start()
    assert (home / "config.toml").read_text() == text


async def test_a_bad_variable_is_named(start, monkeypatch):
    monkeypatch.setenv("PITON_CONTEXT_WINDOW", "large")
    with pytest.raises(UsageError, match="PITON_CONTEXT_WINDOW: context_window"):
        await start()


@pytest.fixture
def system(tmp_path, monkeypatch):
    """The folder that stands for /etc/piton."""
    monkeypatch.setattr(layers, "SYSTEM_DEFAULTS", tmp_path / "defaults.toml")
    monkeypatch.setattr(layers, "SYSTEM_OVERRIDE", tmp_path / "override.toml")
    return tmp_path


async def test_system_defaults_lie_lowest_and_the_override_highest(start, home, system):
    (system / "defaults.toml").write_text("retries = 1\nmax_tokens = 1\npermissions.deny = ['ls']")
    (system / "override.toml").write_text("mode = 'default'\npermissions.deny = ['bash']")
    (home / "config.toml").write_text("max_tokens = 2\npermissions.deny = ['find']")
    session = await start(mode="yolo")
    settings = session.settings
    assert (settings.retries, settings.max_tokens, settings.mode) == (1, 2, "default")
    assert settings.permissions.deny == ["ls", "find", "bash"]
    with pytest.raises(UsageError, match=r"mode is fixed by .*override\.toml"):
        await session.access.set_mode("yolo")
    await session.access.set_mode("default")


async def test_the_override_beats_what_a_session_kept_while_it_stands(open_agent, model, system):
    agent = await open_agent()
    session = await agent.new_session()
    await session.access.set_mode("yolo")
    model.will(say("Hi."), say("Hi."))
    await session.run("Go.")
    for override, mode in [("mode = 'plan'", "plan"), ("", "yolo")]:
        await session.close()
        (system / "override.toml").write_text(override)
        session = await agent.resume(session.id)
        await session.rename("kept")
        assert session.settings.mode == mode


async def test_reloading_finds_a_new_key_and_trusts_nothing_new(start, home, repo):
    write_files(repo, {".piton/config.toml": "retries = 1"})
    configuration = (await start(trust_project=True)).configuration
    (home / ".env").write_text("NEW_KEY=1")
    write_files(repo, {".piton/config.toml": "permissions.allow = ['bash']"})
    configuration.reload()
    assert (configuration.environment["NEW_KEY"], configuration.settings.permissions.allow) == (
        "1",
        [],
    )
    (home / "config.toml").write_text("retries = 'many'")
    with pytest.raises(UsageError):
        configuration.reload()
    configuration.change(max_steps=7)


_BY_HAND = """# café, à la façon de la maison

model   = 'old:one'   # mine

# The team's server
[providers.team]
type = "openai"

# Never these
[permissions]
deny = [
  "bash",  # for now
]
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_saving_keeps_the_rest_as_it_was_written(home, encoding, newline):
    (real := home / "dotfiles.toml").write_text(_BY_HAND, encoding, newline=newline)
    real.chmod(0o640)
    (home / "config.toml").symlink_to(real)
    save_settings(
        home / "config.toml", {"model": "team:two", "providers": {"team": {"title": "T"}}}
    )
    wanted = _BY_HAND.replace("old:one", "team:two").replace('ai"\n', 'ai"\ntitle = "T"\n')
    assert real.read_bytes() == wanted.replace("\n", newline).encode(encoding)
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "text",
    [
        "providers.a.type = 'xai'\nretries = 1",
        "providers = { a = { type = 'xai' } }",
        "[providers]\na.type = 'xai'",
        "[providers.a]\ntype = 'xai'\n[jail]\n[providers.c]\ntype = 'xai'\n",
    ],
)
def test_saving_works_in_every_layout(home, text):
    (path := home / "config.toml").write_text(text)
    values = {"model": "b:m", "providers": {"a": {"headers": {"X": "1"}}, "b": {"type": "ollama"}}}
    save_settings(path, values)
    assert tomllib.loads(path.read_text()) == layers.merged(tomllib.loads(text), values)


@pytest.mark.parametrize(("text", "steps"), [("model = oops", 1), ("typo = 1", 1), ("", 0)])
def test_saving_never_makes_or_resets_a_broken_file(home, text, steps):
    (path := home / "config.toml").write_text(text)
    with pytest.raises(UsageError):
        save_settings(path, {"max_steps": steps})
    assert (path.read_text(), [*home.iterdir()]) == (text, [path])


def test_saves_at_the_same_time_all_count(home):
    def save(name):
        save_settings(home / "config.toml", {"providers": {name: {"type": "xai"}}})

    with ThreadPoolExecutor() as pool:
        list(pool.map(save, "abcdef"))
    assert len(tomllib.loads((home / "config.toml").read_text())["providers"]) == 6


def test_config_gives_each_source_and_no_secret(piton, home, repo, monkeypatch):
    (home / "config.toml").write_text("""
        database_url = "postgresql://me:hunter2@db.invalid/piton?password=hunter2"
        permissions.deny = ["ls"]
        [providers.team]
        type = "openai"
        base_url = "https://hunter2@team.invalid/v1?key=hunter2"
        api_key_env = "TEAM_KEY"
        headers = { X-Team = "hunter2" }
        parameters = { api_key = "hunter2", max_tokens = 5 }
    """)
    (home / ".env").write_text("TEAM_KEY=hunter2")
    write_files(
        repo, {".piton/config.toml": "max_steps = 7\nmode = 'yolo'\npermissions.deny = ['find']"}
    )
    user, project = str(home / "config.toml"), str(repo / ".piton/config.toml")
    ran = piton("config", "--json")
    assert ran.json["max_steps"] == {"value": 7, "source": project}
    assert ran.json["mode"] == {"value": "default", "source": "default"}
    assert ran.json["model"]["source"] == "PITON_MODEL"
    assert ran.json["permissions.deny"]["source"] == f"{user}, {project}"
    assert ran.json["providers.team.parameters.max_tokens"] == {"value": 5, "source": user}
    assert ran.json["TEAM_KEY"] == {"value": "***", "source": str(home / ".env")}
    assert "Skipped mode" in ran.stderr
    assert "hunter2" not in ran.stdout + piton("config").stdout
    (home / "config.toml").write_text('providers.xai.api_key_env = "xai-hunter2"')
    ran = piton("config")
    assert ("not the key itself" in ran.stderr, "hunter2" in ran.stderr) == (True, False)


def test_config_imports_no_engine(repo):
    command = [sys.executable, "-X", "importtime", PITON, "config"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not [name for name in ("langgraph", "langchain", "httpx") if name in ran.stderr]
