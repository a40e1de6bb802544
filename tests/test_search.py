"""grep, find and ls. Every search test runs with ripgrep and with git, in a repository and not."""

import shutil

import pytest

from support.machine import git, needs, write_files
from support.script import call, together

_FILES = {
    ".gitignore": "build/\n*.log\n",
    ".github/ci.yml": "needle: yes\n",
    ".env": "TOKEN=needle\n",
    "src/a.py": "x = 1\nneedle = 22\r\n",
    "src/deep/b b.ts": "// Needle\n-needle\n",
    "src/empty.py": "",
    "src/debug.log": "needle\n",
    "src/image.bin": b"needle\0\1\2",
    "build/out.py": "needle\n",
}


@pytest.fixture(params=["rg", "rg, no repository", "git", "git, no repository"])
def tree(request, repo, tmp_path, monkeypatch):
    write_files(repo, _FILES)
    git(repo, "add", "src/a.py")
    if "no repository" in request.param:
        shutil.rmtree(repo / ".git")
    (tmp_path / "bin").mkdir()
    program = request.param.partition(",")[0]
    (tmp_path / "bin" / program).symlink_to(needs(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return repo


async def test_grep(results_of, tree):
    assert await results_of(
        together(
            call("grep", pattern="needle"),
            call("grep", pattern=r"(?i)^// needle|\d{2}", path="src"),
            call("grep", pattern="needle", glob="*.{py,log}"),
            call("grep", pattern="-needle", path="src/deep/b b.ts"),
            call("grep", pattern="needle", path="src/debug.log"),
            call("grep", pattern="haystack"),
        )
    ) == [
        ".github/ci.yml\n1\tneedle: yes\nsrc/a.py\n2\tneedle = 22\nsrc/deep/b b.ts\n2\t-needle",
        "src/a.py\n2\tneedle = 22\nsrc/deep/b b.ts\n1\t// Needle",
        "src/a.py\n2\tneedle = 22",
        "src/deep/b b.ts\n2\t-needle",
        "src/debug.log\n1\tneedle",
        "No matches.",
    ]


async def test_find(results_of, tree):
    assert await results_of(
        together(
            call("find", pattern="*.py"),
            call("find", pattern="src/**/*.{ts,log}"),
            call("find", pattern="*", path="src"),
            call("find", pattern="*.rs"),
        )
    ) == [
        "src/a.py\nsrc/empty.py",
        "src/deep/b b.ts",
        "src/a.py\nsrc/deep/\nsrc/deep/b b.ts\nsrc/empty.py\nsrc/image.bin",
        "Nothing matches.",
    ]


async def test_grep_with_the_lines_around(results_of, repo):
    write_files(repo, {"n": "".join(f"line {n}\n" for n in range(1, 10))})
    (result,) = await results_of(call("grep", pattern="[129]", around=1))
    assert result == "n\n1\tline 1\n2\tline 2\n3\tline 3\n--\n8\tline 8\n9\tline 9"


async def test_a_bad_pattern_says_what_is_wrong(results_of, tree):
    (result,) = await results_of(call("grep", pattern="needle("))
    assert "unclosed group" in result or "closing parenthesis" in result


async def test_many_matches_give_some_and_a_count_for_each_file(results_of, tree):
    write_files(
        tree,
        {f"m{n}.txt": "hay and more hay\n" * 3000 + "x" * 100_000 + " hay\n" for n in range(3)},
    )
    (result,) = await results_of(call("grep", pattern="hay"))
    assert len(result) < 10_000
    assert result.startswith("m0.txt\n1\thay and more hay\n")
    assert "m2.txt: 3001" in result


async def test_ls(results_of, repo):
    write_files(repo, {"src/b.py": "", "src/A/x": "", "src/.hidden": ""})
    (repo / "src/link").symlink_to("b.py")
    assert await results_of(
        together(call("ls", path="src"), call("ls", path="src/b.py"), call("ls", path="scr/A"))
    ) == [
        ".hidden\nA/\nb.py\nlink -> b.py",
        "src/b.py is a file. Show it with read.",
        "scr/A does not exist. Did you mean src?",
    ]
