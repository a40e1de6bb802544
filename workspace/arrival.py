"""Taking the agent's file changes to another checkout: all of them, or none."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import UsageError
from ..core.messages import FileChange
from ..core.text import counted
from ..storage.carried import Carried, is_ordinary_path
from ..storage.sessions import SessionIndex, SessionRecord
from ..storage.transfer import Export, export_of
from .repository import git_output, may_run_programs
from .secrets import holds_secrets
from .site import head_of, installation_of
from .snapshots.versions import Version, digest_in, is_kept, look_at, put, with_content

_WAY_OUT = "or pass --keep-files to go on with the files as they are"


def arrive(
    root: Path, base: str | None, files: Sequence[Carried], history: Sequence[FileChange]
) -> list[str]:
    """Returns notices. Raises, having changed nothing, if the workspace is not as it should be."""
    stayed = [file for file in files if not _can_travel(file, root)]
    left_out = {file.path for file in stayed}
    wanted = [file for file in files if file.path not in left_out and not _is_there(file, root)]
    is_elsewhere = bool(base) and head_of(root) != base
    if base and is_elsewhere and (wanted or not files):  # else they have been committed here
        raise UsageError(
            f"The session is based on commit {base[:12]}, and {root} is not at it. "
            f"Run `git checkout {base[:12]}` there, {_WAY_OUT}."
        )
    if differing := _differing(root, files, wanted, history):
        raise UsageError(
            f"{root} differs from what the session knew, in {', '.join(differing[:8])}. "
            f"Commit or stash that work, {_WAY_OUT}."
        )
    _apply(wanted, root)
    notices = []
    if wanted:
        notices.append(f"Applied the session's changes to {counted(len(wanted), 'file')}.")
    if is_elsewhere:
        notices.append(f"This checkout has the session's changes, on another commit than {base}.")
    if stayed:
        names = ", ".join(file.path for file in stayed[:8])
        notices.append(f"These changes stayed on the session's last machine: {names}.")
    return notices


def catch_up(record: SessionRecord, files: Sequence[Carried]) -> list[Carried]:
    """Take in what the user has done since Piton stopped. Returns the files that are now otherwise.

    A commit of theirs becomes the base. One of the agent's does not, as only this machine has it.
    """
    root = Path(record.workspace)
    site = record.site
    newer = []
    # After a kill, nobody knows whose a new commit is.
    if record.status != "interrupted" and (head := head_of(root)) != site.last_commit:
        site.base_commit = site.last_commit = head
    for file in files:
        version, content = look_at(root / file.path)
        has_stayed = file.version is not None and file.packed is None
        if version != file.version and not has_stayed and is_kept(version):
            if holds_secrets(root / file.path):
                content = None
            newer.append(Carried.of(file.path, version, content))
    return newer


async def up_to_date_export(index: SessionIndex, session_id: str) -> Export:
    export = await export_of(index, session_id)
    record = export.session
    is_foreign = record.site.installation != installation_of(index.home)
    if is_foreign or not Path(record.workspace).is_dir():
        return export
    files = {file.path: file for file in [*export.files, *catch_up(record, export.files)]}
    return replace(export, files=list(files.values()))


def _apply(files: Sequence[Carried], root: Path) -> None:
    done: list[tuple[Path, Version, bytes | None]] = []
    for file in sorted(files, key=lambda file: file.version is not None):
        path = root / file.path
        try:
            if _is_plainly_inside(file.path, root):  # a link that has just arrived may lead away
                found = look_at(path)
                put(path, file.version, file.content(), root)
                done.append((path, *found) if is_kept(found[0]) else (path, None, None))
        except OSError as error:
            for earlier, version, content in reversed(done):
                put(earlier, version, content, root)
            raise UsageError(
                f"Cannot write {path}: {error.strerror}. Make room for it, {_WAY_OUT}."
            ) from None


def _differing(
    root: Path, files: Sequence[Carried], wanted: Sequence[Carried], history: Sequence[FileChange]
) -> list[str]:
    """Files with work that is neither git's nor the session's."""
    known: defaultdict[str, set[Version]] = defaultdict(set)
    for change in history:
        known[change.path] |= {_digest(change.before), _digest(change.after)}
    tracked = modified = set[str]()
    if (root / ".git").exists() and not may_run_programs(root):
        tracked = set((git_output(root, "ls-files", "-z") or "").split("\0"))
        status = git_output(root, "status", "--porcelain", "-z", "--no-renames", "-uno") or ""
        modified = {line[3:] for line in status.split("\0") if line}
    candidates = modified | {file.path for file in wanted if file.path not in tracked}
    is_new_here = {file.path for file in files} - modified  # absent, so there is nothing to lose

    def differs(path: str) -> bool:
        found = _digest(look_at(root / path)[0])
        return found not in known[path] and not (found is None and path in is_new_here)

    return sorted(filter(differs, candidates))


def _can_travel(file: Carried, root: Path) -> bool:
    content = file.content()
    is_whole = file.version is None or (
        content is not None and with_content(file.version, content) == file.version
    )
    return is_kept(file.version) and is_whole and _is_plainly_inside(file.path, root)


def _is_plainly_inside(name: str, root: Path) -> bool:
    """An export may come from anyone."""
    parent = (root / name).parent
    return is_ordinary_path(name) and os.path.realpath(parent) == str(parent)


def _digest(version: Version) -> Version:
    """Without the mode, which differs between checkouts with their umask."""
    return version and (digest_in(version) or version)


def _is_there(file: Carried, root: Path) -> bool:
    found = look_at(root / file.path)[0]
    has_its_content = _digest(found) == _digest(file.version)
    return has_its_content and _is_executable(found) == _is_executable(file.version)


def _is_executable(version: Version) -> bool:
    return version is not None and version[0] in "1357"  # the owner's digit of the mode
