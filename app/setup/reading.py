"""The settings that apply in a folder, before any session is open."""

from pathlib import Path

from ...core.breakpoints import needs_an_added_node
from ...core.configuration import Configuration
from ...core.data import Json
from ...core.home import piton_home
from ...workspace.places import existing_folder, workspace_root


def configuration_at(
    cwd: Path | None, *, trust_project: bool = False, given: Json | None = None
) -> Configuration:
    """As a new session there would have it."""
    root = workspace_root(existing_folder(cwd))
    configuration = Configuration(
        home=piton_home(), root=root, trust_project=trust_project, kept={}, given=given or {}
    )
    if any(map(needs_an_added_node, configuration.settings.breakpoints)):
        from ...nodes.pausing import check_node_names  # slow, since it loads every node

        check_node_names(configuration)
    return configuration
