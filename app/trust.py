"""Asking for consent to a project's settings: `piton trust`, and at the start of a chat."""

import json
import os
from pathlib import Path

from ..core.home import piton_home
from ..core.project import Project
from ..core.text import printable
from ..workspace.places import existing_folder, workspace_root
from .line.keyboard import discard_typed_keys


def trust_command(cwd: Path | None, *, revoke: bool, as_json: bool) -> None:
    project = _project_at(cwd)
    if revoke:
        with project.deciding() as decisions:
            decisions.trusted = None
    elif project.awaits_consent and os.isatty(0) and not as_json:
        _ask(project)
    elif project.needing_consent:
        project.trust()
        if not as_json:
            _show(project)
    is_trusted = not project.awaits_consent
    if as_json:
        shown = {"path": str(project.settings_path), "settings": project.needing_consent}
        print(json.dumps(shown | {"trusted": is_trusted}, default=str))
    elif not project.needing_consent:
        print("This project has no settings that need consent.")
    else:
        print("Trusted, until those settings change." if is_trusted else "Not trusted.")


def offer_trust(cwd: Path | None) -> None:
    if (project := _project_at(cwd)).awaits_consent:
        _ask(project)


def _project_at(cwd: Path | None) -> Project:
    return Project(piton_home(), workspace_root(existing_folder(cwd)))


def _show(project: Project) -> None:
    print(printable(f"{project.settings_path} can run, permit or redirect things with:"))
    for key, value in project.needing_consent.items():
        print(printable(f"  {key} = {json.dumps(value, default=str)}"))


def _ask(project: Project) -> None:
    _show(project)
    discard_typed_keys()
    try:
        if input("Trust these settings? [y/N] ").strip().lower() in ("y", "yes"):
            project.trust()
    except EOFError:
        print()
