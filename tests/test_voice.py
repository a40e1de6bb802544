"""Dictation, with the real sox and arecord on a device that is a pipe."""

import asyncio
import email
import io
import json
import os
import signal
import socket
import subprocess
import sys
import tomllib
import wave
from array import array
from contextlib import closing

import pytest

from piton.app.voice import VoiceError
from piton.app.voice.recorder import Recorder
from piton.app.voice.transcriber import Transcriber
from piton.core.errors import UsageError
from piton.core.settings import Voice
from support.machine import wait_until
from support.microphone import Microphone
from support.screen import opened_screen
from support.script import Turn, call, say
from support.web_server import Page, WebServer, redirect

PATH = "/v1/audio/transcriptions"
SOUND = array("h", range(-8192, 8192)).tobytes()


def transcript(text, **options):
    return Page(json.dumps({"text": text}), "application/json", **options)


def form_of(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n"
    parts = email.message_from_bytes((head + request.body).encode(errors="surrogateescape")).walk()
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in parts
        if not part.is_multipart()
    }


@pytest.fixture
def microphone(repo, home, monkeypatch):
    with closing(Microphone(home.parent, monkeypatch)) as microphone:
        microphone.sound = SOUND
        yield microphone
        wait_until(lambda: not microphone.processes(), 5)


@pytest.fixture
def server(home):
    with WebServer() as server:
        server.pages[PATH] = transcript(" Run the tests.\n")
        yield server


@pytest.fixture
def voice(server, microphone, home):
    (home / "config.toml").write_text(f"voice.url = '{server.url}'")


@pytest.fixture
async def screen(voice):
    async with opened_screen() as screen:
        yield screen


@pytest.mark.parametrize("name", ["rec", "arecord"])
async def test_each_recorder_gives_all_that_was_said(microphone, name):
    microphone.install(name)
    sound = await Recorder().record(60, lambda: asyncio.to_thread(_until_spoken, microphone))
    assert sound.startswith(SOUND)
    assert not microphone.processes()


def _until_spoken(microphone):
    wait_until(lambda: microphone.has_spoken)


@pytest.mark.parametrize("name", ["rec", "arecord"])
async def test_no_microphone_is_told_without_waiting_for_the_user(microphone, name):
    microphone.install(name)
    microphone.unplug()
    with pytest.raises(VoiceError, match=rf"^{name} cannot record \(.*(open|device).*microphone"):
        await Recorder().record(60, asyncio.Event().wait)


async def test_a_device_that_hangs_is_given_up_at_the_limit(microphone):
    microphone.sound, microphone.stalls = b"", True
    with pytest.raises(VoiceError, match="silent"):
        await Recorder().record(1, asyncio.Event().wait)


async def test_the_request_is_a_wav_with_no_key_and_goes_past_a_proxy(server, monkeypatch):
    with WebServer() as proxy:
        monkeypatch.delenv("NO_PROXY")
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        transcriber = Transcriber(Voice(url=server.url, language="de"), {"OPENAI_API_KEY": "k"})
        assert await transcriber.transcribe(SOUND) == "Run the tests."
    (request,) = server.requests
    form = form_of(request)
    with wave.open(io.BytesIO(form.pop("file"))) as wav:
        assert (wav.getparams()[:3], wav.readframes(10**6)) == ((1, 2, 16000), SOUND)
    assert form == {"model": b"whisper-1", "language": b"de", "response_format": b"json"}
    assert "authorization" not in request.headers


async def test_a_named_key_is_needed_is_sent_and_is_never_shown(server):
    voice = Voice(url=server.url, api_key_env="KEY")
    with pytest.raises(UsageError, match="in KEY"):
        Transcriber(voice, {})
    server.pages[PATH] = Page('{"error": {"message": "Wrong: s3cret"}}', status=401)
    with pytest.raises(VoiceError, match=r"401: Wrong: \[key\]. Put a valid key in KEY"):
        await Transcriber(voice, {"KEY": "s3cret"}).transcribe(SOUND)
    assert server.requests[0].headers["authorization"] == "Bearer s3cret"


