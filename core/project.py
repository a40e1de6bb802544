"""A project's own settings, and what the user has decided about that project.

Anyone who can commit can write `.piton/config.toml` and `.mcp.json`. The decisions are kept under
`PITON_HOME`.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from .data import Json
from .digests import digest_of_json
from .disk import open_private, replace_whole
from .errors import StorageError, UsageError
from .home import folder_of_project, make_private_folders, read_if_present
from .layers import Layer, file_layer, leaves, merged

# All else waits for consent, so a setting that is added later is safe until it is listed here.
_HARMLESS = {"max_steps", "max_tokens", "context_window", "stall_timeout"}


class Decisions(BaseModel, defer_build=True):
    trusted: str | None = None  # the digest of the settings that were consented to
    written: Json = {}  # those settings, if they came from `piton setup`: the file may hold more
    trusted_servers: str | None = None  # the digest of the MCP files that were consented to
    allow: list[str] = []


class Project:
    def __init__(self, home: Path, root: Path) -> None:
        self.root = root
        self.settings_path = root / ".piton" / "config.toml"
        self.folder = folder_of_project(home, root)
        self.decisions_path = self.folder / "decisions.json"
        is_the_users_own = (root / ".piton").resolve() == home
        self._values = {} if is_the_users_own else file_layer(self.settings_path).values
        self._harmless, self.needing_consent = _split(self._values)
        self.server_paths = [root / ".mcp.json"]
        if not is_the_users_own:
            self.server_paths.append(root / ".piton" / "mcp.json")

    @cached_property
    def server_files(self) -> dict[str, str]:
        """The text of each MCP file. It is read once, so that what was shown is what runs."""
        texts = {str(path): read_if_present(path) for path in self.server_paths}
        return {path: text for path, text in texts.items() if text.strip()}

    @property
    def servers_await_consent(self) -> bool:
        files = self.server_files
        return bool(files) and self.decisions().trusted_servers != digest_of_json(files)

    @property
    def awaits_consent(self) -> bool:
        needing = self.needing_consent
        return bool(needing) and self.decisions().trusted != digest_of_json(needing)

    @property
    def consented(self) -> Json:
        """All that needs consent, or the part that the user wrote, or nothing.

        A part holds only while all of it stands: without its address, a key would go elsewhere.
        """
        if not self.awaits_consent:
            return self.needing_consent
        decisions = self.decisions()
        written = decisions.written
        stands = leaves(written).items() <= leaves(self.needing_consent).items()
        return written if stands and decisions.trusted == digest_of_json(written) else {}

    @property
    def held_back(self) -> list[str]:
        consented = self.consented
        return [key for key, value in self.needing_consent.items() if consented.get(key) != value]

    def layer(self, *, trusted_for_now: bool) -> Layer:
        is_held_back = self.awaits_consent and not trusted_for_now
        values = merged(self._harmless, self.consented) if is_held_back else self._values
        return Layer(str(self.settings_path), values)

    def trust_written(self, values: Json) -> None:
        """Consent to what the user has added since this object read the file, and to no more."""
        written = merged(self.consented, _split(values)[1])
        with self.deciding() as decisions:
            decisions.written = written
            decisions.trusted = digest_of_json(written)

    def trust(self) -> None:
        """Consent to the settings as this object read them, and to no later version."""
        with self.deciding() as decisions:
            decisions.trusted = digest_of_json(self.needing_consent)

    def trust_servers(self, files: dict[str, str]) -> None:
        with self.deciding() as decisions:
            decisions.trusted_servers = digest_of_json(files)

    def decisions(self) -> Decisions:
        if not (text := read_if_present(self.decisions_path)):
            return Decisions.model_construct()
        try:
            return Decisions.model_validate_json(text)
        except ValidationError:
            raise UsageError(f"{self.decisions_path} is damaged. Mend or remove it.") from None

    @contextmanager
    def deciding(self) -> Iterator[Decisions]:
        """Change the decisions inside this block. Other sessions may be doing the same."""
        try:
            make_private_folders(self.folder)
            with open_private(self.folder / "lock", "a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                decisions = self.decisions()
                yield decisions
                replace_whole(self.decisions_path, decisions.model_dump_json(indent=1).encode())
        except OSError as error:
            raise StorageError(f"Cannot write {self.decisions_path}: {error.strerror}.") from None


def _split(values: Json) -> tuple[Json, Json]:
    """The settings that are harmless, and those that need consent."""
    harmless = {key: value for key, value in values.items() if key in _HARMLESS}
    others = {key: value for key, value in values.items() if key not in _HARMLESS}
    if isinstance(permissions := others.get("permissions"), dict) and "deny" in permissions:
        harmless["permissions"] = {"deny": permissions["deny"]}
        others["permissions"] = {key: rules for key, rules in permissions.items() if key != "deny"}
        if not others["permissions"]:
            del others["permissions"]
    return harmless, others
