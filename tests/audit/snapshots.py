"""Snapshots built by hand, in the shapes that real daemons give them."""

from itertools import count

from probe.audit.queues import QueueView
from probe.audit.snapshot import Snapshot
from probe.audit.table import apply_rules
from probe.bindings.daemons import Queue
from probe.bindings.records import Daemon, Job, Slot
from probe.catalogue import load_catalogue
from probe.config import AuditSettings
from probe.pool.survey import Survey

NOW = 1_800_000_000
LONG_AGO = NOW - 90_000
CATALOGUE = load_catalogue()
FRESH = {"last_heard_from": NOW, "my_current_time": NOW, "daemon_start_time": LONG_AGO}
_clusters = count(1)


def slot(machine, **attributes):
    return Slot(**{"name": f"slot1@{machine}", "machine": machine, **FRESH, **attributes})


def daemon(my_type, machine, **attributes):
    return Daemon(**{"my_type": my_type, "name": machine, "machine": machine, **FRESH, **attributes})


def job(**attributes):
    usual = {"cluster_id": next(_clusters), "owner": "mira", "job_status": 1, "server_time": NOW}
    return Job(**{**usual, "job_current_start_date": NOW - 100, **attributes})


def snapshot(
    *ads,
    troubled=(),
    finished=(),
    started=(),
    epochs=(),
    slots=None,
    central=True,
    transient=(),
    catalogue=CATALOGUE,
    **rest,
):
    slots = [slot("wn1"), slot("wn2")] if slots is None else slots
    manager = [daemon("Collector", "cm"), *([daemon("Negotiator", "cm")] if central else [])]
    view = QueueView(
        Queue(None, Daemon(name="ap")), True, set(), list(troubled), list(finished), list(epochs)
    )
    view.started = list(started)
    survey = Survey(slots, [*manager, *ads], frozenset(transient))
    return Snapshot(survey, AuditSettings(), catalogue, NOW, queues=[view], **rest)


def findings(seen):
    by_rule, failed = apply_rules(seen)
    assert not failed
    return [finding for found in by_rule.values() for finding in found]


def alarms(seen):
    return [(f.symptom, f.severity, *f.nodes) for f in findings(seen) if f.severity != "INFO"]
