"""All the configured servers. `piton mcp` uses this alone, with no session."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import UsageError
from ...core.home import environment, read_if_present
from ...core.project import Project
from .config import Entry, Spec, check, edit_servers, entries_in
from .server import Server

_UNTRUSTED = "It is the project's, and waits until you run `piton trust`."


class Fleet:
    def __init__(self, configuration: Configuration, tell: Callable[[str], None]) -> None:
        self.servers: dict[str, Server] = {}
        self.problems: list[str] = []  # with whole files
        self._home, self._root = configuration.home, configuration.project.root
        self._for_now: list[Entry] = []  # that no file has
        self._own_file = self._home / "mcp.json"
        self._tell = tell
        # --trust-project covers the files as they were at the start, not what a run makes of them.
        is_trusted = configuration.trusts_project
        self._trusted_for_now = self._files_of(configuration.project) if is_trusted else None
        self._take(self._read(configuration.project, configuration.environment))

    @property
    def usable(self) -> list[Server]:
        return [server for server in self.servers.values() if not server.entry.obstacle]

    def named(self, name: str) -> Server:
        if name not in self.servers:
            others = f"There are: {', '.join(self.servers) or 'none'}."
            raise UsageError(" ".join([f"There is no MCP server {name}.", others, *self.problems]))
        return self.servers[name]

    async def reload(self) -> None:
        """Read the files again. A server whose entry is the same keeps its connection."""
        before = [*self.servers.values()]
        self._take(self._read(Project(self._home, self._root), environment(self._home)))
        await _stop(server for server in before if server not in self.servers.values())

    async def add(self, name: str, written: Json, *, to_project: bool) -> None:
        path = self._root / ".mcp.json" if to_project else self._own_file

        def add(servers: Json) -> None:
            if name in servers:
                raise UsageError(f"{path} already has {name}. Remove it first.")
            servers[name] = written

        check(name, written)
        await self._edit(path, add)

    async def add_for_now(self, servers: dict[str, Json]) -> None:
        """Until the fleet closes. They are taken as given, with no variable filled in."""
        for name, written in servers.items():
            try:
                check(name, written)
                if name in self.servers and self.servers[name].entry.obstacle != "untrusted":
                    raise UsageError(f"Cannot add {name}: {self.servers[name].entry.path} has it.")
                self._for_now.append(Entry(name, self._root, written, Spec.model_validate(written)))
            except UsageError as error:
                self._tell(f"Skipped an MCP server. {error}")
        await self.reload()

    async def remove(self, name: str) -> None:
        await self._edit(self.named(name).entry.path, lambda servers: servers.pop(name, None))

    async def set_enabled(self, name: str, *, is_enabled: bool) -> None:
        path = self.named(name).entry.path

        def change(servers: Json) -> None:
            if not isinstance(servers.get(name), dict):
                raise UsageError(f"{path} has no entry {name} to change. Check it.")
            servers[name].pop("disabled", None)
            servers[name]["enabled"] = is_enabled

        await self._edit(path, change)

    async def close(self) -> None:
        await _stop(self.servers.values())

    async def _edit(self, path: Path, edit: Callable[[Json], object]) -> None:
        """The user's own change keeps a consent, and never gives one to the rest of a file."""
        if path == self._own_file:
            edit_servers(path, edit, is_private=True)  # an argument may be a key
        elif not path.resolve().is_relative_to(self._root):
            raise UsageError(f"{path} is a link that leaves the project. Edit it yourself.")
        else:
            project = Project(self._home, self._root)
            files = project.server_files
            is_trusted = not project.servers_await_consent
            before, after = edit_servers(path, edit, is_private=False)
            if is_trusted and before.strip() == files.get(str(path), "").strip():
                project.trust_servers(files | {str(path): after})
        await self.reload()

    def _read(self, project: Project, variables: dict[str, str]) -> Iterable[Entry]:
        """Later files win, but a server without consent never hides one of the user's."""
        self.problems = []
        entries = self._entries_in(self._own_file, None, variables)
        files = self._files_of(project)
        waits = bool(files) and files != self._trusted_for_now and project.servers_await_consent
        for path, text in files.items():
            for name, entry in self._entries_in(Path(path), text, variables).items():
                if not waits:
                    entries[name] = entry
                elif entry.obstacle == "disabled":
                    entries.setdefault(name, entry)
                else:
                    untrusted = replace(entry, obstacle="untrusted", problem=_UNTRUSTED)
                    entries.setdefault(name, untrusted)
        return (entries | {entry.name: entry for entry in self._for_now}).values()

    def _files_of(self, project: Project) -> dict[str, str]:
        try:
            return project.server_files
        except UsageError as error:
            self.problems.append(str(error))
            return {}

    def _entries_in(
        self, path: Path, text: str | None, variables: dict[str, str]
    ) -> dict[str, Entry]:
        try:
            return {e.name: e for e in entries_in(path, text or read_if_present(path), variables)}
        except UsageError as error:
            self.problems.append(str(error))
            return {}

    def _take(self, entries: Iterable[Entry]) -> None:
        old, self.servers = self.servers, {}
        for entry in entries:
            if entry.name in old and old[entry.name].entry == entry:
                self.servers[entry.name] = old[entry.name]
            else:
                self.servers[entry.name] = Server(entry, self._home, self._root, self._tell)


async def settled(servers: Iterable[Server], seconds: float | None = None) -> None:
    """Until each has connected or failed, or the time is up."""
    waits = [asyncio.create_task(server.settled()) for server in servers]
    try:
        if waits:
            await asyncio.wait(waits, timeout=seconds)
    finally:
        for wait in waits:
            wait.cancel()


async def _stop(servers: Iterable[Server]) -> None:
    await asyncio.gather(*(server.stop() for server in servers))
