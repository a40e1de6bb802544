"""The client of a Whisper-compatible `/v1/audio/transcriptions` address."""

import asyncio
import io
import json
import wave
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx2

from ...core import VERSION
from ...core.errors import ToolError, UsageError
from ...core.settings import Voice
from ...core.text import one_line, printable, without_terminal_codes
from ...providers.endpoints import is_local
from ...providers.failures import MALFORMED, message_in
from ...workspace.web.download import body_of
from ..setup.showing import without_passwords
from . import VoiceError
from .recorder import RATE, SAMPLE_BYTES

_PATH = "/audio/transcriptions"
_LONGEST_TEXT = 20_000  # characters; twice what is said in the longest recording
_GIVE_A_KEY = "Give it a key with `piton setup --voice`"


class Transcriber:
    def __init__(self, voice: Voice, environment: Mapping[str, str]) -> None:
        if not voice.url:
            raise UsageError("Voice is not set up. Run `piton setup --voice`, and restart Piton.")
        self._voice, self._url = voice, _whole_address(voice.url)
        self.address = without_passwords(self._url)
        self._key = environment.get(voice.api_key_env or "", "").strip()
        if voice.api_key_env and not (self._key and self._key.isascii()):
            raise UsageError(f"Put the key for {self.address} in {voice.api_key_env}.")

    async def transcribe(self, sound: bytes) -> str:
        """One line of plain text, which is empty if the server heard no words."""
        response, body = await self._post(_as_wav(sound))
        if not response.is_success:
            raise self._refusal(response.status_code, body)
        try:
            text = " ".join(json.loads(body)["text"].split())
        except (*MALFORMED, RecursionError):
            raise self._nonsense() from None
        if len(text) > _LONGEST_TEXT:
            raise self._nonsense()
        # A draft that began with ! or / would run as a command.
        return printable(without_terminal_codes(text)).lstrip("!/ ")

    async def _post(self, wav: bytes) -> tuple[httpx2.Response, bytes]:
        voice, headers = self._voice, {"user-agent": f"piton/{VERSION}"}
        headers |= {"authorization": f"Bearer {self._key}"} if self._key else {}
        form = {"model": voice.model, "response_format": "json"}
        form |= {"language": voice.language} if voice.language else {}
        files = {"file": ("speech.wav", wav, "audio/wav")}
        try:
            async with (
                asyncio.timeout(voice.timeout),
                httpx2.AsyncClient(timeout=None, trust_env=not is_local(self._url)) as client,
                client.stream("POST", self._url, headers=headers, data=form, files=files) as answer,
            ):
                return answer, await body_of(answer)
        except TimeoutError:
            raise VoiceError(
                f"{self.address} did not answer in {voice.timeout:g} s. "
                "Check the server, or raise voice.timeout."
            ) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            # Not its text, which may quote a header, and so the key.
            raise VoiceError(
                f"Cannot reach {self.address} ({type(error).__name__}). "
                "Check that the server is running and that the address is right."
            ) from None
        except ToolError:  # it is too large
            raise self._nonsense() from None

    def _refusal(self, status: int, body: bytes) -> VoiceError:
        said = message_in(body.decode(errors="replace"))
        said = one_line(said.replace(self._key, "[key]") if self._key else said, 200).rstrip(".")
        if status in (401, 403):
            advice = f"Put a valid key in {self._voice.api_key_env}" if self._key else _GIVE_A_KEY
        elif status == 429 or status >= 500:
            advice = "Try again later"
        else:
            advice = "Check the address and the model"
        return VoiceError(f"{self.address} answered {status}: {said}. {advice}.")

    def _nonsense(self) -> VoiceError:
        return VoiceError(
            f"{self.address} did not answer with a transcript. Check that it is Whisper-compatible."
        )


def _whole_address(url: str) -> str:
    """From a server's address, from its API's, or from the whole one."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # which is checked only when it is read
    except ValueError:
        raise UsageError("voice.url is not of the form http://HOST:PORT/PATH. Mend it.") from None
    base = parts.path.rstrip("/") or "/v1"
    return parts._replace(path=base.removesuffix(_PATH) + _PATH).geturl()


def _as_wav(sound: bytes) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as wav:
        wav.setparams((1, SAMPLE_BYTES, RATE, 0, "NONE", ""))
        wav.writeframes(sound)
    return file.getvalue()
