"""Asking for consent to a project's settings: `piton trust`, and at the start of a chat."""

import json
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from ..core.errors import UsageError
from ..core.home import piton_home
from ..core.project import Project
from ..core.text import printable
from ..workspace.places import existing_folder, workspace_root
from .line.keyboard import discard_typed_keys


def trust_command(cwd: Path | None, *, revoke: bool, only_show: bool, as_json: bool) -> None:
    project = _project_at(cwd)
    needs_consent = bool(project.needing_consent or project.server_files)
    if revoke:
        with project.deciding() as decisions:
            decisions.trusted = decisions.trusted_servers = None
    elif _awaits_consent(project) and os.isatty(0) and not only_show:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            _ask(project)
    elif needs_consent:
        if not only_show:
            _trust(project)
        if not as_json:
            _show(project)
    is_trusted = not _awaits_consent(project)
    if as_json:
        shown = {"path": str(project.settings_path), "settings": project.needing_consent}
        shown |= {"mcp_files": project.server_files} if project.server_files else {}
        print(json.dumps(shown | {"trusted": is_trusted}, default=str))
    elif not needs_consent:
        print("This project has no settings that need consent.")
    else:
        print("Trusted, until those settings change." if is_trusted else "Not trusted.")


def offer_trust(cwd: Path | None) -> bool:
    """Whether there was anything to ask."""
    project = _project_at(cwd)
    with suppress(UsageError):  # an MCP file that cannot be read: the session names it
        if _awaits_consent(project):
            _ask(project)
            return True
    return False


def _awaits_consent(project: Project) -> bool:
    return project.servers_await_consent or project.awaits_consent


def _trust(project: Project) -> None:
    project.trust()
    project.trust_servers(project.server_files)


def _project_at(cwd: Path | None) -> Project:
    return Project(piton_home(), workspace_root(existing_folder(cwd)))


def _show(project: Project) -> None:
    if project.needing_consent:
        print(printable(f"{project.settings_path} can run, permit or redirect things with:"))
    for key, value in project.needing_consent.items():
        print(printable(f"  {key} = {json.dumps(value, default=str)}"))
    for path, text in project.server_files.items():
        # On one line, so that blank ones cannot push a command off the screen.
        print(printable(f"{path} starts or reaches MCP servers with:\n  {' '.join(text.split())}"))


def _ask(project: Project) -> None:
    _show(project)
    discard_typed_keys()
    try:
        if input("Trust these settings? [y/N] ").strip().lower() in ("y", "yes"):
            _trust(project)
    except EOFError:
        print()
