"""A PostgreSQL server of the tests' own, reached through a socket in its own folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .machine import unavailable


@contextmanager
def running_server():
    """Gives an address with `{}` in place of the database's name."""
    programs = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    initdb = next(filter(None, programs), None) or unavailable("PostgreSQL is not installed")
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="pg", dir="/tmp") as folder:
        if owner:
            shutil.chown(folder, "postgres")

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **owner)

        run("initdb", "-A", "trust", "-U", "piton", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -F")
        try:
            yield f"postgresql://piton:hunter2@/{{}}?host={folder}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
