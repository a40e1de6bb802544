"""repo_map: what it finds in each language, how it ranks, what it leaves out, and its cache."""

import asyncio
import json
import shutil

import pytest

from piton.core.home import folder_of_project
from piton.tools.repo_map import repo_map
from piton.workspace.symbols import index, workers
from piton.workspace.symbols.links import links_among
from piton.workspace.symbols.tags import Tags, keys_of
from support.machine import git, needs, write_files
from support.script import call, together

_SCRIPT = (
    "export class Cart {\n  total() {\n    const local = () => 1\n  }\n}\n"
    "export const Badge = () => null\nexport const LIMIT = 'value'\n"
)
_SCRIPT_OUTLINE = (
    "1\texport class Cart\n2\t total()\n6\texport const Badge = () => null\n7\texport const LIMIT"
)
_TYPES = "interface Item {\n  price(): number\n}\ntype Id = string\nenum Size { S }\n"
_TYPES_OUTLINE = (
    "\n8\tinterface Item\n9\t price(): number\n11\ttype Id = string\n12\tenum Size { S }"
)
# For each suffix: a file, its outline, and a file that uses the last of its definitions.
_LANGUAGES = {
    "py": (
        "KEY = 'v'\nclass Cart:\n    def total(self):\n        def local(): ...\ndef pay(): ...",
        "1\tKEY\n2\tclass Cart:\n3\t def total(self):\n5\tdef pay(): ...",
        "from shop import pay\n",
    ),
    "js": (_SCRIPT, _SCRIPT_OUTLINE, "const { LIMIT } = require('./shop')\n"),
    "jsx": (_SCRIPT, _SCRIPT_OUTLINE, "import * as s from './shop'\nlet a = <b>{s.LIMIT}</b>\n"),
    "ts": (_SCRIPT + _TYPES, _SCRIPT_OUTLINE + _TYPES_OUTLINE, "let sizes: Size[]\n"),
    "tsx": (_SCRIPT + _TYPES, _SCRIPT_OUTLINE + _TYPES_OUTLINE, "let a = <Size />\n"),
    "go": (
        "package shop\nconst Limit = 1\ntype Cart struct {\n}\n"
        "func (c Cart) Total() int {\n\tvar local int\n}\nfunc Pay() {\n}\n",
        "2\tconst Limit\n3\ttype Cart struct\n5\tfunc (c Cart) Total() int\n8\tfunc Pay()",
        "package shop\nfunc init() { Pay() }\n",
    ),
    "rs": (
        "struct Cart;\nimpl Cart {\n    fn total(&self) {\n    }\n}\n"
        "trait Priced {\n    fn price(&self);\n}\npub fn pay() {\n}\n",
        "1\tstruct Cart;\n2\timpl Cart\n3\t fn total(&self)\n6\ttrait Priced\n"
        "7\t fn price(&self);\n9\tpub fn pay()",
        "fn main() { shop::pay() }\n",
    ),
    "java": (
        "class Cart {\n  Cart() {\n  }\n  @Override\n  int total() {\n  }\n}\nenum Size {\n}\n",
        "1\tclass Cart\n2\t Cart()\n5\t int total()\n8\tenum Size",
        "class User { Size size; }\n",
    ),
    "c": (
        "struct cart {\n};\n#define MAX(a, b) a\nchar *pay(void) {\n  int local(void);\n}\n",
        "1\tstruct cart\n3\t#define MAX(a, b) a\n4\tchar *pay(void)",
        '#include "shop.h"\nint main() { pay(); }\n',
    ),
    "cpp": (
        "class Other;\nclass API Cart {\n  int total();\n};\nvoid Till::pay() {\n  Lock a(b);\n}\n",
        "2\tclass API Cart\n3\t int total();\n5\tvoid Till::pay()",
        '#include "shop.h"\nint main() { till.pay(); }\n',
    ),
}


