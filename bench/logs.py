"""Digests of real logs, each with one failure among thousands of lines: python bench/logs.py

It runs whichever of the tools are on PATH.
"""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from piton.context.clipping import shortened_text

WORDS = "parse render cache retry error token stream config failed empty client handles".split()
COUNT = 2000
ROOM = 16_000


def tools(names, bad):
    """For each: its files, its command, and what its failing line and its summary hold."""

    def each(form):
        return "\n".join(
            form.format(name=name, title=name.replace("_", " "), value=int(name == bad))
            for name in names
        )

    title = bad.replace("_", " ")
    in_js = each("it('{title}', () => require('assert').equal({value}, 0));")
    python = "import unittest\nclass T(unittest.TestCase):\n"
    python += each("    def test_{name}(self): self.assertEqual({value}, 0)")
    go = 'package m\nimport "testing"\n'
    go += each('func Test_{name}(t *testing.T) {{ if {value} != 0 {{ t.Fatal("wrong") }} }}')
    c = each("int {name}(void) {{ int unused; return 0; }}").replace(
        f"{bad}(void) {{ int unused; return 0;", f"{bad}(void) {{ return missing;"
    )
    run_python = f"{sys.executable} -m"
    return {
        "pytest": ({"test_a.py": python}, f"{run_python} pytest -v", f"{bad} FAILED", "1 failed"),
        "unittest": (
            {"test_a.py": python},
            f"{run_python} unittest -v",
            f"FAIL: test_{bad}",
            "failures=1",
        ),
        "cargo": (
            {
                "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"',
                "src/lib.rs": each("#[test] fn {name}() {{ assert_eq!({value}, 0); }}"),
            },
            "cargo test --offline",
            f"{bad} ... FAILED",
            "1 failed",
        ),
        "go": (
            {"go.mod": "module m", "a_test.go": go},
            "go test -v",
            f"FAIL: Test_{bad}",
            "FAIL\tm",
        ),
        "jest": (
            {"package.json": "{}", "a.test.js": in_js},
            "jest --verbose",
            f"✕ {title}",
            "1 failed",
        ),
        "mocha": ({"test/a.js": in_js}, "mocha", f"1) {title}", "1 failing"),
        "node": (
            {"a.test.js": "const {it} = require('node:test');\n" + in_js},
            "node --test --test-reporter=tap",
            f"not ok {names.index(bad) + 1} - {title}",
            "# fail 1",
        ),
        "make": (
            {"Makefile": "a.o: a.c\n\tgcc -Wall -c a.c\n", "a.c": c},
            "make",
            "undeclared",
            "Error 1",
        ),
    }


def measure(tool, seed):
    rng = random.Random(seed)
    names = [f"{'_'.join(rng.sample(WORDS, 3))}_{n}" for n in range(COUNT)]
    files, command, failing, summary = tools(names, rng.choice(names))[tool]
    if not shutil.which(command.split()[0]):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        ran = subprocess.run(
            f"{command} 2>&1", shell=True, cwd=folder, capture_output=True, text=True
        )
    sent = shortened_text(
        ran.stdout, ROOM, Path.home() / ".piton/sessions/k3f9x2/jobs/k3f9x2-1.log"
    )
    if "--show" in sys.argv and seed == 0:
        print(sent)
    return len(ran.stdout.encode()), len(sent.encode()), failing in sent and summary in sent


for tool in tools(["a"], "a"):
    if results := [result for seed in range(10) if (result := measure(tool, seed))]:
        logs, digests, seen = zip(*results, strict=True)
        print(
            f"{tool}: {max(logs):,} bytes to at most {max(digests):,}; both seen {sum(seen)} of 10"
        )
