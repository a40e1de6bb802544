"""What a back end implements."""

import asyncio
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ...core.errors import UsageError
from ...core.settings import JailSettings
from ...core.text import one_line
from ..survey import Findings
from .layout import Layout, Mount

SUPERVISOR = Path(__file__).resolve().parent.with_name("supervisor.py")
Progress = Callable[[str], None]
_PROBE_SECONDS = 60
_CREDENTIAL = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)KEY($|_)|APIKEY|AUTH_SOCK", re.IGNORECASE
)


class JailMissing(UsageError):
    pass


class Jail(ABC):
    name: str
    program: str
    advice: str  # for when it is missing

    def __init__(self, settings: JailSettings, layout: Layout) -> None:
        self.settings, self.layout = settings, layout

    @abstractmethod
    def command(self, mounts: Sequence[Mount], variables: Mapping[str, str]) -> list[str]:
        """Put before a program's own arguments, this runs it in the jail."""

    @property
    @abstractmethod
    def python(self) -> str:
        """The interpreter that runs the supervisor in there."""

    async def prepare(self, progress: Progress) -> None:  # noqa: B027
        """Whatever must exist before the first command."""

    async def probe(self, progress: Progress, *, writable: bool) -> None:
        """Being installed proves nothing: kernels and containers often forbid what it needs."""
        if any(map(Path.home().resolve().is_relative_to, self.layout.places.roots)):
            raise JailMissing(
                "A jail cannot hide your home folder while Piton works in it. Start in a project."
            )
        if shutil.which(self.program) is None:
            raise JailMissing(
                f"The jail needs {self.program}, which is not installed. {self.advice}"
            )
        await self.prepare(progress)
        jailed = self.command(self.layout.mounts(Findings(), writable=writable), {})
        check = 'command -v "$0" || { echo "there is no $0 in it" >&2; exit 1; }'
        await self.output_of(*jailed, "bash", "-c", check, self.python)

    async def output_of(self, *command: str) -> str:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        try:
            output, complaint = await asyncio.wait_for(process.communicate(), _PROBE_SECONDS)
        except TimeoutError:
            process.kill()
            raise self.broken("it does not answer") from None
        if process.returncode:
            raise self.broken(complaint.decode(errors="replace"))
        return output.decode(errors="replace")

    def broken(self, complaint: str) -> JailMissing:
        return JailMissing(
            f"The {self.name} jail does not work here ({one_line(complaint, 300)}). {self.advice}"
        )

    def variables(self) -> dict[str, str]:
        """These send the tools of each language to a cache that can be written."""
        cache = self.layout.cache
        names = {
            "XDG_CACHE_HOME": "xdg",  # pip, uv, Go's builds, ccache, deno, yarn and more
            "XDG_STATE_HOME": "state",
            "npm_config_cache": "npm",
            "BUN_INSTALL_CACHE_DIR": "bun",
            "GRADLE_USER_HOME": "gradle",
            "DOTNET_CLI_HOME": "dotnet",
            "MPLCONFIGDIR": "matplotlib",
        }
        if self.settings.network:  # without it, what the user has downloaded is the only source
            names |= {"CARGO_HOME": "cargo", "GOMODCACHE": "go"}
        own = {"TMPDIR": "/tmp", "GIT_CONFIG_GLOBAL": str(self.layout.git_settings[0])}
        return {name: str(cache / folder) for name, folder in names.items()} | own


def without_credentials(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if not _CREDENTIAL.search(name) and not name.startswith("GIT_CONFIG_")
    }
