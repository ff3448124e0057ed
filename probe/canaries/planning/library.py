"""Which canaries exist, and which of them a run uses."""

from importlib import resources
from pathlib import Path
from typing import Callable

from probe.config import Config
from probe.config.canary import PROFILES, Canary, Feature
from probe.config.request import Request
from probe.errors import ProbeError
from probe.system.tomlfile import convert, nearest, read_toml

FOLDER = Path(str(resources.files("probe.jobs")))
# What a user's job looks like when it relies on a feature.
FEATURE_IN_QUEUE: dict[Feature, str] = {
    "shared-fs": 'ShouldTransferFiles == "NO" && JobUniverse == 5',
    "stream-input": "StreamIn is true",
    "checkpointing": "WantFTOnCheckpoint is true || SuccessCheckpointExitCode isnt undefined",
    "spooling": "StageInStart isnt undefined",
    "proxy": "x509userproxy isnt undefined",
    "url": 'regexp("://", TransferInput)',
}


def payload() -> str:
    return (FOLDER / "payload.sh").read_text(encoding="utf-8")


def all_canaries(config: Config) -> list[Canary]:
    """The built-in canaries, then the site's. A site's canary replaces a built-in one of its name."""
    built_in = [convert(read_toml(str(path)), Canary, path.name) for path in sorted(FOLDER.glob("*.toml"))]
    return list({canary.name: canary for canary in (*built_in, *config.canary)}.values())


def candidates(request: Request) -> list[Canary]:
    """The canaries named, else those of the profile."""
    known = {canary.name: canary for canary in all_canaries(request.config)}
    for name in request.canaries:
        if name not in known:
            raise ProbeError(f"there is no canary {name!r}; {nearest(name, list(known))}")
    if request.canaries:
        return [canary for name, canary in known.items() if name in request.canaries]
    size = PROFILES.index(request.profile)
    return [canary for canary in known.values() if PROFILES.index(canary.profile) <= size]


def in_use(canary: Canary, request: Request, queue_has: Callable[[str], bool]) -> bool:
    """False for a canary that `standard` leaves out, as nothing shows that the site needs its feature."""
    if request.canaries or request.profile == "full" or canary.feature is None:
        return True
    settings = request.config.canaries
    configured = {"proxy": settings.proxy, "url": settings.url, "shared-fs": settings.shared_dir}
    if canary.feature in settings.features or configured.get(canary.feature):
        return True
    return queue_has(FEATURE_IN_QUEUE[canary.feature])
