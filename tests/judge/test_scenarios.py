"""One table of scenarios, which a canary, the audit and the logs must all answer alike."""

import time
from typing import NamedTuple

import pytest

from probe.bindings.ads.canaries import SlotNow
from probe.bindings.records import Daemon
from probe.canaries.judging.disruptions import NodeLook, disruptions_in
from probe.judge import Attempt, Counts, Facts, Timers, judge
from tests.audit import snapshots
from tests.audit.snapshots import CATALOGUE, LONG_AGO, NOW
from tests.rules.samples import event, log, symptoms_in

NODE, OTHER, ACCESS_POINT = "wn1.example.net", "wn2.example.net", "ap"
BEGAN, FAILED = NOW - 200, NOW - 100
LOST = "shadow-connection-lost", 1008, "Reconnect FAILED: Job not found at execution machine"
NO_SCRATCH = (
    "execute-dir-unusable",
    1024,
    "Error from slot1_1@wn1.example.net: couldn't create dir /execute/dir_7: Read-only file system",
)


class Work(NamedTuple):
    kind: str = ""  # "drain", or the daemon that was restarted
    host: str = ""
    start: float = FAILED - 2
    end: float = FAILED + 10


SCENARIOS = {
    "nothing was going on": (LOST, Work(), True),
    "its node was drained": (LOST, Work("drain", NODE), False),
    "another node was drained": (LOST, Work("drain", OTHER), True),
    "its node was drained an hour before": (LOST, Work("drain", NODE, NOW - 3700, NOW - 3600), True),
    "its node was drained afterwards": (LOST, Work("drain", NODE, NOW - 40, NOW - 30), True),
    "its startd was restarted": (LOST, Work("startd", NODE), False),
    "another startd was restarted": (LOST, Work("startd", OTHER), True),
    "its startd was restarted an hour before": (LOST, Work("startd", NODE, NOW - 3700, NOW - 3600), True),
    "its schedd was restarted": (LOST, Work("schedd", ACCESS_POINT), False),
    "a drain cannot make a disk read-only": (NO_SCRATCH, Work("drain", NODE), True),
    "nor can a restart": (NO_SCRATCH, Work("startd", NODE), True),
}


def ad_of(host, work, daemon="startd"):
    here = work.host == host
    drain = {"last_drain_start_time": work.start, "last_drain_stop_time": work.end}
    started = work.end if here and work.kind == daemon else LONG_AGO
    return {"daemon_start_time": started, **(drain if here and work.kind == "drain" else {})}


def counts_for_a_canary(failure, work):
    slots = [SlotNow(machine=NODE, state="Unclaimed", my_current_time=NOW, **ad_of(NODE, work))]
    schedd = Daemon(machine=ACCESS_POINT, my_current_time=NOW, **ad_of(ACCESS_POINT, work, "schedd"))
    look = NodeLook(slots, slots, [], schedd, node=NODE, time=NOW)
    attempt = Attempt(
        job="81.0", schedd=ACCESS_POINT, node=NODE, began=BEGAN, ended=FAILED, symptom=failure[0]
    )
    facts = Facts(tuple(disruptions_in(look, "81.0", BEGAN, FAILED, Timers())))
    return judge(attempt.failure(NOW), facts, Timers(), CATALOGUE, NOW) == Counts()


def counts_in_the_audit(failure, work):
    epoch = snapshots.job(
        remote_host=f"slot1_1@{NODE}",
        job_current_start_date=BEGAN,
        epoch_write_date=FAILED,
        num_shadow_starts=1,
        vacate_reason_code=failure[1],
        vacate_reason=failure[2],
    )
    schedd = snapshots.daemon("Scheduler", ACCESS_POINT, **ad_of(ACCESS_POINT, work, "schedd"))
    slots = [snapshots.slot(host, **ad_of(host, work)) for host in (NODE, OTHER)]
    (seen,) = snapshots.snapshot(schedd, epochs=[epoch], slots=slots).failures
    assert seen.symptom == failure[0]
    return not seen.excused


def counts_in_the_logs(failure, work):
    def at(moment, text):
        return f"{time.strftime('%H:%M:%S', time.gmtime(moment))} {text}"

    def start(daemon, moment, host):
        return [
            at(moment, f"** condor_{daemon} (CONDOR_{daemon.upper()}) STARTING UP"),
            at(moment, f"DaemonCore: command socket at <198.51.100.7:9618?alias={host}>"),
        ]

    placed = f"Request to run on slot1_1@{NODE} <198.51.100.7:9618> was ACCEPTED"
    logs = [
        log(
            *start("shadow", BEGAN, ACCESS_POINT),
            at(BEGAN, f"(81.0) (4410): {placed}"),
            at(FAILED, f"(81.0) (4410): {failure[2]}"),
        )
    ]
    if work.kind == "drain":
        logs.append(
            log(*start("startd", NOW - 7200, work.host), at(work.start, "Initiating quick draining."))
        )
    elif work.kind:
        stop = at(work.start, "Got SIGQUIT.  Performing fast shutdown.")
        logs.append(
            log(*start(work.kind, NOW - 7200, work.host), stop, *start(work.kind, work.end, work.host))
        )
    found = symptoms_in(*logs)
    assert found in ([], [failure[0]])
    return bool(found)


@pytest.mark.parametrize("route", [counts_for_a_canary, counts_in_the_audit, counts_in_the_logs])
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_failure_counts_or_is_excused_whoever_meets_it(name, route):
    failure, work, counts = SCENARIOS[name]
    assert route(failure, work) == counts


@pytest.mark.parametrize(
    ("work", "counts"), [(Work("schedd", ACCESS_POINT), False), (Work("drain", NODE), True), (Work(), True)]
)
def test_a_stream_is_late_while_its_shadow_is_away(work, counts):
    assert counts_for_a_canary(("stream-not-live",), work) == counts


RESTARTED, CUT_OFF = (
    "Local schedd and job shadow died, schedd now running again",
    "Socket closed unexpectedly",
)


@pytest.mark.parametrize(
    ("reason", "job", "clock", "counts"),
    [
        (RESTARTED, 81, "10:00:01", False),
        (CUT_OFF, 81, "10:00:01", True),
        (RESTARTED, 82, "10:00:01", True),
        (RESTARTED, 81, "10:40:00", True),  # the worker did not answer for the whole lease
    ],
)
def test_an_event_log_alone_can_show_that_the_schedd_was_restarted(reason, job, clock, counts):
    slot, gone = f"slot1_1@{NODE}", "Job not found at execution machine"
    events = [
        event(1, 81, f"Job executing on host: <198.51.100.7:9618?alias={NODE}>", clock="09:59:00"),
        event(22, job, "Job disconnected, attempting to reconnect", reason, f"Trying to reconnect to {slot}"),
        event(24, 81, "Job reconnection failed", gone, f"Can not reconnect to {slot}", clock=clock),
        event(4, 81, "Job was evicted. Code 1008 Subcode 0", f"Reason: {gone}", clock=clock),
    ]
    assert symptoms_in("".join(events)) == [LOST[0]] * counts
