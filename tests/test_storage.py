"""Formats, and what happens when the store fails."""

import asyncio
import resource
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from piton.core.errors import StorageError
from piton.storage import database as database_module
from piton.storage.opening import open_index
from support.machine import CHECKOUT, write_files
from support.script import bash, say

_SAMPLES = CHECKOUT / "tests/samples"


@pytest.mark.parametrize("kind", ["database", "export"])
def test_a_sample_of_format_1_opens_whole(piton, model, repo, home, kind):
    write_files(repo, {"greeting.txt": "hello\n"})
    if kind == "database":
        shutil.copy(_SAMPLES / "format-1.db", home / "piton.db")
    else:
        piton("sessions", "import", str(_SAMPLES / "format-1.json"))
    (question,) = piton("pending", "--json").json
    model.will(say("Finished."))
    finished = piton("approve", question["id"], "--cwd", ".", "--json")
    assert (finished.json["response"], finished.json["steps"]) == ("Finished.", 4)
    assert model.last.messages[1]["content"] == "Greet the world."
    assert model.last.results[0] == "1\thello"
    assert (repo / "copy.txt").read_text() == "hello, world\n"


async def test_an_older_format_is_migrated_once_and_a_newer_refused(database, home, monkeypatch):
    async with open_index() as index:
        await index.database.store.aput(("test",), "key", {"name": "old"})
    migrations = []

    def migrate(opened):
        migrations.append(opened.store.get(("test",), "key").value)
        opened.store.put(("test",), "key", {"name": "new"})

    with monkeypatch.context() as later_release:
        later_release.setattr(database_module, "FORMAT", 2)
        later_release.setitem(database_module.MIGRATIONS, 1, migrate)
        for _ in range(2):
            async with open_index() as index:
                assert (await index.database.store.aget(("test",), "key")).value == {"name": "new"}
    assert migrations == [{"name": "old"}]
    assert (home / "piton.format-1.db").exists() == (database is None)
    with pytest.raises(StorageError, match=r"in format 2.*Upgrade Piton"):
        async with open_index():
            pass


@pytest.mark.parametrize("damage", ["not a database", "cut short", "newer"])
def test_a_database_that_cannot_be_used_is_left_as_it_is(piton, model, home, damage):
    model.will(say("Hi."))
    piton("Go.")
    path = home / "piton.db"
    if damage == "newer":
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version=7")
    else:
        path.write_bytes(
            b"my notes " * 999 if damage == "not a database" else path.read_bytes()[:9000]
        )
    before = path.read_bytes()
    for arguments in (["--json", "Again."], ["sessions", "--json"]):
        ran = piton(*arguments)
        assert (ran.returncode, ran.json["error"]["kind"]) == (1, "storage")
        assert str(path) in ran.stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("room", [150_000, 260_000, 410_000])
def test_a_full_disk_stops_the_run_and_no_call_goes_unrecorded(piton, model, repo, room):
    model.respond = lambda r: (
        say("Done.") if len(r.results) == 12 else bash(f"echo {len(r.results)} >> ran")
    )
    full = piton(
        "--json",
        "-y",
        "Go.",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (full.returncode, full.json["error"]["kind"]) == (1, "storage")
    assert "disk has room" in full.stderr
    assert piton("-c").returncode == 0
    assert (repo / "ran").read_text().split() == [str(number) for number in range(12)]


def test_a_lost_connection_runs_nothing_more(postgres, piton, model, repo):
    def after_the_connection_is_cut(request):
        with psycopg.connect(postgres, autocommit=True) as connection:
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            connection.execute(
                f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
            )
        return bash("echo lost >> ran")

    model.will(
        bash("echo 1 >> ran; env"), after_the_connection_is_cut, bash("echo 2 >> ran"), say("Done.")
    )
    lost = piton("--json", "-y", "Go.")
    assert (lost.returncode, lost.json["error"]["kind"], lost.stderr.count("\n")) == (
        1,
        "storage",
        1,
    )
    assert piton("-c").returncode == 0
    assert (repo / "ran").read_text() == "1\n2\n"
    assert "hunter2" not in lost.stdout + lost.stderr + model.last.text


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("postgresql://me:hunter2@/db?host={}", 1),
        ("postgresql://me:hunter2%zz@/db?host={}", 2),
        ("mysql://me:hunter2@x", 2),
    ],
)
def test_a_database_that_is_not_there(piton, tmp_path, monkeypatch, url, code):
    monkeypatch.setenv("PITON_DATABASE_URL", url.format(tmp_path))
    ran = piton("Go.")
    assert (ran.returncode, ran.stderr.count("\n"), "hunter2" in ran.stderr) == (code, 1, False)


async def test_a_cancel_while_a_lock_is_being_taken_leaves_it_free(database):
    async with open_index() as index:
        taking = asyncio.create_task(index.database.lock("board", seconds=1))
        await asyncio.sleep(0)
        taking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await taking
        assert await index.database.lock("board", seconds=0)
