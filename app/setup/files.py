"""Writing the user's settings file, or the project's."""

import os
from pathlib import Path
from typing import Literal

from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import UsageError
from ...core.home import piton_home
from ...core.project import Project
from ...core.rewriting import rewrite
from ...core.saving import save_settings
from ...workspace.places import existing_folder, workspace_root

Owner = Literal["user", "project"]

# Dotted keys, so that any line can be uncommented by itself.
_TEMPLATE = """\
# Piton's settings. Remove the # from a line to use it; `piton config` shows what is in force.

# PROVIDER:MODEL. `piton models` lists them, and `piton setup` helps to choose.
# model = "ollama:qwen3-coder"

# What runs without asking: plan, default, auto-edit, auto or yolo.
# mode = "default"
# permissions.allow = ["bash(npm test *)"]
# permissions.deny = ["read(secrets/**)"]

# Model calls in a turn, and dollars in a session.
# max_steps = 200
# max_cost = 5.0

# A server of your own, used as gateway:MODEL. Keys go in variables, never in this file.
# providers.gateway = { type = "openai", base_url = "http://gpu:4000/v1", api_key_env = "KEY" }
"""


def settings_path(home: Path, root: Path, owner: Owner) -> Path:
    return home / "config.toml" if owner == "user" else inside(root, root / ".piton/config.toml")


def inside(root: Path, path: Path) -> Path:
    """Whoever made the repository chose where its links lead."""
    if not Path(os.path.realpath(path)).is_relative_to(root):
        raise UsageError(f"{path} leads out of the project. Remove the link, or use --user.")
    return path


def save(configuration: Configuration, owner: Owner, values: Json) -> Path:
    home, root = configuration.home, configuration.project.root
    path, as_it_was = settings_path(home, root, owner), Project(home, root)
    save_settings(path, values)
    if owner == "project":
        as_it_was.trust_written(values)
    configuration.reload()
    return path


def write_template(cwd: Path | None, owner: Owner, *, force: bool) -> Path:
    """It reads no settings, so that --force can replace a broken file."""
    path = settings_path(piton_home(), workspace_root(existing_folder(cwd)), owner)
    if os.path.lexists(path) and not force:
        raise UsageError(f"{path} exists. Edit it, or replace it with --force.")
    rewrite(path, lambda _: _TEMPLATE)
    return path
