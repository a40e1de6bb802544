"""GGUF files: on this machine, or on the Hugging Face hub as OWNER/REPO[/FILE.gguf]."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import MissingExtra, ProviderError, StorageError, UsageError
from ..core.text import one_line

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*?)(?:/(.+\.gguf)|:(\w+))?", re.IGNORECASE)
_USUAL_QUANTISATION = "Q4_K_M"
_HUB_SECONDS = 5


@dataclass(frozen=True)
class HubFile:
    repo: str
    file: str
    size: int


def require_extra() -> None:
    if not (find_spec("xllamacpp") and find_spec("huggingface_hub")):
        raise MissingExtra("The embedded model", "local")


def find(name: str) -> Path | None:
    """None for a hub id that has not been downloaded. It never uses the network."""
    require_extra()
    if (path := Path(name).expanduser()).is_file():
        return path.resolve()
    from huggingface_hub import constants

    repo = _parsed(name)[0]
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")
    files = {
        path.relative_to(snapshot).as_posix(): path
        for snapshot in snapshots.glob("*")
        for path in snapshot.rglob("*.gguf")
    }
    return files.get(_chosen(name, list(files)) or "")


def on_hub(name: str) -> HubFile:
    require_extra()
    import httpx2
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    repo = _parsed(name)[0]
    try:
        listed = HfApi().model_info(repo, files_metadata=True, timeout=_HUB_SECONDS).siblings
    except HfHubHTTPError as error:
        if error.response.status_code >= 500:
            raise _offline(error) from None
        raise UsageError(
            f"The hub answered {error.response.status_code} for {repo}. Check the name; "
            "a gated model needs HF_TOKEN."
        ) from None
    except (httpx2.RequestError, OfflineModeIsEnabled) as error:
        raise _offline(error) from None
    sizes = {file.rfilename: file.size or 0 for file in listed or []}
    if (file := _chosen(name, list(sizes))) is None:
        others = one_line(", ".join(f for f in sizes if f.endswith(".gguf")), 400) or "none"
        raise UsageError(f"Name one GGUF file, as local:{repo}/FILE. Those of {repo}: {others}.")
    return HubFile(repo, file, sizes[file])


def download(hub_file: HubFile) -> Path:
    """Into the hub's own cache, with a progress bar on stderr."""
    import httpx2
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(hub_file.repo, hub_file.file))
    except (OSError, httpx2.HTTPError) as error:
        if isinstance(error, OSError) and error.errno:
            raise StorageError(f"Cannot store {hub_file.file}: {error.strerror}.") from None
        raise _offline(error) from None


def _parsed(name: str) -> tuple[str, str | None, str | None]:
    match = _HUB_ID.fullmatch(name)
    if match is None or match[1].lower().endswith(".gguf"):
        raise UsageError(f"{name} is neither a GGUF file here nor a hub id, OWNER/REPO/FILE.gguf.")
    return match[1], match[2], match[3]


def _chosen(name: str, files: list[str]) -> str | None:
    _, file, quantisation = _parsed(name)
    if file:
        return file if file in files else None
    whole = [f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|\d-of-\d", f)]
    wanted = [f for f in whole if (quantisation or _USUAL_QUANTISATION).lower() in f.lower()]
    only = whole if len(whole) == 1 and not quantisation else []
    return min(wanted or only, key=len, default=None)


def _offline(error: Exception) -> ProviderError:
    return ProviderError("network", f"Cannot reach the model hub ({one_line(str(error), 120)}).")
