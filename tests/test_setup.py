import json
import os
import re
import socket
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from piton.core.catalog import SERVICES
from piton.core.home import environment
from support.machine import write_files
from support.script import fail, say

_SAMPLES = Path(__file__).parent / "samples" / "imports"


@pytest.fixture(autouse=True)
def nowhere(repo, monkeypatch):
    """A new user, with no model and no key. Every address leads to this one, which refuses."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        keys = [variable for service in SERVICES.values() for variable in service.key_variables]
        for name in ("PITON_MODEL", "OPENAI_BASE_URL", *keys):
            monkeypatch.delenv(name, raising=False)
        for name in ("OLLAMA_HOST", "HF_ENDPOINT", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, address)
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_HOME", str(repo.parent / "hub"))
        yield address


@pytest.fixture
def ollama(nowhere, model, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", model.url)


class _Hub(BaseHTTPRequestHandler):
    """Has the default model, as 2 MB of zeros."""

    repo, _, file = SERVICES["local"].default_model.rpartition("/")

    def do_HEAD(self):
        facts = {"id": self.repo, "siblings": [{"rfilename": self.file, "size": 2_000_000}]}
        body = bytes(2_000_000) if "/resolve/" in self.path else json.dumps(facts).encode()
        self.send_response(200)
        headers = {"Content-Length": len(body), "ETag": '"one"', "X-Repo-Commit": "a" * 40}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def downloads(nowhere, repo, monkeypatch):
    """Starts a hub, and gives a function that lists what has come from it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_address[1]}")
        yield lambda: [*(repo.parent / "hub").rglob("*.gguf")]
        hub.shutdown()


def saved(folder):
    return tomllib.loads((folder / "config.toml").read_text())


def pick(screen, label):
    screen.ends_with("(Enter for 1):")
    screen.press(re.findall(rf"^  (\w)  {re.escape(label)}", screen.text(), re.M)[-1])


def answer(screen, question, text):
    screen.ends_with(question)
    screen.type(text)


def test_one_key_press_leads_to_a_chat_and_is_remembered(terminal, ollama, model, home):
    model.will(say("Hello there."))
    screen = terminal("Greet me.")
    screen.sees("ollama:scripted (running at")
    screen.ends_with("(Enter for 1):")
    screen.press("Enter")
    screen.sees("Hello there.")
    assert saved(home) == {"model": "ollama:scripted"}


def test_offline_it_offers_a_file_an_address_or_the_tour(terminal, model, home):
    model.will(say("OK"))
    screen = terminal()
    screen.sees("A GGUF file")
    screen.sees("piton demo")
    pick(screen, "A server's address")
    answer(screen, "/v1:", model.url.removeprefix("http://"))
    pick(screen, "It needs none")
    answer(screen, "[scripted]:", "1")
    screen.sees("· server:scripted ·")
    assert saved(home)["providers"] == {"server": {"type": "openai", "base_url": f"{model.url}/v1"}}


def test_with_nothing_found_one_key_downloads_the_embedded_model(terminal, downloads, home):
    screen = terminal()
    screen.sees("(2 MB)")
    assert not downloads()
    pick(screen, "The embedded model")
    screen.sees("100%")
    screen.sees("Saved in")
    assert (len(downloads()), saved(home)["model"][:6]) == (1, "local:")


def test_a_named_model_is_downloaded_only_with_consent(terminal, piton, downloads):
    screen = terminal("--model", "local")
    pick(screen, "No")
    screen.sees("exit code 130")
    assert not downloads()
    assert piton("setup", "--provider", "local", "--yes", "--no-test").returncode == 0
    assert downloads()


def test_the_tour_can_be_taken_instead(terminal):
    screen = terminal()
    pick(screen, "None for now")
    screen.sees("The model here is a recording.")


def test_backing_out_saves_nothing(terminal, ollama, home):
    screen = terminal()
    screen.ends_with("(Enter for 1):")
    screen.press("C-c")
    screen.sees("exit code 130")
    assert not (home / "config.toml").exists()


def test_a_mistake_is_told_before_any_question(terminal, repo, home):
    write_files(repo, {".piton/config.toml": "mode = 'yolo'"})
    (home / "config.toml").write_text("max_step = 1")
    terminal().sees("did you mean max_steps?\nexit code 2")


def test_headless_it_uses_the_only_thing_found_and_a_resume_needs_none(
    piton, ollama, model, home, monkeypatch
):
    model.will(say("One."), say("Two."))
    ran = piton("-p", "Go.")
    assert (ran.stdout, "uses ollama:scripted" in ran.stderr) == ("One.\n", True)
    assert not (home / "config.toml").exists()

    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    ran = piton("--json", "Go.")
    assert ran.returncode == 2
    assert re.findall(r"--model (\w+):", ran.json["error"]["message"]) == ["anthropic", "ollama"]
    assert piton("-p", "-c", "Again.").stdout == "Two.\n"


