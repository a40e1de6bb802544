"""Listing and searching the files that git would not ignore: with ripgrep, or else with git."""

import asyncio
import os
import shutil
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import ToolError
from ..core.text import one_line
from .places import workspace_root
from .repository import CAREFUL_GIT, git_output

_LONGEST_RECORD = 4096
_RIPGREP = ("--no-config", "--hidden", "--no-require-git", "--null", "--glob=!.git")
_GIT = ("git", "--literal-pathspecs", "-c", "grep.column=false")
_GIT_LIST = (*_GIT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
_GIT_GREP = (*_GIT, "grep", "--no-color", "--no-textconv", "--no-full-name", "-z")


@dataclass(frozen=True)
class Match:
    path: str  # absolute
    line: int
    text: str


async def files_under(folder: Path, root: Path) -> AsyncGenerator[str]:
    base = _top_of_ignore_rules(folder, root)
    if ripgrep := shutil.which("rg"):
        command = (ripgrep, *_RIPGREP, "--files")
    elif (base / ".git").exists() and not _is_ignored(folder, base):
        command = _GIT_LIST
    else:  # with no repository to list, ask for the files that lack what no file can hold
        command = (*_GIT_GREP, "--no-index", _exclusion(folder, base), "-L", "-E", "-e", "a^")
    command = (*command, "--", os.path.relpath(folder, base))
    async with aclosing(_records(command, base, b"\0")) as names:
        async for name in names:
            path = _absolute(name, base)
            if ripgrep or os.path.isfile(path):  # git's index also lists what has been deleted
                yield path


async def matches_under(target: Path, pattern: str, root: Path) -> AsyncGenerator[Match]:
    base = _top_of_ignore_rules(target if target.is_dir() else target.parent, root)
    if ripgrep := shutil.which("rg"):
        command = (ripgrep, *_RIPGREP, "--crlf", "--with-filename", "--no-heading")
    else:
        command = (*_GIT_GREP, "--no-index", _exclusion(target, base), "-I", "--perl-regexp")
    command = (*command, "--line-number", "-e", pattern, "--", os.path.relpath(target, base))
    async with aclosing(_records(command, base, b"\n")) as records:
        async for record in records:
            name, _, rest = record.partition(b"\0")
            line, _, text = rest.partition(b":" if ripgrep else b"\0")
            if line.isdigit():  # ripgrep also prints remarks about binary files
                path = _absolute(name, base)
                yield Match(path, int(line), text.decode(errors="replace").rstrip("\r"))


def _top_of_ignore_rules(folder: Path, root: Path) -> Path:
    top = workspace_root(folder)
    return root if top.is_relative_to(root) and not (top / ".git").exists() else top


def _exclusion(target: Path, base: Path) -> str:
    """As with ripgrep, what is asked for by name is searched even if it is ignored."""
    is_named = not target.is_dir() or _is_ignored(target, base)
    return "--no-exclude-standard" if is_named else "--exclude-standard"


def _is_ignored(folder: Path, base: Path) -> bool:
    return folder != base and git_output(base, "check-ignore", "-q", str(folder)) is not None


def _absolute(name: bytes, base: Path) -> str:
    return os.path.join(base, os.fsdecode(name).removeprefix("./"))


async def _records(command: tuple[str, ...], base: Path, end: bytes) -> AsyncGenerator[bytes]:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=base,
            env=os.environ | CAREFUL_GIT,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
        )
    except FileNotFoundError:
        raise ToolError("Searching needs ripgrep or git, and neither is installed.") from None
    assert process.stdout and process.stderr
    complaint = asyncio.ensure_future(process.stderr.read())
    unfinished, found_any = b"", False
    try:
        while block := await process.stdout.read(1 << 16):
            *records, unfinished = (unfinished + block).split(end)
            unfinished = unfinished[:_LONGEST_RECORD]
            for record in records:
                found_any = True
                yield record[:_LONGEST_RECORD]
        if await process.wait() > 1 and not found_any:
            raise ToolError(one_line((await complaint).decode(errors="replace"), 400))
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.stdout.read()
        await asyncio.gather(complaint, process.wait())