@pytest.fixture
def mapped(results_of):
    async def mapped(**arguments):
        return (await results_of(call("repo_map", **arguments)))[0]

    return mapped


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that each map has had to parse."""
    batches = []

    async def parse_all(paths, receive):
        batches.append([path.rpartition("/")[2] for path in paths])
        await workers.parse_all(paths, receive)

    monkeypatch.setattr(index, "parse_all", parse_all)
    return batches


def _files_in(result):
    return [line for line in result.split("\n") if "\t" not in line and line[0] != "["]


def test_the_schema_is_small():
    assert len(json.dumps(repo_map.schema)) < 400


@pytest.mark.parametrize("suffix", _LANGUAGES)
async def test_definitions_and_references(mapped, repo, suffix):
    source, outline, user = _LANGUAGES[suffix]
    write_files(repo, {f"shop.{suffix}": source})
    assert await mapped() == f"shop.{suffix}\n{outline}"
    # Unused, it would lose a tie with this copy, in which only the last name differs.
    rival = source.replace("pay", "buy").replace("Pay", "Buy").replace("Size", "Kind")
    if suffix in ("js", "jsx"):
        rival = source.replace("LIMIT", "OTHER")
    write_files(repo, {f"a.{suffix}": rival, f"user.{suffix}": user})
    files = _files_in(await mapped(seeds=[f"user.{suffix}"]))
    assert files.index(f"shop.{suffix}") < files.index(f"a.{suffix}")


async def test_what_is_imported_outranks_what_only_shares_a_name(mapped, repo):
    user = "from money import Price\nPrice('1 2'.split())\n"
    write_files(repo, {"a/text.py": "def split(): ...", "z/money.py": "class Price: ..."})
    write_files(repo, {f"users/{n}.py": user for n in range(5)})
    assert _files_in(await mapped()) == ["z/money.py", "a/text.py"]


async def test_seeds_bring_what_they_use_and_what_uses_them(mapped, repo):
    chain = {f"m{n}.py": f"from m{n + 1} import f{n + 1}\ndef f{n}(): ...\n" for n in range(40)}
    write_files(repo, chain | {"sub/x.py": "def x(): ...", "README.md": ""})
    seed, *near = _files_in(await mapped(seeds=["m20.py"]))[:4]
    assert seed == "m20.py" and {"m19.py", "m21.py"} <= set(near)
    assert _files_in(await mapped(seeds=["sub"]))[0] == "sub/x.py"
    assert "The seeds hold no code" in await mapped(seeds=["README.md"])
    assert "Did you mean" in await mapped(seeds=["m200.py"])


async def test_the_budget_holds(mapped, repo):
    source = "".join(f"def función_{n}(): ...\n" for n in range(20))
    write_files(repo, {f"m{n}.py": source for n in range(250)})
    for tokens, room in [(-1, 350), (500, 1750), (10**9, 16_000)]:
        result = await mapped(tokens=tokens)
        assert 0.8 * room < len(result.encode()) <= room
        assert result.endswith("of 250 files. Give seeds for more.]")


async def test_odd_files(mapped, repo):
    write_files(
        repo,
        {
            "bom.py": "\ufeffdef bom(): ...\r\n\r\ndef crlf(): ...\r\n",
            "wide.py": "# é\r\ndef wide(): ...\r\n".encode("utf-16"),
            "broken.py": "def before(): ...\n)))\ndef after(): ...\n",
            "empty.py": "",
            "binary.c": b"int f();\n" + bytes(range(256)) * 20,
            "huge.py": "def huge(): ...\n" * 70_000,
            "bundle.js": "function a(){};" * 500,
            "small.min.js": "function a(){}",
        },
    )
    assert set((await mapped()).split("\n")) == {
        *("bom.py", "1\tdef bom(): ...", "3\tdef crlf(): ..."),
        *("wide.py", "2\tdef wide(): ..."),
        *("broken.py", "1\tdef before(): ...", "3\tdef after(): ..."),
    }


async def test_a_workspace_without_code(mapped):
    assert (await mapped()).startswith("No definitions found")


@pytest.mark.parametrize("program", ["rg", "git"])
async def test_what_is_never_shown(results_of, mapped, repo, tmp_path, monkeypatch, program):
    names = ["a.py", "build/b.py", ".env.py", ".ssh/c.py", "private/d.py", "moved/e.py"]
    write_files(repo, dict.fromkeys(names, "def f(): ...") | {".gitignore": "build/"})
    git(repo, "add", "moved")
    shutil.move(repo / "moved", tmp_path / "outside")
    (repo / "moved").symlink_to(tmp_path / "outside")
    (repo / "link.py").symlink_to(tmp_path / "outside/e.py")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / program).symlink_to(needs(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert _files_in(await mapped()) == ["a.py", "private/d.py"]
    seeds = ["link.py", "moved", "../nowhere", ".env.py", "private/d.py"]
    whole, *refusals = await results_of(
        together(call("repo_map"), *(call("repo_map", seeds=[seed]) for seed in seeds)),
        permissions={"deny": ["read(private)"]},
    )
    assert _files_in(whole) == ["a.py"]
    assert all(refusal.endswith("Leave it out of the seeds.") for refusal in refusals)


async def test_only_changed_files_are_parsed_again(mapped, repo, home, parsed):
    write_files(repo, {f"{name}.py": f"def {name}(): ..." for name in "abc"})
    assert await mapped() == await mapped()
    write_files(repo, {"b.py": "def z(): ..."})
    (repo / "c.py").unlink()
    assert await mapped() == "a.py\n1\tdef a(): ...\nb.py\n1\tdef z(): ..."
    assert parsed == [["a.py", "b.py", "c.py"], [], ["b.py"]]
    assert (folder_of_project(home, repo) / "symbols.cache").stat().st_mode & 0o777 == 0o600
    assert {path.name for path in repo.iterdir()} == {".git", "a.py", "b.py"}


async def test_a_damaged_or_unwritable_cache_costs_only_time(mapped, repo, home):
    write_files(repo, {"a.py": "def alpha(): ..."})
    expected, cache = await mapped(), folder_of_project(home, repo) / "symbols.cache"
    sound = cache.read_bytes()
    for damaged in (b"", sound[:-9], sound.replace(b"alpha", b"omega")):
        cache.write_bytes(damaged)
        assert await mapped() == expected
    cache.unlink()
    cache.mkdir()
    assert await mapped() == expected
    assert list(cache.parent.glob("symbols.*")) == [cache]


async def test_maps_made_at_once_agree(results_of, repo):
    write_files(repo, {f"m{n}.py": f"def f{n}(): f{n // 2}()" for n in range(300)})
    assert len(set(await results_of(together(*[call("repo_map")] * 3)))) == 1


async def test_a_map_that_runs_out_of_time_goes_on_next_time(mapped, repo, monkeypatch):
    async def parse_one(paths, receive):
        await workers.parse_all(paths[:1], receive)
        if paths[1:]:
            raise TimeoutError

    monkeypatch.setattr(index, "parse_all", parse_one)
    write_files(repo, {"a.py": "def a(): ...", "b.py": "def b(): ..."})
    assert (await mapped()).endswith("[There was no time to read 1 file. Call again to go on.]")
    assert _files_in(await mapped()) == ["a.py", "b.py"]


async def test_a_file_that_ends_its_worker_is_skipped(mapped, repo, monkeypatch):
    spawn, doomed = asyncio.create_subprocess_exec, [True]

    async def spawn_and_kill_the_first(*command, **options):
        process = await spawn(*command, **options)
        if command[-1].endswith(".parsing") and doomed and doomed.pop():
            process.kill()
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", spawn_and_kill_the_first)
    write_files(repo, {"a.py": "def a(): ...", "b.py": "def b(): ..."})
    assert _files_in(await mapped()) == ["b.py"]


def test_links_grow_in_step_with_the_files():
    definer, user = Tags(keys_of([b"run"])), Tags(used=keys_of([b"run", b"shared"]))
    files = {f"/{n}.py": definer if n % 2 else user for n in range(4000)}
    assert len(links_among(files | {"/shared.py": Tags(keys_of([b"shared"]))}).users) == 2000
