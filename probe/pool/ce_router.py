"""Recognise a compute element, and read what its job router says of itself."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Optional

from msgspec import structs

from probe.bindings.ads.ce_ads import ElementMark
from probe.bindings.client import ASK_SECONDS, CondorError, NoAnswer, with_retries
from probe.bindings.daemons import BatchSystem, Queue
from probe.bindings.expressions import all_of, quote
from probe.bindings.records import Daemon
from probe.deadline import Deadline
from probe.judge import Timers
from probe.pool.survey import Survey

_SCHEDD_SETTINGS = "DAEMON_LIST|FLOCK_(TO|COLLECTOR_HOSTS)"
_ROUTES = r"(?i)JOB_ROUTER_ROUTE_\w+"
_TO_HTCONDOR = re.compile(r"(?im)^\s*(Target)?Universe[\s=]+(5|vanilla|docker|container)\b")
_ROUTER_SETTINGS = (
    r"(?i)JOB_ROUTER_(POLLING_PERIOD|MAX_JOBS|DEFAULT_MAX_\w+|SCHEDD2_NAME|DEFAULTS|ENTRIES\w*|ROUTE_\w+)"
    r"|MASTER_BACKOFF_CONSTANT"
)


@dataclass(frozen=True)
class RouterLook:
    ad: Optional[Daemon] = None  # None if the collector lists no router
    settings: Mapping[str, str] = field(default_factory=dict)  # empty if they could not be read
    error: str = ""  # why it could not be asked
    silent: bool = False  # it took the question and gave no answer

    def timers(self, pool: Timers) -> Timers:
        """An outsider learns an element's timers only from the element."""
        known = {name.upper(): f"{value:.0f}" for name, value in structs.asdict(pool).items()}
        return Timers.from_settings({**known, **self.settings})


def recognised(queue: Queue, survey: Survey, deadline: Deadline) -> Queue:
    """The queue, marked if it is a compute element. Jobs are spooled to one even from its own host."""
    with suppress(CondorError):
        own = f"Name == {quote(queue.name)}"
        marks = with_retries(lambda: queue.collector.ads(ElementMark, "Schedd", deadline, own), deadline)
        if any(mark.ce_version for mark in marks) or (
            stands_alone(queue.ad, survey) and only_routes(queue.settings(_SCHEDD_SETTINGS, deadline))
        ):
            queue = replace(queue, element=True, local=False)
            queue.batch_system = batch_system(queue.settings(_ROUTES, deadline))
    return queue


def batch_system(settings: Mapping[str, str]) -> BatchSystem:
    """What the routes lead to. One that names no universe makes grid jobs, as for Slurm, PBS or LSF."""
    names = settings.get("JOB_ROUTER_ROUTE_NAMES", "").replace(",", " ").upper().split()
    routes = [settings.get(f"JOB_ROUTER_ROUTE_{name}", "") for name in names]
    kinds = {bool(_TO_HTCONDOR.search(route)) for route in routes}
    return "" if len(kinds) != 1 or not all(routes) else "htcondor" if kinds.pop() else "other"


def stands_alone(schedd: Daemon, survey: Survey) -> bool:
    """Whether the schedd has a collector to itself, in which nothing could match its jobs."""
    shared = any(ad.machine != schedd.machine for ad in survey.of_type("DaemonMaster"))
    return not (survey.slots or survey.of_type("Negotiator") or shared)


def only_routes(settings: Mapping[str, str]) -> bool:
    """For an element without HTCondor-CE's mark: whether a router is its jobs' only way to a slot."""
    daemons = set(re.split(r"[\s,]+", settings.get("DAEMON_LIST", "").upper()))
    flocks = any(settings.get(knob, "").strip() for knob in ("FLOCK_TO", "FLOCK_COLLECTOR_HOSTS"))
    return {"JOB_ROUTER", "COLLECTOR"} <= daemons and "NEGOTIATOR" not in daemons and not flocks


def look_at_router(queue: Queue, deadline: Deadline) -> RouterLook:
    """An ad outlives a router that was killed, so the router is also asked directly."""
    its_own = all_of('MyType == "Job_Router"', f"Machine == {quote(queue.ad.machine)}")
    ads = queue.collector.daemons("Any", deadline, its_own)
    if not ads:
        return RouterLook()
    ad = max(ads, key=lambda each: each.last_heard_from)
    try:
        return RouterLook(ad, queue.settings(_ROUTER_SETTINGS, deadline.within(2 * ASK_SECONDS), of=ad))
    except CondorError as error:
        return RouterLook(ad, error="" if error.denied else str(error), silent=isinstance(error, NoAnswer))
