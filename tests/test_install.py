"""Installed outside the checkout, Piton finds and fixes a failing test."""

import re
import shutil
import subprocess
import sys

import pytest

from support.machine import CHECKOUT, PITON, git, write_files
from support.script import bash, call, say

_PROJECT = {
    ".gitignore": "__pycache__/\n",
    "shop/prices.py": "def total(prices):\n    return sum(prices[1:])\n",
    "test_shop.py": (
        "import unittest\nfrom shop.prices import total\n\n\nclass Totals(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total([1, 2]), 3)\n"
    ),
}


def _fix_a_failing_test(program, repo, model):
    write_files(repo, _PROJECT)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Start")
    run_tests = bash(f"{sys.executable} -B -m unittest")

    # Each step takes what it needs from the result before it.
    def search(request):
        return call(
            "grep", pattern=f"def {re.search(r'assertEqual.(.+?)[(]', request.results[-1])[1]}"
        )

    def read(request):
        return call("read", path=request.results[-1].split("\n")[0])

    def edit(request):
        wrong = re.search(r"prices\[.*\]", request.results[-1])[0]
        return call("edit", path="shop/prices.py", old_string=wrong, new_string="prices")

    model.will(run_tests, search, read, edit, run_tests, lambda r: say(r.results[-1][-11:]))
    command = [program, "-p", "--yes", "Fix the failing test."]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "OK\n[exit 0]\n"), ran.stderr
    assert git(repo, "status", "--porcelain") == " M shop/prices.py\n"


def test_the_development_install(repo, model):
    _fix_a_failing_test(PITON, repo, model)


@pytest.fixture(params=["wheel", "git URL"])
def installed(request, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for name in git(CHECKOUT, "ls-files").splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, source / name)
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin/pip", "-q"]
    if request.param == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, source], check=True)
        package = next(tmp_path.glob("piton_agent-*.whl"))
    else:
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            git(source, *arguments)
        package = f"git+{source.as_uri()}"
    subprocess.run([*pip, "install", "-c", CHECKOUT / "constraints.txt", package], check=True)
    shutil.rmtree(source)
    return environment


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_real_install(installed, repo, model):
    (packages,) = installed.glob("lib/*/site-packages")
    assert (packages / "piton/graph/py.typed").exists()
    assert not [name for name in ("graph", "tools", "app", "tests") if (packages / name).exists()]
    _fix_a_failing_test(installed / "bin/piton", repo, model)