def test_headless_with_nothing_it_names_the_choices_and_downloads_nothing(piton):
    ran = piton("-p", "Go.")
    assert (ran.returncode, "piton demo" in ran.stderr) == (2, True)
    for arguments in (["-p", "Go.", "--model", "local"], ["setup", "--provider", "local"]):
        ran = piton(*arguments)
        assert (ran.returncode, "--yes" in ran.stderr) == (2, True)


def test_a_script_can_set_up_a_server_and_its_key(piton, model, home):
    (home / ".env").write_text("# mine\r\nOTHER=1", "utf-8-sig")
    model.will(say("OK"), say("Hi."))
    flags = ["--provider", "team", "--base-url", f"{model.url}/v1", "--key-stdin", "--json"]
    ran = piton("setup", "--user", *flags, input="s3'cret#\n")
    assert ran.json["model"] == "team:scripted"
    assert "cret" not in ran.stdout + ran.stderr + (home / "config.toml").read_text()
    assert ((home / ".env").stat().st_mode & 0o777, environment(home)["OTHER"]) == (0o600, "1")
    assert piton("-p", "Go.").stdout == "Hi.\n"
    assert model.last.headers["authorization"] == "Bearer s3'cret#"


def test_a_key_does_not_follow_a_provider_to_a_new_address(piton, model, home, nowhere):
    team = ["setup", "--provider", "team", "--model", "scripted", "--base-url"]
    piton(*team, nowhere, "--key-stdin", "--no-test", input="old-key")
    model.will(say("OK"))
    assert piton(*team, f"{model.url}/v1").returncode == 0
    assert "old-key" not in str(model.last.headers)


def test_a_failed_test_call_saves_nothing(piton, ollama, model, home):
    model.will(fail(401))
    assert piton("setup", "--model", "ollama:scripted").returncode == 1
    assert not (home / "config.toml").exists()


@pytest.mark.parametrize(
    "flags",
    [
        "--user --project",
        "--provider nobody",
        "--model nameless",
        "--provider x --type telegraph",
        "--provider xai --key-env xai-s3cret",
        "--import missing.json",
    ],
)
def test_wrong_flags_exit_2(piton, home, flags):
    ran = piton("setup", *flags.split())
    assert (ran.returncode, "s3cret" in ran.stderr, os.listdir(home)) == (2, False, [])


def test_a_project_works_at_once_and_the_rest_of_its_file_stays_untrusted(piton, model, repo):
    write_files(repo, {".piton/config.toml": "mode = 'yolo'\n"})
    model.will(say("OK"), say("Hi."))
    piton("setup", "--project", "--base-url", f"{model.url}/v1", "--model", "scripted")
    done = piton("--json", "Go.").json
    assert (done["response"], done["notices"][0][:16]) == ("Hi.", "Skipped mode in ")

    path = repo / ".piton/config.toml"
    path.write_text((written := path.read_text()).replace("/v1", "/v2"))
    assert piton("config", "--json").json["model"]["value"] is None
    path.write_text(written)
    piton("trust", "--revoke")
    assert piton("config", "--json").json["model"]["value"] is None


def test_a_projects_link_is_not_written_through(piton, repo, home):
    (repo / ".piton").symlink_to(home)
    assert (piton("init", "--project").returncode, os.listdir(home)) == (2, [])


def test_auth_stores_a_key_unseen_and_switches(terminal, ollama, model, home):
    model.will(fail(401), say("OK"), say("Hello there."))
    screen = terminal("--model", "ollama:scripted", rows=80)
    screen.send("/auth")
    screen.ends_with("(Enter for 1):")
    screen.press("C-c")
    screen.sees("Nothing was saved.")
    screen.send("/auth")
    for key in ("wrong-s3cret", "right-s3cret"):
        pick(screen, "A server's address")
        answer(screen, "/v1:", f"{model.url}/v1")
        pick(screen, "Paste it")
        answer(screen, "The key:", key)
        answer(screen, "[scripted]:", "")
        if key.startswith("wrong"):
            pick(screen, "Start again")
            screen.sees("Which provider?", 3)
    screen.sees("now uses server:scripted")
    screen.send("Greet me.")
    screen.sees("Hello there.")
    assert model.last.headers["authorization"] == "Bearer right-s3cret"
    screen.send("/config")
    screen.sees("PITON_KEY_SERVER  ")
    assert "s3cret" not in screen.text()
    assert "wrong" not in (home / ".env").read_text()