@pytest.mark.parametrize(
    ("given", "whole"),
    [
        ("http://h/", f"http://h{PATH}"),
        ("http://h/openai/v1/", f"http://h/openai{PATH}"),
        (f"http://me:pw@h{PATH}?key=k", f"http://me:***@h{PATH}?key=***"),
    ],
)
def test_the_address_is_completed_and_shown_without_secrets(given, whole):
    assert Transcriber(Voice(url=given), {}).address == whole


@pytest.mark.parametrize(
    ("page", "told"),
    [
        (Page("<html>"), "did not answer with a transcript"),
        (Page(b"\xff\xfe\xfd"), "did not answer with a transcript"),
        (Page("[" * 100_000), "did not answer with a transcript"),
        (Page("[]"), "did not answer with a transcript"),
        (Page(b" " * 10_000_001), "did not answer with a transcript"),
        (transcript(None), "did not answer with a transcript"),
        (transcript("a" * 20_001), "did not answer with a transcript"),
        (transcript("Late.", delay=3), "did not answer in 1 s"),
        (Page("Busy", status=503), "503: Busy. Try again"),
        (redirect("/elsewhere"), "302"),
    ],
)
async def test_a_bad_answer_is_a_clear_error(server, page, told):
    server.pages[PATH] = page
    with pytest.raises(VoiceError, match=told):
        await Transcriber(Voice(url=server.url, timeout=1), {}).transcribe(SOUND)
    assert len(server.requests) == 1


