"""What Piton must know of the user's git repository, without letting it run anything."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

# For git when it runs unasked. A repository's settings could otherwise name a program to run.
CAREFUL_GIT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_CONFIG_PARAMETERS": (
        "'core.fsmonitor=false' 'core.hooksPath=/dev/null' 'safe.bareRepository=explicit' "
        "'protocol.allow=never'"
    ),
}
_NAMES_PROGRAMS = re.compile(
    rb"\[\s*include|\b(textconv|external|command|clean|smudge|process|driver|program)\s*=",
    re.IGNORECASE,
)
_MOVES_WORK_TREE = re.compile(rb"\bworktree\s*=", re.IGNORECASE)


def enclosing_repository(folder: Path) -> Path | None:
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


def git_folders(repository: Path) -> list[Path]:
    """`.git`; for a worktree or a submodule, the folders that its `.git` file leads to."""
    folders = [repository / ".git"]
    with suppress(OSError, UnicodeError):
        if folders[0].is_file():
            pointer = folders[0].read_text().removeprefix("gitdir:").strip()
            folders = [(repository / pointer).resolve()]
        folders.append((folders[0] / (folders[0] / "commondir").read_text().strip()).resolve())
    return [folder for folder in folders if os.path.isfile(folder / "HEAD")]


def may_run_programs(folder: Path) -> bool:
    """Whether merely looking with git, from here, could run something that the repository chose."""
    repository = enclosing_repository(folder)
    for passed in (folder, *folder.parents):
        if passed == repository:
            break
        if os.path.isfile(passed / "HEAD") and os.path.isdir(passed / "refs"):
            return True  # a bare repository, which a clone can carry as ordinary files
    for git in git_folders(repository) if repository else ():
        nested = [*git.glob("modules/*/config"), *git.glob("modules/*/*/config")]
        for config in filter(Path.is_file, [git / "config", git / "config.worktree", *nested]):
            text = config.read_bytes()
            is_submodule = "modules" in config.parts  # whose work tree is always elsewhere
            if _NAMES_PROGRAMS.search(text) or (_MOVES_WORK_TREE.search(text) and not is_submodule):
                return True
    return False


def git_output(folder: Path, *arguments: str) -> str | None:
    """None if git fails, or is not installed."""
    try:
        output = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | CAREFUL_GIT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(output).removesuffix("\n")


def tracked_among(repository: Path, paths: list[Path]) -> list[Path]:
    names = [str(path) for path in paths if path.is_relative_to(repository)]
    if not names:
        return []
    listed = git_output(repository, "--literal-pathspecs", "ls-files", "-z", "--", *names)
    return paths if listed is None else [repository / name for name in listed.split("\0") if name]
