"""Read the pool's timers, each from a host on which it takes effect."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Optional

from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import Located, Slot
from probe.deadline import Deadline, OutOfTime
from probe.judge import Timers
from probe.pool.survey import Survey

Question = tuple[Located, list[str]]
_OF_WORKERS = ["UPDATE_INTERVAL", "MASTER_BACKOFF_CONSTANT"]
_OF_THE_MANAGER = ["NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY", "CLASSAD_LIFETIME"]
_OF_A_SCHEDD = ["SCHEDD_INTERVAL", "ALIVE_INTERVAL"]


def questions_for_pool(survey: Survey) -> list[Question]:
    """Workers can differ, and the slowest counts. That is likeliest the one that was heard longest ago."""
    by_age = _workers(survey)
    direct = [ad for ad in by_age if not ad.behind_ccb]  # others may be unable to call back
    workers = {ad.name: ad for ad in (*(direct or by_age)[-1:], *(overdue_workers(survey) or direct)[:1])}
    # A negotiator answers nobody during a cycle, and the collector beside it has the same files.
    hosts = {ad.machine for ad in survey.of_type("Negotiator")}
    managers = [ad for ad in survey.of_type("Collector") if ad.machine in hosts]
    return [*((ad, _OF_WORKERS) for ad in workers.values()), *((ad, _OF_THE_MANAGER) for ad in managers[:1])]


def overdue_workers(survey: Survey, stale_ad: Optional[float] = None) -> list[Slot]:
    return [ad for ad in _workers(survey) if survey.clock - ad.last_heard_from > survey.stale_after(stale_ad)]


def _workers(survey: Survey) -> list[Slot]:
    standing = (machine.ad for machine in survey.machines.values() if not machine.transient)
    return sorted((ad for ad in standing if not ad.offline), key=lambda ad: ad.last_heard_from)


def questions_for_schedds(queues: Sequence[Queue]) -> list[Question]:
    remote = [queue for queue in queues if not queue.configured]
    return [(q.ad, _OF_A_SCHEDD + ["JOB_ROUTER_POLLING_PERIOD"] * q.element) for q in remote[:1]]


def read_settings(questions: Sequence[Question], bindings: Bindings, deadline: Deadline) -> dict[str, str]:
    """Each setting costs a request, so a run passes these on to the next."""
    found: dict[str, str] = {}
    for ad, names in questions:
        with suppress(CondorError, OutOfTime):
            patience = deadline.within(min(ASK_SECONDS, deadline.remaining / 10))
            given = bindings.call(
                "timers.remote_numbers", dict[str, str], patience, address=ad.my_address, names=names
            )
            bindings.load.queries += len(given)
            for name in names:  # a daemon lists no setting that it leaves at its default
                value = given.get(name, f"{getattr(Timers(), name.lower()):.0f}")
                found[name] = max(value, found.get(name, value), key=int)
    return found


def timers_from(local: Mapping[str, str], remote: Mapping[str, str]) -> Timers:
    return Timers.from_settings({**local, **remote})
