"""What `/mcp` and `piton mcp` do and report."""

import asyncio
import json
import re
import threading
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...context.budget import tokens_in
from ...core.data import Json
from ...core.text import counted, one_line
from .fleet import Fleet, settled
from .naming import tool_alias
from .prompts import commands_of
from .remote import tools_of
from .server import Server

_NO_SERVERS = "There are no MCP servers. Add one with `piton mcp add NAME -- COMMAND`."
_REFERENCE = re.compile(r"(\w+ )?\$\{\w+\}")
_KEYS_IN_URL = re.compile(r"(?<=://)[^/]*(?=@)|(?<==)[^&]*")
_KEY_IN_ARGUMENTS = re.compile(r"(?i)(-[\w-]{0,40}(?:key|token|secret|password)[=\0])([^\0]*)")
_MASK = "***"


@dataclass(frozen=True)
class Report:
    data: Json
    text: str


@dataclass(frozen=True)
class Manager:
    fleet: Fleet
    say: Callable[[str], None]
    patience: float | None = None  # how long to wait for a server to start

    async def status(self, name: str | None = None) -> Report:
        rows = list(map(_status, await self._tried(name)))
        problems = self.fleet.problems
        text = "\n".join([*map(_status_line, rows), *problems]) or _NO_SERVERS
        return Report({"servers": rows, "problems": problems}, text)

    async def get(self, name: str) -> Report:
        [server] = await self._tried(name)
        details = {
            "entry": _masked(server.entry.written),
            "prompts": [f"/{command.name}" for command in commands_of(server)],
            "log": str(server.log.path) if server.spec.command else None,
        }
        status = _status(server)
        lines = [f"  {k}: {json.dumps(v, ensure_ascii=False)}" for k, v in details.items() if v]
        text = "\n".join([_status_line(status), f"  file: {status['file']}", *lines])
        return Report(status | details, text)

    async def tools(self, name: str | None) -> Report:
        servers = await self._tried(name)
        rows = []
        lines = []
        for server in servers:
            own = _tool_rows(server)
            rows += own
            lines += [_status_line(_status(server)), *map(_tool_line, own)]
        return Report({"tools": rows}, "\n".join(lines) or _NO_SERVERS)

    async def add(self, name: str, written: Json, *, to_project: bool) -> Report:
        await self.fleet.add(name, written, to_project=to_project)
        return self._changed(name, "Added")

    async def remove(self, name: str) -> Report:
        path = self.fleet.named(name).entry.path
        await self.fleet.remove(name)
        return Report({"name": name, "file": str(path)}, f"Removed {name} from {path}.")

    async def set_enabled(self, name: str, *, is_enabled: bool) -> Report:
        await self.fleet.set_enabled(name, is_enabled=is_enabled)
        return self._changed(name, "Enabled" if is_enabled else "Disabled")

    async def reconnect(self, name: str | None) -> Report:
        await self.fleet.reload()
        for server in self._chosen(name):
            await server.stop()
            server.start()
        return await self.status(name)

    async def log_in(self, name: str) -> Report:
        async def visit(address: str) -> None:
            self.say(f"Log in at {address}")
            # A browser may hold its caller until it is closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        server = self.fleet.named(name)
        was_asked = await server.log_in(visit)
        server.start()
        text = f"Logged in to {name}." if was_asked else f"{name} did not ask for a login."
        return Report({"name": name, "logged_in": was_asked}, text)

    async def log_out(self, name: str) -> Report:
        server = self.fleet.named(name)
        await server.stop()
        server.login_path.unlink(missing_ok=True)
        return Report({"name": name, "logged_in": False}, f"Logged out of {name}.")

    def _chosen(self, name: str | None) -> list[Server]:
        return [self.fleet.named(name)] if name else [*self.fleet.servers.values()]

    async def _tried(self, name: str | None) -> list[Server]:
        servers = self._chosen(name)
        await asyncio.gather(*(server.check() for server in servers))
        for server in servers:
            if server.state == "stopped":
                server.start()
        await settled(servers, self.patience)
        return servers

    def _changed(self, name: str, verb: str) -> Report:
        server = self.fleet.named(name)
        text = f"{verb} {name} in {server.entry.path}. {server.entry.problem}"
        return Report(_status(server), text.strip())


def _status(server: Server) -> Json:
    tools = [row for row in _tool_rows(server) if not row["off"]]
    return {
        "name": server.name,
        "state": server.state,
        "problem": server.problem,
        "file": str(server.entry.path),
        "trust": server.spec.trust,
        "tools": len(tools),
        "tokens": sum(row["tokens"] for row in tools),
        "tools_off": [*server.listing.off] if server.listing else [],
        "ignored_keys": [*(server.spec.model_extra or ())],
    }


def _status_line(status: Json) -> str:
    facts = [
        status["state"],
        status["trust"] and "runs unasked",
        status["tools"] and f"{counted(status['tools'], 'tool')} ({status['tokens']:,} tokens)",
        status["tools_off"] and f"off: {' '.join(status['tools_off'])}",
        status["ignored_keys"] and f"ignored keys: {' '.join(status['ignored_keys'])}",
    ]
    return f"{status['name']}: {', '.join(filter(None, facts))}. {status['problem']}".strip()


def _tool_rows(server: Server) -> list[Json]:
    def row(name: str, description: str = "", tokens: int = 0, off: str | None = None) -> Json:
        about = {"description": description, "tokens": tokens, "off": off}
        return {"server": server.name, "name": name} | about

    off = server.listing.off if server.listing else {}
    rows = [
        row(t.name, t.description, tokens_in(json.dumps(t.schema))) for t in tools_of(server, {})
    ]
    return rows + [row(tool_alias(server.name, name), off=why) for name, why in off.items()]


def _tool_line(row: Json) -> str:
    if row["off"]:
        return f"  {row['name']} is off: {row['off']}."
    return f"  {row['name']} ({row['tokens']:,} tokens): {one_line(row['description'], 60)}"


def _masked(written: Json) -> Json:
    """Without the values that may be keys. A reference to a variable is none."""

    def hidden(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hidden(inner) for key, inner in value.items()}
        return value if _REFERENCE.fullmatch(str(value)) else _MASK

    shown = written | {k: hidden(written[k]) for k in ("env", "headers", "oauth") if k in written}
    if isinstance(args := written.get("args"), list):
        words = _KEY_IN_ARGUMENTS.sub(lambda m: m[1] + hidden(m[2]), "\0".join(map(str, args)))
        shown["args"] = words.split("\0") if args else []
    if "url" in shown:
        shown["url"] = _KEYS_IN_URL.sub(_MASK, str(shown["url"]))
    return shown
