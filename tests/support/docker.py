"""A Docker daemon of the tests' own, with a base image made by debootstrap."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .machine import needs, unavailable, wait_until

BASE_IMAGE = "debian:bookworm-slim"  # stands in for the one that the shipped Dockerfile names
_KEPT_ROOT = Path("/var/cache/piton-tests/bookworm")


@contextmanager
def running_daemon():
    """Gives its address, for DOCKER_HOST."""
    if os.geteuid() != 0:
        unavailable("starting a Docker daemon needs root")
    with tempfile.TemporaryDirectory(prefix="docker", ignore_cleanup_errors=True) as folder:
        address = f"unix://{folder}/d.sock"
        command = [
            needs("dockerd"),
            "-H",
            address,
            "--bridge=none",
            "--iptables=false",
            "--ip-forward=false",
        ]
        command += [
            f"--{flag}={folder}/{flag[0]}" for flag in ("data-root", "exec-root", "pidfile")
        ]
        docker = [needs("docker"), "-H", address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
            try:
                wait_until(
                    lambda: subprocess.run([*docker, "info"], capture_output=True).returncode == 0,
                    60,
                )
                with subprocess.Popen(
                    ["tar", "-C", _root(), "-c", "."], stdout=subprocess.PIPE
                ) as tar:
                    subprocess.run(
                        [*docker, "import", "-", BASE_IMAGE], stdin=tar.stdout, check=True
                    )
                yield address
            finally:
                daemon.terminate()


def _root():
    if not (_KEPT_ROOT / ".complete").exists():
        shutil.rmtree(_KEPT_ROOT, ignore_errors=True)
        _KEPT_ROOT.mkdir(parents=True)
        sources = ["apt-get", "indextargets", "--format=$(REPO_URI)", "Release: bookworm"]
        mirror = subprocess.run(sources, capture_output=True, text=True).stdout.split()[:1]
        options = ["--variant=minbase", "--include=python3,git,ca-certificates"]
        subprocess.run(
            [needs("debootstrap"), *options, "bookworm", _KEPT_ROOT, *mirror], check=True
        )
        (_KEPT_ROOT / ".complete").touch()
    return _KEPT_ROOT
