"""Surveys of made-up pools, and a memory that watches them."""

from probe.bindings.records import Daemon, Slot
from probe.catalogue import load_catalogue
from probe.pool.survey import Survey
from probe.state.memory import losses, presence
from probe.state.memory.records import PoolState

CATALOGUE = load_catalogue()
START = 1_800_000_000.0
FOUR = ("wn1", "wn2", "wn3", "wn4")


def slot(name, now=START, /, **attributes):
    usual = {
        "name": f"slot1@{name}",
        "machine": name,
        "state": "Unclaimed",
        "cpus": 8,
        "total_cpus": 8,
        "total_memory": 16000,
        "has_file_transfer": True,
        "condor_version": "$CondorVersion: 25.0.3 $",
        "daemon_start_time": START - 9000,
        "last_heard_from": now,
    }
    return Slot(**{**usual, **attributes})


def survey(nodes, now=START, collector_started=START - 9999, pilots=(), host="cm.example.org", masters=()):
    """Each node is a name, or a name and attributes."""
    nodes = [(node, {}) if isinstance(node, str) else node for node in (*nodes, *pilots)]
    collector = Daemon(
        my_type="Collector",
        machine=host,
        my_address="<192.0.2.1:9618?sock=collector>",
        daemon_start_time=collector_started,
        last_heard_from=now,
    )
    slots = [slot(name, now, **attributes) for name, attributes in nodes]
    daemons = [Daemon(my_type="DaemonMaster", machine=name, startd_start_time=time) for name, time in masters]
    return Survey(slots, [collector, *daemons], frozenset(f"slot1@{name}" for name in pilots))


class Watcher:
    def __init__(self, nodes=FOUR, timers=None, **options):
        self.known, self.now, self.timers = PoolState(), START, timers
        self.look(nodes, after=0, **options)

    def look(self, nodes, after=300, grace=900, silenced=(), **options):
        """The findings, as (severity, symptom, nodes)."""
        self.now += after
        seen = survey(nodes, self.now, **options)
        self.known = presence.observe(self.known, seen, self.now, timers=self.timers)
        self.findings = [
            *losses.vanished(self.known, CATALOGUE, grace, silenced),
            *losses.diminished(self.known, CATALOGUE),
        ]
        return [(finding.severity, finding.symptom, finding.nodes) for finding in self.findings]
