"""What the benchmarks share: a scratch home and workspace, and the tests' scripted model."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.machine import PITON, git
from support.model_server import ModelServer


@contextmanager
def project():
    """Gives the model. The current folder is a new repository, and PITON_HOME is new."""
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        (repo := Path(folder, "repo")).mkdir()
        Path(folder, "home").mkdir()
        git(repo, "init", "-q")
        os.chdir(repo)
        os.environ.update(
            PITON_HOME=f"{folder}/home",
            PITON_MODEL="openai:scripted",
            OPENAI_BASE_URL=f"{model.url}/v1",
        )
        yield model
        os.chdir("/")


def seconds_of(*arguments):
    started = time.monotonic()
    ran = subprocess.run([PITON, *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    assert ran.returncode in (0, 3), ran.stderr
    return time.monotonic() - started


def table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