async def test_a_server_that_is_down_is_a_clear_error():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        voice = Voice(url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(VoiceError, match="Cannot reach"):
            await Transcriber(voice, {}).transcribe(SOUND)


async def test_a_transcript_is_never_a_command_or_a_terminal_code(server):
    server.pages[PATH] = transcript("\x1b[2J !echo\r\n中文\ud800\u202e")
    text = await Transcriber(Voice(url=server.url), {}).transcribe(SOUND)
    assert text == r"echo 中文\ud800\u202e"


async def test_the_key_puts_the_words_at_the_cursor_and_enter_sends_nothing(
    screen, microphone, model
):
    await screen.type("Now:ok")
    await screen.press("left", "left", "ctrl+g", "ctrl+g", "ctrl+g")  # held down
    await screen.sees("● Recording · 1 of 120 s")
    await screen.press("enter", "enter")
    await screen.until(lambda: screen.draft == "Now: Run the tests. ok")
    assert (model.requests, microphone.processes()) == ([], [])
    assert "Recording" not in screen.text()


async def test_the_button_starts_and_the_command_stops(screen, microphone):
    await screen.sees("● Voice")
    await screen.click("Voice")
    await screen.until(lambda: microphone.has_spoken)
    await screen.send("/voice")
    await screen.until(lambda: screen.draft == "Run the tests.")


async def test_esc_discards_and_spares_the_turn_whose_question_has_waited(
    screen, microphone, server, model
):
    model.will(Turn("Soon.", call("write", path="a", content="x").calls, delay=0.3))
    await screen.send("Go.")
    await screen.press("ctrl+g")
    await screen.sees("Recording", "A question is")
    await screen.press("escape")
    await screen.sees("Allow write?")
    await screen.until(lambda: not microphone.processes())
    assert (server.requests, screen.draft) == ([], "")


async def test_a_dialog_stops_the_recording_and_esc_gives_up_on_a_server(
    screen, microphone, server
):
    server.pages[PATH] = transcript("Late.", delay=30)
    await screen.send("/voice")
    await screen.until(lambda: microphone.has_spoken)
    await screen.press("f1")
    await screen.until(lambda: server.requests)
    await screen.press("escape")
    await screen.sees("Transcribing")
    await screen.press("escape")
    await screen.sees("discarded")
    await screen.until(lambda: "Transcribing" not in screen.text())


async def test_at_the_limit_what_was_said_is_kept(voice, server):
    async with opened_screen(voice={"max_seconds": 1}) as screen:
        await screen.send("/voice")
        await screen.sees("its limit of 1 s", "Run the tests.")
    assert form_of(server.requests[0])["file"][44:] == SOUND[:32_000]


async def test_the_session_goes_on_after_each_failure(screen, microphone, server, model):
    async def dictate():
        microphone.has_spoken = False
        await screen.send("/voice")
        await screen.until(lambda: microphone.has_spoken)
        await screen.press("enter")

    server.pages[PATH] = transcript(" ")
    await dictate()
    await screen.sees("No words were heard")
    microphone.sound = b""
    await dictate()
    await screen.sees("is silent")
    microphone.install()
    await screen.send("/voice")
    await screen.sees("apt install sox")
    model.will(say("Still here."))
    await screen.send("Hello.")
    await screen.sees("Still here.")
    assert len(server.requests) == 1


async def test_there_is_no_default_address(microphone):
    async with opened_screen() as screen:
        await screen.send("/voice")
        await screen.sees("piton setup --voice")
        await screen.send("/voice status")
        await screen.sees("Recorder", "none is sent", "120 s to speak")
    assert not microphone.has_spoken


async def test_leaving_ends_the_recorder(voice, microphone, server):
    async with opened_screen() as screen:
        await screen.send("/voice")
        await screen.until(lambda: microphone.has_spoken)
    assert (microphone.processes(), server.requests) == ([], [])


def test_line_mode_discards_dictates_and_leaves_no_recorder_when_killed(
    voice, terminal, microphone, server, model
):
    screen = terminal()

    def record():
        microphone.has_spoken = False
        screen.send("/voice")
        screen.ends_with("Esc discards.")
        _until_spoken(microphone)

    record()
    screen.press("Escape")
    screen.sees("Cancelled.")
    record()
    screen.press("Enter", "Enter")
    screen.ends_with("> Run the tests.")
    assert (len(server.requests), model.requests) == (1, [])
    screen.press("C-u")
    microphone.stalls = True  # so that no broken pipe ends the recorder
    record()
    recorder = min(microphone.processes(), key=int)
    os.kill(int(subprocess.check_output(["ps", "-o", "ppid=", "-p", recorder])), signal.SIGKILL)
    screen.sees("exit code 137")
    wait_until(lambda: not microphone.processes(), 2)


def test_setup_tries_the_address_and_doctor_looks_for_a_recorder(piton, server, microphone, home):
    def saved():
        return tomllib.loads((home / "config.toml").read_text())["voice"]

    ran = piton("setup", "--voice", "--base-url", server.url, "--key-stdin", input="s3cret\n")
    assert (ran.returncode, saved()["api_key_env"]) == (0, "PITON_KEY_VOICE")
    assert "s3cret" in (home / ".env").read_text()
    ran = piton("setup", "--voice", "--base-url", f"{server.url}/other")
    assert (ran.returncode, "404" in ran.stderr, saved()["url"]) == (1, True, server.url)
    assert [r.headers["authorization"] for r in server.requests] == ["Bearer s3cret", None]
    microphone.install()
    checks = {
        check.pop("check"): check for check in piton("doctor", "--json", env=_no_model()).json
    }
    assert (checks["voice"]["status"], "sox" in checks["voice"]["message"]) == ("failed", True)


def _no_model():
    return {name: value for name, value in os.environ.items() if name != "PITON_MODEL"}


def test_setup_asks_a_person(terminal, server, home):
    screen = terminal("setup", "--voice")
    for question, answer in [("address", server.url), ("[whisper-1]", "tiny"), ("The key", "")]:
        screen.sees(question)
        screen.type(answer)
    screen.sees("exit code 0")
    saved = tomllib.loads((home / "config.toml").read_text())
    assert saved == {"voice": {"url": server.url, "model": "tiny", "api_key_env": ""}}


def test_neither_front_end_imports_it_unasked():
    code = "import sys, piton.app.tui.chat, piton.app.line.chat; print(*sys.modules)"
    assert "piton.app.voice" not in subprocess.check_output([sys.executable, "-c", code], text=True)
