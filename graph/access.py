"""What a session may do without asking, and where: `session.access`."""

import os
from pathlib import Path

from ..core.choices import Mode
from ..core.configuration import Permission, Scope
from ..nodes.services import Services
from ..workspace.jail import is_required
from ..workspace.places import existing_folder
from .attaching import why_private


class Access:
    def __init__(self, services: Services) -> None:
        self._services = services

    @property
    def mode(self) -> Mode:
        return self._services.settings.mode

    @property
    def folders(self) -> tuple[Path, ...]:
        """The workspace, and those added to it."""
        return self._services.places.roots

    @property
    def where_commands_run(self) -> str:
        settings, jail = self._services.settings, self._services.shell.jail
        if jail is None:
            return "commands run on this machine, with no jail"
        if is_required(settings):
            network = "with the network" if settings.jail.network else "with no network"
            return f"commands run in a {jail.name} jail, {network}"
        return f"commands run on this machine; unasked ones in a read-only {jail.name} jail"

    @property
    def has_jail(self) -> bool:
        return self._services.shell.jail is not None

    @property
    def place(self) -> str:
        """The same, in a word or two."""
        jail = self._services.shell.jail
        return f"{jail.name} jail" if jail and is_required(self._services.settings) else "host"

    async def set_mode(self, mode: Mode) -> None:
        """Approving a plan returns to the mode that was left for it."""
        if mode == "plan" and self.mode != "plan":
            await self._services.configure(mode=mode, mode_after_plan=self.mode)
        else:
            await self._services.configure(mode=mode)

    async def add_folder(self, folder: str | os.PathLike[str]) -> None:
        named = self._services.places.as_named(os.fspath(folder))
        await self._services.configure(add_dirs=[str(existing_folder(named, "/add-dir"))])

    def why_private(self, path: str) -> str | None:
        """Why this file may not come with a message, if it may not."""
        return why_private(path, self._services)

    def permissions(self) -> list[Permission]:
        return self._services.configuration.permissions()

    async def allow(self, *rules: str, scope: Scope = "session") -> None:
        """For this session, or saved under `PITON_HOME` for this project."""
        self._services.configuration.allow(list(rules), scope)
        await self._services.configure()

    async def revoke(self, rule: str) -> None:
        try:
            self._services.configuration.revoke(rule)
        finally:
            await self._services.configure()
