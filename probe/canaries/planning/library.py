"""Which canaries exist, and which of them a run uses."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import Callable

from probe.bindings.client import CondorError
from probe.bindings.expressions import NOT_CANARY
from probe.canaries.mechanisms import MECHANISMS, mechanism_of
from probe.canaries.mechanisms.base import SiteFacts
from probe.config import Config
from probe.config.canary import PROFILES, Canary, Feature, built_in_canaries, jobs_folder
from probe.config.request import Request
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.pool.session import Session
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


def choose(
    canaries: list[Canary], session: Session, queue_has: Callable[[str], bool], wanted: Collection[str] = ()
) -> tuple[list[Canary], list[str]]:
    """Those that a new batch sends, and a note on the rest. One that is `wanted` need not be in use."""
    request, queue_has = session.request, cache(queue_has)
    site = SiteFacts(request.config, session.survey, session.local)
    chosen, left_out = [], defaultdict(list)
    for canary in canaries:
        lacks = [mechanism_of(canary).unavailable(queue, site) for queue in session.queues]
        reason = lacks[0] if lacks and all(lacks) and not request.canaries else ""
        if not reason and canary.name not in wanted and not in_use(canary, request, queue_has):
            reason = "neither the config nor the queue shows a need"
        if reason:
            left_out[reason].append(canary.name)
        else:
            chosen.append(canary)
    return chosen, [f"left out, as {reason}: {', '.join(names)}" for reason, names in left_out.items()]


def in_use(canary: Canary, request: Request, queue_has: Callable[[str], bool]) -> bool:
    """False for a canary that the profile leaves out, as nothing shows that the site needs its feature."""
    if request.canaries or canary.feature is None:
        return True
    if request.command == "validate" if mechanism_of(canary).costly else request.profile == "full":
        return True
    settings = request.config.canaries
    users = [mechanism for mechanism in MECHANISMS.values() if mechanism.feature == canary.feature]
    if canary.feature in settings.features or any(mechanism.used_if_available for mechanism in users):
        return True
    if any(getattr(settings, mechanism.setting) for mechanism in users if mechanism.setting):
        return True
    return canary.feature in FEATURE_IN_QUEUE and queue_has(FEATURE_IN_QUEUE[canary.feature])


def features_that_disprove(canaries: Iterable[Canary]) -> dict[str, str]:
    """The canaries that a user's job can stand in for, each with the feature that such a job must use."""
    plain = (canary for canary in canaries if not canary.script and not canary.submit)
    return {canary.name: canary.feature or _unnamed_feature(canary) for canary in plain}


def _unnamed_feature(canary: Canary) -> str:
    return canary.name if canary.mechanism else "file-transfer" if canary.inputs or canary.outputs else ""


def queue_scanner(session: Session, deadline: Deadline) -> Callable[[str], bool]:
    """Says whether a user's job has a feature's sign. Most queues need one scan for all the features."""

    @cache
    def scan() -> set[str]:
        found: set[str] = set()
        for queue in (queue for queue in session.queues if not queue.optional):
            with suppress(CondorError):
                while left := sorted(set(FEATURE_IN_QUEUE.values()) - found):
                    query = {"signs": left, "among": NOT_CANARY}
                    used, whole = queue.read("features.used", tuple[list[str], bool], deadline, **query)
                    found.update(used)
                    if whole or not used:
                        break
        return found

    return lambda sign: sign in scan()
