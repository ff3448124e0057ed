"""Read the pool's timers, each from a host on which it takes effect."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from probe.bindings.client import ASK_SECONDS, Bindings, CondorError
from probe.bindings.daemons import Queue
from probe.deadline import Deadline, OutOfTime
from probe.judge import Timers
from probe.pool.survey import Survey

_OF_WORKERS = "UPDATE_INTERVAL|MASTER_BACKOFF_CONSTANT"
_OF_THE_MANAGER = "NEGOTIATOR_(INTERVAL|CYCLE_DELAY)"
_OF_A_SCHEDD = "SCHEDD_INTERVAL|ALIVE_INTERVAL"
_OF_AN_ELEMENT = f"{_OF_A_SCHEDD}|JOB_ROUTER_POLLING_PERIOD"


def read_timer_settings(
    survey: Survey, queues: Sequence[Queue], bindings: Bindings, deadline: Deadline
) -> dict[str, str]:
    """What other hosts say. Each setting costs a request, so a run passes these on to the next."""
    standing = (machine.ad for machine in survey.machines.values() if not machine.transient)
    direct = (ad for ad in standing if "CCBID" not in ad.my_address and not ad.offline)
    worker = max(direct, key=lambda ad: ad.last_heard_from, default=None)
    asked = [(worker.my_address, _OF_WORKERS)] if worker else []
    # A negotiator answers nobody during a cycle, and the collector beside it has the same files.
    hosts = {ad.machine for ad in survey.of_type("Negotiator")}
    asked += [(c.my_address, _OF_THE_MANAGER) for c in survey.of_type("Collector") if c.machine in hosts][:1]
    remote = [queue for queue in queues if not queue.configured]
    asked += [(q.ad.my_address, _OF_AN_ELEMENT if q.element else _OF_A_SCHEDD) for q in remote[:1]]
    found: dict[str, str] = {}
    for address, pattern in asked:
        with suppress(CondorError, OutOfTime):
            query = {"address": address, "my_type": "Machine", "pattern": pattern}
            patience = deadline.within(min(ASK_SECONDS, deadline.remaining / 10))
            settings = bindings.call("remote_settings", dict[str, str], patience, **query)
            bindings.load.queries += len(settings)
            found.update({knob.upper(): value for knob, value in settings.items()})
    return found


def timers_from(local: Mapping[str, str], remote: Mapping[str, str]) -> Timers:
    return Timers.from_settings({**local, **remote})
