"""Dictation: from the microphone, through a Whisper-compatible server, to text for the draft."""

from ...core.errors import PitonError


class VoiceError(PitonError):
    kind = "voice"
