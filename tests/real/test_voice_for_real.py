"""Speech from espeak-ng, through the real recorders and whisper-tiny, to the draft."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.machine import needs, unavailable, wait_until
from support.microphone import Microphone

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SENTENCE = "Please open the file and change the name of the function"


@pytest.fixture(scope="module")
def whisper():
    python = os.environ.get("WHISPER_PYTHON") or unavailable("WHISPER_PYTHON is not set")
    command = [python, Path(__file__).with_name("whisper_server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address, "it did not start"
            yield address
        finally:
            server.kill()


@pytest.fixture(scope="module")
def speech():
    wav = subprocess.check_output([needs("espeak-ng"), "-ven-us", "-s140", "--stdout", SENTENCE])
    return subprocess.check_output([needs("sox"), "-twav", "-", "-traw", "-r16000", "-"], input=wav)


@pytest.mark.parametrize(("recorder", "full_screen"), [("rec", True), ("arecord", False)])
def test_speech_reaches_the_draft(
    whisper, speech, piton, terminal, model, home, monkeypatch, recorder, full_screen
):
    assert piton("setup", "--voice", "--base-url", whisper).returncode == 0
    with closing(Microphone(home.parent, monkeypatch)) as microphone:
        microphone.install(recorder)
        microphone.sound = speech
        screen = terminal(full_screen=full_screen)
        if full_screen:
            screen.sees("● Voice")
            screen.press("C-g")
        else:
            screen.send("/voice")
        screen.sees("Recording")
        wait_until(lambda: microphone.has_spoken)
        screen.press("Enter")
        prompt = r"(?im)^[│>] (.*(?:open|name|function)[^│\n]*)"
        draft = wait_until(lambda: re.search(prompt, screen.text()), 60, screen.text)[1]
        print(recorder, draft)
        said, heard = (set(re.findall(r"\w+", text.lower())) for text in (SENTENCE, draft))
        assert len(said & heard) >= 0.7 * len(said)
        assert (model.requests, microphone.processes()) == ([], [])
