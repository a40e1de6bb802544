"""The speed of repo_map on real source: python bench/repo_map.py [FOLDER ...]

From each folder (by default, this Python's packages and /usr/include) it copies the first 5,000
source files, by path. Every map is made in a new process, and timed from after the imports that a
session has already made. CPU time includes the workers and ripgrep. Each is a median of three.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from statistics import median

from piton.storage.folder import SessionFolder
from piton.tools.repo_map import map_of
from piton.workspace.places import Places
from piton.workspace.symbols.grammars import grammar_of

FILES = 5000


async def measure(root, home):
    places = Places(root, root, home, SessionFolder(home / "sessions" / "bench"))
    started, cpu, stall = time.monotonic(), sum(os.times()[:4]), 0
    mapping = asyncio.create_task(map_of(places, [], 5250))
    while not mapping.done():
        before = time.monotonic()
        await asyncio.wait([mapping], timeout=0.01)
        stall = max(stall, time.monotonic() - before)
    assert "no time" not in mapping.result()
    megabytes = getrusage(RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps([time.monotonic() - started, sum(os.times()[:4]) - cpu, stall, megabytes]))


def report(label, root, home, prepare):
    runs = []
    for _ in range(3):
        prepare()
        command = [sys.executable, __file__, "--measure", root, home]
        runs.append(json.loads(subprocess.check_output(command)))
    wall, cpu, stall, megabytes = map(median, zip(*runs, strict=True))
    print(
        f"  {label}: {wall:.2f} s, {cpu:.2f} s of CPU, "
        f"longest stall of the loop {stall * 1000:.0f} ms, peak {megabytes:.0f} MB"
    )


def bench(title, fill):
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder).resolve() / "repo", Path(folder).resolve() / "home"
        files = []
        for name, data in fill:
            files.append(root / name)
            files[-1].parent.mkdir(parents=True, exist_ok=True)
            files[-1].write_bytes(data)
        print(f"{title}: {len(files):,} files, {sum(f.stat().st_size for f in files) / 1e6:.0f} MB")
        report("cold", root, home, lambda: shutil.rmtree(home, ignore_errors=True))
        report("warm", root, home, lambda: None)
        report("one file changed", root, home, files[0].touch)


def real_files(folder):
    paths = sorted(p for p in folder.rglob("*") if grammar_of(p.name) and p.is_file())
    return ((path.relative_to(folder), path.read_bytes()) for path in paths[:FILES])


def files_with_the_same_names(count):
    """Each defines `run`, or else calls it; and all call `shared`."""
    yield "shared.py", b"def shared(): ...\n"
    for n in range(1, count):
        yield f"{n % 50}/m{n}.py", f"def {'run' if n % 2 else 'go'}(): shared(run())\n".encode()


if sys.argv[1:2] == ["--measure"]:
    asyncio.run(measure(*map(Path, sys.argv[2:])))
else:
    for source in sys.argv[1:] or [sysconfig.get_path("purelib"), "/usr/include"]:
        bench(source, real_files(Path(source)))
    for count in (FILES, 4 * FILES):
        bench("The same names everywhere", files_with_the_same_names(count))
