"""An ALSA device that the real recorders read, fed through a named pipe."""

import fcntl
import os
import select
import subprocess
import threading
from contextlib import suppress

from .machine import needs

_OTHER_PROGRAMS = ("git", "tmux", "sh", "cat", "ps", "pgrep")
_DEVICE = 'pcm.!default {{ type file; slave.pcm null; file "/dev/null"; infile "{}"; format raw }}'


class Microphone:
    """Each recording gets `sound` at once, and then silence for as long as it lasts."""

    def __init__(self, home, monkeypatch):
        needs("arecord")  # or there is no ALSA
        self.sound, self.stalls, self.has_spoken = b"", False, False
        self._recorders = {name: needs(name) for name in ("rec", "arecord")}
        self._pipe, self._programs = home / "microphone", home / "bin"
        self._settings, self._closing = home / ".asoundrc", threading.Event()
        self._settings.write_text(_DEVICE.format(self._pipe))
        self._programs.mkdir()
        for name in _OTHER_PROGRAMS:
            (self._programs / name).symlink_to(needs(name))
        self.install("rec")
        monkeypatch.setenv("PATH", str(self._programs))
        monkeypatch.setenv("AUDIODRIVER", "alsa")  # never a sound server, with a real microphone
        monkeypatch.setenv("AUDIODEV", "default")
        os.mkfifo(self._pipe)
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()

    def install(self, *names):
        """Only these recorders."""
        for name, path in self._recorders.items():
            (self._programs / name).unlink(missing_ok=True)
            if name in names:
                (self._programs / name).symlink_to(path)

    def unplug(self):
        self._settings.write_text("pcm.!default { type hw; card 31 }")

    def processes(self):
        found = subprocess.run(["pgrep", "-f", f"{self._programs}/a?rec"], capture_output=True)
        return found.stdout.split()

    def close(self):
        self._closing.set()
        reader = os.open(self._pipe, os.O_RDONLY | os.O_NONBLOCK)
        self._feeder.join()
        os.close(reader)

    def _feed(self):
        while not self._closing.is_set():
            with suppress(BrokenPipeError), open(self._pipe, "wb", buffering=0) as pipe:
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
                pipe.write(self.sound)
                (hang_up := select.poll()).register(pipe, select.POLLERR)
                while not (hang_up.poll(100) or self._closing.is_set()):
                    pipe.write(b"" if self.stalls else bytes(3200))
                    self.has_spoken = True
