"""The jail as a container, which sees none of the machine. Piton and its keys stay outside."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core import VERSION
from ...core.digests import digest_of
from .jail import SUPERVISOR, Jail, JailMissing, Progress
from .layout import Mount

_DOCKERFILE = Path(__file__).with_name("Dockerfile")


class Docker(Jail):
    name = "Docker"
    program = "docker"
    advice = "Install and start Docker, or choose another --sandbox."
    _user = f"{os.getuid()}:{os.getgid()}"

    @property
    def python(self) -> str:
        return "python3"

    @property
    def image(self) -> str:
        shipped = f"piton-jail:{VERSION}-{digest_of(_DOCKERFILE.read_bytes())[:8]}"
        return self.settings.image or shipped

    async def prepare(self, progress: Progress) -> None:
        if "rootless" in await self.output_of("docker", "info", "--format", "{{.SecurityOptions}}"):
            self._user = "0:0"  # which such a daemon maps to the user
        try:
            await self.output_of("docker", "image", "inspect", "--", self.image)
        except JailMissing:
            await self._fetch_image(progress)

    def command(self, mounts: Sequence[Mount], variables: Mapping[str, str]) -> list[str]:
        command = ["docker", "run", "--rm", "--interactive", "--pull=never", "--log-driver=none"]
        command += ["--user", self._user, "--cap-drop=ALL", "--security-opt=no-new-privileges"]
        command += ["--read-only", "--tmpfs=/tmp:exec", "--entrypoint=", "--workdir=/"]
        if not self.settings.network:
            command.append("--network=none")
        own = {"HOME": str(self.layout.cache), "USER": "piton", "LANG": "C.UTF-8"}
        for name, value in (self.variables() | own | dict(variables)).items():
            command += ["--env", f"{name}={value}"]
        inputs = [Path(os.path.realpath(os.path.expanduser(path))) for path in self.settings.read]
        for mount in (*mounts, *(Mount("read", path) for path in (SUPERVISOR, *inputs))):
            command += ["--mount", _described(mount)]
        return [*command, "--", self.image]

    async def _fetch_image(self, progress: Progress) -> None:
        if self.settings.image is None:
            verb = "Building"
            arguments = ["build", "--tag", self.image, "-"]
        else:
            verb = "Pulling"
            arguments = ["pull", "--", self.image]
        progress(f"{verb} the jail's image, {self.image}.")
        with _DOCKERFILE.open("rb") as recipe:
            process = await asyncio.create_subprocess_exec(
                "docker",
                *arguments,
                stdin=recipe,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                limit=1 << 24,
            )
        assert process.stdout
        last = ""
        try:
            async for line in process.stdout:
                if line.strip():
                    last = line.decode(errors="replace").rstrip()
                    progress(last)
        except asyncio.CancelledError:
            process.terminate()
            raise
        if await process.wait():
            raise self.broken(last)


def _described(mount: Mount) -> str:
    """As `--mount` takes it: one CSV record, so that a path may hold commas and quotes."""
    fields = ["type=tmpfs"]
    if mount.access != "empty":
        fields = ["type=bind", f"source={mount.source or mount.target}"]
    fields.append(f"target={mount.target}")
    if mount.access != "write":
        fields.append("readonly")
    return ",".join('"' + field.replace('"', '""') + '"' for field in fields)
