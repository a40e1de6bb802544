"""Programs, processes and waiting."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

PITON = str(Path(sys.executable).with_name("piton"))
CHECKOUT = Path(__file__).parents[2]


def unavailable(reason):
    """A user's machine may lack things. CI's may not."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def needs(program):
    return shutil.which(program) or unavailable(f"{program} is not installed")


def needs_jail():
    if subprocess.run([needs("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode:
        unavailable("bubblewrap cannot make namespaces here")


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def wait_until(condition, seconds=30, explain=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s\n{explain()}"
        time.sleep(0.02)
    return value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
