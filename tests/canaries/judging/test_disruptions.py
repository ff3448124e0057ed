"""What a second look at a node shows, and what the judge makes of it."""

import pytest

from probe.bindings.ads.canaries import SlotNow, StarterRun
from probe.bindings.records import Daemon
from probe.canaries.judging.disruptions import NodeLook, disruptions_in
from probe.judge import Attempt, Excused, Facts, Timers, judge
from tests.canaries.trials import CATALOGUE

NOW, THERE = 90_000, 5000  # the probe's clock, and the node's
SUBMITTED, FAILED = NOW - 60, NOW - 20


def look(run=None, schedd=None, **slot):
    ad = {"my_current_time": THERE, "daemon_start_time": 100}
    slots = [SlotNow(**{"state": "Unclaimed", **ad, **slot})]
    schedd = Daemon(**{"machine": "ap", "max_jobs_running": 99, **ad, **(schedd or {})})
    return NodeLook(slots, slots, [StarterRun(**run)] if run else [], schedd, node="wn1", time=NOW)


def silent(**fields):
    return NodeLook(look().listed, None, node="wn1", time=NOW, away="silent", **fields)


def excuse(seen, symptom="starter-crashed", earlier=0):
    attempt = Attempt(job="1.0", schedd="ap", node="wn1", began=SUBMITTED, ended=FAILED, symptom=symptom)
    facts = Facts(tuple(disruptions_in(seen, "1.0", SUBMITTED, FAILED, Timers())))
    answer = judge(attempt.failure(NOW, earlier), facts, Timers(), CATALOGUE, NOW)
    return answer.by.kind if isinstance(answer, Excused) else None


WORK = [
    (look(draining=True), "drain"),
    (look(draining=True, last_drain_start_time=THERE - 30), "drain"),
    (look(last_drain_start_time=THERE - 30, last_drain_stop_time=THERE - 5), "drain"),
    (NodeLook(listed=[], own=None, node="wn1", time=NOW), "shutdown"),
    (look(requirements=False, cpus=4, memory=100), "shutdown"),
    (look({"vacate_reason_code": 1010, "starter_exit_status": 0}), "vacate"),
    (look({"badput_caused_by_preemption": True, "starter_exit_status": 1024}), "vacate"),
    (look(schedd={"max_jobs_running": 0}), "shutdown"),
    (look(daemon_start_time=THERE - 5), "restart"),
    (look(schedd={"daemon_start_time": THERE - 5}), "restart"),
    (silent(transient=True), "reset"),
    (silent(collector_age=30), "restart"),
]


@pytest.mark.parametrize(("seen", "kind"), WORK)
def test_work_on_the_node_or_schedd_excuses_a_lost_starter_and_never_a_wrong_checksum(seen, kind):
    assert (excuse(seen), excuse(seen, "data-corrupted")) == (kind, None)


@pytest.mark.parametrize("seen", [look(state="Owner"), look(start=False)])
def test_a_closed_node_explains_a_refused_claim_and_not_a_crash(seen):
    assert (excuse(seen, "claim-activation-failed"), excuse(seen)) == ("closed", None)


@pytest.mark.parametrize(
    "seen",
    [
        look(),
        look(requirements=False, cpus=0, memory=100),
        look(requirements=False, cpus=4, memory=100, slot_broken_reason="no scratch"),
        NodeLook(),  # nothing could be read
        silent(),
        silent(collector_age=900),
        look(
            daemon_start_time=THERE - 300, last_drain_start_time=THERE - 200, last_drain_stop_time=THERE - 99
        ),
        look(draining=True, last_drain_start_time=THERE - 2),  # it began after the failure
        look({"starter_exit_status": 127 << 8}),
        look({"starter_exit_status": 9, "badput_caused_by_preemption": True}),
        look({"vacate_reason_code": 1012}),  # the startd's own exception
        look({"vacate_reason_code": 1017}),  # the schedd let the claim go, as it does after a failure
    ],
)
def test_anything_else_leaves_the_failure_standing(seen):
    assert excuse(seen) is None


def test_a_restart_excuses_twice_and_a_drain_always():
    assert [excuse(look(daemon_start_time=THERE), earlier=n) for n in range(3)] == [
        "restart",
        "restart",
        None,
    ]
    assert excuse(look(draining=True), earlier=9) == "drain"
