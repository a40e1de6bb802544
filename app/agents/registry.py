"""Listing, adding, removing and finding agents."""

import asyncio
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from ...context.extensions import BUNDLED
from ...core.configuration import Configuration
from ...core.data import Json
from ...core.errors import UsageError
from ...core.layers import Layer, combine, file_layer
from ...core.saving import remove_setting, save_settings
from ...core.settings import RemoteAgent
from ...core.text import printable
from ...tools.a2a.chats import Chat
from ...tools.a2a.looking import Status, discover, status_of, statuses_of
from ...workspace.web.address import Address
from ..outcome import tell

_HOW_TO_ADD = "Add one with `piton agents add NAME URL`."
_MOST_PORTS = 1024


@dataclass(frozen=True)
class Registry:
    configuration: Configuration
    as_json: bool

    def show(self) -> None:
        self._tell_what_is_skipped()
        statuses = asyncio.run(statuses_of(self._agents.values(), self.configuration.environment))
        named = dict(zip(self._agents, statuses, strict=True))
        lines = [_line(name, status) for name, status in named.items()]
        rows = [{"name": name} | asdict(status) for name, status in named.items()]
        self._print(rows, *(lines or [f"There are no agents. {_HOW_TO_ADD}"]))

    def add(self, name: str, table: Json) -> None:
        agent = combine([Layer("option", {"agents": {name: table}})]).agents[name]
        if name in self._agents:  # merging would give its credentials to the new address
            raise UsageError(f"{name} is registered already. Remove it first.")
        homes = (BUNDLED, self.configuration.home)
        if any((folder / "agents" / f"{name}.md").exists() for folder in homes):
            raise UsageError(f"{name} is a role of sub-agents. Choose another name.")
        address = Address.parse(agent.url)
        if address.scheme == "http" and not address.is_private:
            tell(f"Prompts and keys go to {address.host} unencrypted. Prefer https.")
        status = asyncio.run(status_of(agent, self.configuration.environment))
        if status.description:
            table = table | {"description": table.get("description", status.description)}
        save_settings(self._path, {"agents": {name: table}})
        row = {"name": name, "file": str(self._path)} | asdict(status)
        self._print(row, f"Added {name} to {self._path}.", _line(name, status))

    def remove(self, name: str) -> None:
        chat = self.chat(name)
        if name not in file_layer(self._path).values.get("agents", {}):
            layers = self.configuration.layers({})
            source = next(each.source for each in layers if name in each.values.get("agents", {}))
            raise UsageError(f"{name} is set in {source}. Remove it there.")
        remove_setting(self._path, "agents", name)
        chat.start_afresh()
        self._print({"name": name, "file": str(self._path)}, f"Removed {name} from {self._path}.")

    def chat(self, name: str) -> Chat:
        if name not in self._agents:
            self._tell_what_is_skipped()
            advice = f"The agents: {', '.join(self._agents)}." if self._agents else _HOW_TO_ADD
            raise UsageError(f"There is no agent {name!r}. {advice}")
        configuration = self.configuration
        return Chat(name, self._agents[name], configuration.environment, configuration.home)

    def discover(self, ranges: list[str]) -> None:
        ports = sorted({port for text in ranges for port in _ports(text)})
        if len(ports) > _MOST_PORTS:
            raise UsageError(f"Give at most {_MOST_PORTS:,} ports at a time.")
        found = asyncio.run(discover(ports))
        lines = [f"{status.url}: {_about(status)}" for status in found]
        last = _HOW_TO_ADD if found else "No agent answered on those ports."
        self._print(list(map(asdict, found)), *lines, last)

    @property
    def _agents(self) -> dict[str, RemoteAgent]:
        return self.configuration.settings.agents

    @property
    def _path(self) -> Path:
        return self.configuration.home / "config.toml"

    def _tell_what_is_skipped(self) -> None:
        for notice in self.configuration.notices():
            tell(notice)

    def _print(self, data: Json | list[Json], *lines: str) -> None:
        print(json.dumps(data) if self.as_json else printable("\n".join(lines)))


def _line(name: str, status: Status) -> str:
    return f"{name} ({status.url}): {status.status}. {status.problem or _about(status)}"


def _about(status: Status) -> str:
    return " - ".join(filter(None, [status.title, status.description]))


def _ports(text: str) -> range:
    match = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", text)
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 0 < first <= last < 65536:
        raise UsageError(f"{text!r} is not a port or a range of ports, such as 9000-9100.")
    return range(first, last + 1)
