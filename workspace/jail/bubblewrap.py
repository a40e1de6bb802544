"""The jail on Linux: the machine's own programs, and nothing else of it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .jail import SUPERVISOR, Jail
from .layout import Mount

# Not all of /, where a read-only mount would still let commands talk to sockets such as Docker's.
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /snap /nix/store /home/linuxbrew"
_TOOLCHAINS = """
    .local/bin .local/lib .pyenv .local/share/uv/python .local/share/uv/tools .local/share/pipx
    .local/pipx .cache/pypoetry/virtualenvs .local/share/virtualenvs .virtualenvs miniconda3
    miniforge3 anaconda3 .nvm .volta .bun/bin .deno/bin .local/share/fnm .local/share/pnpm
    .cache/node/corepack .cache/ms-playwright .rustup .cargo/bin .cargo/registry .cargo/git go/bin
    go/pkg/mod .sdkman/candidates .m2/repository .rbenv .rvm .asdf .local/share/mise .ghcup .opam
    .nuget/packages .config/git/ignore
"""
_TOOLCHAIN_VARIABLES = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYENV_ROOT",
    "RUSTUP_HOME",
    "GOROOT",
    "JAVA_HOME",
)


class Bubblewrap(Jail):
    name = "bubblewrap"
    program = "bwrap"
    advice = "Install bubblewrap and allow user namespaces, or use --sandbox docker."

    @property
    def python(self) -> str:
        return os.path.realpath(sys.executable)

    def command(self, mounts: Sequence[Mount], variables: Mapping[str, str]) -> list[str]:
        command = [self.program, "--unshare-all"]
        command += ["--cap-drop", "ALL"]  # root would otherwise keep the right to undo the mounts
        command += ["--new-session", "--chdir", "/"]
        if self.settings.network:
            command.append("--share-net")
        command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for name, value in (self.variables() | dict(variables)).items():
            command += ["--setenv", name, value]
        everything = sorted([*self._machine(), *mounts], key=lambda mount: len(mount.target.parts))
        for mount in everything:
            if mount.access == "empty":
                command += ["--tmpfs", str(mount.target)]
            else:
                bind = "--bind" if mount.access == "write" else "--ro-bind"
                command += [bind, str(mount.source or mount.target), str(mount.target)]
        # Last, since bubblewrap had to make mount points in them.
        for folder in [*(str(m.target) for m in everything if m.access == "empty"), "/"]:
            command += ["--remount-ro", folder]
        return [*command, "--"]

    def _machine(self) -> Iterator[Mount]:
        """An empty home folder, and over it the system's programs and the user's toolchains."""
        places = self.layout.places
        home = Path.home().resolve()
        private = [folder for folder in (home, places.home) if not places.is_inside(folder)]
        yield from (Mount("empty", folder) for folder in dict.fromkeys(private))

        system = [Path(folder) for folder in _SYSTEM.split()]
        wanted = [
            *(home / folder for folder in _TOOLCHAINS.split()),
            *(os.environ.get(name, "") for name in _TOOLCHAIN_VARIABLES),
            *map(_with_its_virtualenv, os.get_exec_path()),
            *map(os.path.expanduser, self.settings.read),
            *(["/etc/resolv.conf"] if self.settings.network else []),
            sys.base_prefix,
            SUPERVISOR,
        ]
        yield from (Mount("read", folder) for folder in system if folder.exists())
        visible = [*system, *places.roots]
        named = [Path(path) for path in wanted if os.path.isabs(path) and os.path.exists(path)]
        for path in sorted({*named, *(path.resolve() for path in named)}):
            covers = [folder for folder in (*visible, *private) if path.is_relative_to(folder)]
            is_visible = bool(covers) and max(covers, key=lambda f: len(f.parts)) in visible
            if not is_visible and not home.is_relative_to(path.resolve()) and path != Path("/tmp"):
                visible.append(path)
                yield Mount("read", path)


def _with_its_virtualenv(programs: str) -> str:
    """One that is on PATH without being activated needs its packages too."""
    above = os.path.dirname(programs.rstrip("/"))
    is_virtualenv = os.path.isfile(f"{above}/pyvenv.cfg") and not Path.home().is_relative_to(above)
    return above if is_virtualenv else programs