def test_init_writes_a_file_whose_every_line_is_valid(piton, home, repo):
    path = home / "config.toml"
    assert piton("init").stdout == f"{path}\n"
    path.write_text(re.sub(r"^# (?=[\w.]+ = )", "", template := path.read_text(), flags=re.M))
    assert piton("config", "--json").json["max_cost"]["value"] == 5
    path.write_text("broken")
    assert (piton("init").returncode, path.read_text()) == (2, "broken")
    assert (piton("init", "--force").returncode, path.read_text()) == (0, template)
    assert piton("init", "--project", "--json").json == {"path": f"{repo}/.piton/config.toml"}


def test_models_lists_the_live_and_the_configured(piton, ollama, home, nowhere):
    (home / "config.toml").write_text(f"""
        model = "team:large"
        providers.team = {{ type = "openai", base_url = "{nowhere}", models.large.label = "Large" }}
    """)
    ran = piton("models", "--json")
    listed = [(entry["model"], entry["current"], entry["label"]) for entry in ran.json]
    assert listed == [("team:large", True, "Large"), ("ollama:scripted", False, "")]
    assert "team: " in ran.stderr
    assert piton("models", "team").returncode == 1


def test_doctor_says_how_to_mend_each_thing(piton, ollama, model, home):
    def checks():
        ran = piton("doctor", "--json")
        failed = {c["check"]: c["message"] for c in ran.json if c["status"] == "failed"}
        assert ran.returncode == bool(failed)
        return failed

    (home / ".env").touch()
    (home / ".env").chmod(0o644)
    failed = checks()
    assert "piton setup" in failed["keys"]
    assert "chmod 600" in failed[".env"]
    (home / ".env").chmod(0o600)
    (home / "config.toml").write_text("modle = 'ollama:scripted'")
    assert "did you mean" in checks()["settings"]
    (home / "config.toml").write_text("model = 'ollama:scripted'")
    model.will(say("OK"), fail(401))
    assert not checks()
    (home / "piton.db").write_text("not a database" * 100)
    assert checks().keys() == {"model", "database"}


def imported(piton, home, file):
    ran = piton("setup", "--import", str(file), "--json")
    assert ran.returncode == 0, ran.stderr
    written = [path.read_text() for path in home.glob("*") if path.suffix in (".toml", ".json")]
    assert "sample-secret" not in ran.stdout + ran.stderr + str(written)
    assert (home / ".env").stat().st_mode & 0o777 == 0o600
    return ran.json["not_converted"], saved(home)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_importing_from_propio(piton, home, repo, encoding):
    text = (_SAMPLES / "providers.json").read_text()
    (repo / "old.json").write_text(f"\n{text}\n\n", encoding, newline="\r\n")
    left, settings = imported(piton, home, "old.json")
    assert left == ["providers[2].debugEchoUpstreamBody", "providers[4].name", "providers[4].type"]
    desk, amazon, relay, workers = settings["providers"].values()
    assert settings["model"] == "relay:vendor/large"
    assert desk["models"] == {"small:8b": {"label": "Small", "context_window": 16384}}
    assert (amazon["region"], workers["account_id"]) == ("eu-north-1", "abc123")
    assert (relay["order"], relay["allow_fallbacks"]) == (["vendor"], False)
    assert environment(home)[relay["api_key_env"]] == "sample-secret-relay"
    assert imported(piton, home, "old.json")[1] == settings


def test_importing_from_proto_keeps_the_servers_that_are_there(piton, home):
    (home / "mcp.json").write_text('{"mcpServers": {"mine": {"command": "mine"}}}')
    left, settings = imported(piton, home, _SAMPLES / "settings.json")
    assert (left, settings["model"]) == (["ui.theme"], "shop:shop/small")
    assert settings["providers"]["shop"]["models"]["shop/large"]["vision"]
    servers = json.loads((home / "mcp.json").read_text())["mcpServers"]
    assert ([*servers], servers["tickets"]["timeout"]) == (["mine", "tickets"], 5)
    token = "${PITON_KEY_TICKETS_TICKETS_TOKEN}"
    assert servers["tickets"]["env"] == {"BOARD": "main", "TICKETS_TOKEN": token}


def test_importing_from_protoagent_leaves_a_namesake_alone(piton, home):
    (home / "config.toml").write_text("[providers.rack]\ntype = 'xai'\n")
    left, settings = imported(piton, home, _SAMPLES / "protoagent.jsonc")
    assert (left, settings["model"]) == (["providers.rack.name"], "rack-2:large")
    mine, rack = settings["providers"].values()
    assert (mine, rack["headers"]["X-Group"]) == ({"type": "xai"}, "${GROUP}")
    assert rack["models"]["large"]["price"] == {"input": 1, "output": 3}


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"other": 1}',
        '{"providers": [1]}',
        '{"providers": [{"name": "a", "type": "xai", "apiKey": "k", "region": 5}]}',
    ],
)
def test_a_bad_import_writes_nothing(piton, home, repo, text):
    (repo / "old.json").write_text(text)
    assert (piton("setup", "--import", "old.json").returncode, os.listdir(home)) == (2, [])
