"""Which canaries exist, and which of them a run uses."""

from typing import Callable

from probe.canaries.mechanisms import MECHANISMS, mechanism_of
from probe.config import Config
from probe.config.canary import PROFILES, Canary, Feature, built_in_canaries, jobs_folder
from probe.config.request import Request
from probe.errors import ProbeError
from probe.system.tomlfile import nearest

FOLDER = jobs_folder()
FEATURE_IN_QUEUE: dict[Feature, str] = {
    each.feature: each.in_queue for each in MECHANISMS.values() if each.in_queue
}


def payload() -> str:
    return (FOLDER / "payload.sh").read_text(encoding="utf-8")


def all_canaries(config: Config) -> list[Canary]:
    """The built-in canaries, then the site's. A site's canary replaces a built-in one of its name."""
    for canary in config.canary:
        mechanism_of(canary)
    return list({canary.name: canary for canary in (*built_in_canaries(), *config.canary)}.values())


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
    users = [mechanism for mechanism in MECHANISMS.values() if mechanism.feature == canary.feature]
    if canary.feature in settings.features or any(mechanism.configured(settings) for mechanism in users):
        return True
    return canary.feature in FEATURE_IN_QUEUE and queue_has(FEATURE_IN_QUEUE[canary.feature])
