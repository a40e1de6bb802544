import pytest

from piton.graph import UsageError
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
