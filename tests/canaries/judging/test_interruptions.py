import pytest

from probe.bindings.ads.canaries import SlotNow, StarterRun
from probe.bindings.records import Daemon
from probe.canaries.judging.interruptions import NodeLook, excuses, interruption

NOW, ELAPSED = 5000, 60  # the node's clock, which need not be the probe's


def look(run=None, schedd=None, **slot):
    slots = [SlotNow(**{"state": "Unclaimed", "my_current_time": NOW, "daemon_start_time": 100, **slot})]
    schedd = Daemon(
        **{"my_current_time": NOW, "daemon_start_time": 100, "max_jobs_running": 99, **(schedd or {})}
    )
    return NodeLook(slots, slots, [StarterRun(**run)] if run else [], schedd)


@pytest.mark.parametrize(
    ("seen", "lasting", "deliberate"),
    [
        (look(draining=True), True, True),
        (look(state="Owner"), True, True),
        (look(start=False), True, True),
        (NodeLook(listed=[], own=None), True, True),
        (look(requirements=False, cpus=4, memory=100), True, True),
        (look(last_drain_stop_time=NOW - 5), False, True),
        (look({"vacate_reason_code": 1010, "starter_exit_status": 0}), False, True),
        (look({"badput_caused_by_preemption": True, "starter_exit_status": 1024}), False, True),
        (look(schedd={"max_jobs_running": 0}), False, True),
        (look(daemon_start_time=NOW - 5), False, False),
        (look(schedd={"daemon_start_time": NOW - 5}), False, False),
    ],
)
def test_work_on_the_node_or_schedd_interrupts(seen, lasting, deliberate):
    found = interruption(seen, ELAPSED)
    assert (found.lasting, found.deliberate, bool(found.reason)) == (lasting, deliberate, True)


@pytest.mark.parametrize(
    "seen",
    [
        look(),
        look(requirements=False, cpus=0, memory=100),
        look(requirements=False, cpus=4, memory=100, slot_broken_reason="no scratch"),
        NodeLook(),  # nothing could be read
        NodeLook(listed=look().listed, own=None),  # silent, with no goodbye
        look(daemon_start_time=NOW - 300, last_drain_start_time=NOW - 200, last_drain_stop_time=NOW - 100),
        look({"starter_exit_status": 127 << 8}),
        look({"starter_exit_status": 9, "badput_caused_by_preemption": True}),
        look({"vacate_reason_code": 1012}),  # the startd's own exception
        look({"vacate_reason_code": 1017}),  # the schedd let the claim go, as it does after a failure
    ],
)
def test_anything_else_leaves_the_failure_standing(seen):
    assert interruption(seen, ELAPSED) is None


def test_a_restart_excuses_twice_and_a_drain_always():
    restart, drain = (
        interruption(look(daemon_start_time=NOW), ELAPSED),
        interruption(look(draining=True), ELAPSED),
    )
    assert [excuses(restart, earlier) for earlier in range(3)] == [True, True, False]
    assert excuses(drain, 9) and not excuses(None, 0)


@pytest.mark.parametrize(
    ("address", "collector_started", "excused"),
    [
        ("<x?CCBID=1>", NOW - 30, True),
        ("<x>", NOW - 30, False),
        ("<x?CCBID=1>", NOW - 900, False),
        ("<x?CCBID=1>", NOW - 1001, False),
    ],
)
def test_a_silent_ccb_node_is_excused_only_just_after_its_broker_restarts(
    address, collector_started, excused
):
    listed = look(my_address=address, last_heard_from=NOW, daemon_start_time=NOW - 1000).listed
    assert bool(interruption(NodeLook(listed, None, collector_started=collector_started), ELAPSED)) == excused
