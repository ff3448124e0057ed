"""What the survey makes of a pool's ads."""

import pytest

from probe.bindings.ads.survey import AdName
from probe.bindings.client import Bindings
from probe.bindings.daemons import Collector
from probe.bindings.records import Slot
from probe.deadline import Deadline
from probe.judge import Place
from probe.pool.absences import Absences
from probe.pool.survey import Machine, Survey, take_survey
from tests.audit.snapshots import NOW, daemon, slot


def test_backfill_slots_do_not_double_the_cores():
    slots = [slot("wn1", cpus=64), slot("wn1", name="slot2@wn1", cpus=64, backfill_slot=True)]
    assert Machine("wn1", slots).cores == 64


def test_each_startd_of_a_host_counts_once():
    names = ["slot1@wn1", "slot2@wn1", "slot1@gpu@wn1"]
    machine = Machine("wn1", [slot("wn1", name=name, total_cpus=4, total_memory=100) for name in names])
    assert ([ad.startd for ad in machine.startds], machine.cores, machine.memory) == (
        ["wn1", "gpu@wn1"],
        8,
        200,
    )


def test_the_other_collectors_restart_explains_a_wait_but_no_absence():
    collectors = [daemon("Collector", "cm", daemon_start_time=NOW - 60), daemon("Collector", "cm2")]
    survey = Survey([slot("wn1", last_heard_from=NOW - 200, my_current_time=NOW - 200)], collectors)
    assert survey.refilling
    assert Absences(survey).restart_behind(Place("wn2", "startd")) is None


def test_a_collector_that_never_lists_itself_is_not_refilling_for_ever():
    ads = [daemon("Scheduler", "ap"), daemon("DaemonMaster", "ap", last_heard_from=NOW - 200)]
    assert [Survey([], ads[:1]).refilling, Survey([], ads).refilling] == [True, False]


@pytest.mark.parametrize(
    ("masters", "slots", "expected"), [(0, -144, 0), (-7200, -7344, -7200), (0, 7200, 7200)]
)
def test_a_slots_ad_that_was_written_long_before_it_was_sent_shows_no_wrong_clock(
    mocker, masters, slots, expected
):
    collector = mocker.Mock(**{"bindings.spare": None})
    master = daemon("DaemonMaster", "wn1", my_current_time=NOW + masters)
    collector.ads.side_effect = [[], [master], [slot("wn1", my_current_time=NOW + slots)]]
    assert take_survey(collector, Deadline.after(60)).slots[0].clock_offset == expected


@pytest.mark.parametrize("listed_after", range(1, 5))
def test_a_pilot_that_ends_or_starts_between_two_queries_is_no_standing_node(mocker, listed_after):
    def ads(record, *_):
        pilots = [slot("ends" if collector.ads.call_count <= listed_after else "starts")]
        return {AdName: pilots, Slot: [slot("wn1"), *pilots]}.get(record, [])

    collector = mocker.Mock(**{"bindings.spare": None, "ads.side_effect": ads})
    machines = take_survey(collector, Deadline.after(60)).machines.values()
    assert [machine.name for machine in machines if not machine.transient] == ["wn1"]


def test_real_nodes_in_brief_and_in_full(make_pool, mocker):
    pool = make_pool(workers=3)
    pool.workers[1].settings.update(GLIDEIN_Site='"far"', STARTD_ATTRS="GLIDEIN_Site")
    for worker in pool.workers[1:]:
        worker.settings.update(NUM_SLOTS_TYPE_1="4", SLOT_TYPE_1="25%", SLOT_TYPE_1_PARTITIONABLE="false")
    pool.start()
    pool.submit(2, requirements='Machine == "wn1.pool.test"')
    pool.submit(2, requirements='Machine == "wn2.pool.test" && (SlotID == 1 || SlotID == 3)')
    running = ("-constraint", 'Activity == "Busy" && GlobalJobId isnt undefined', "-af", "Name")
    pool.wait_until(lambda: len(pool.status(*running)) == 4, "the jobs")
    mocker.patch.dict("os.environ", pool.environment)
    with Bindings(pool.account) as bindings:
        asked = Collector(bindings, None), Deadline.after(120), 'Machine == "wn3.pool.test"'
        full, brief = take_survey(*asked), take_survey(*asked, brief=True)
        bindings.spare = bindings.another()
        side_by_side = take_survey(*asked, brief=True)

    def essence(survey):
        names = "name", "machine", "state", "activity", "global_job_id", "cpus", "dynamic_slot", "my_address"
        return sorted(each.describe(*names) for each in survey.slots)

    assert essence(brief) == essence(side_by_side) == essence(full) and len(full.slots) == 11
    assert (
        len(brief.whole) == 3
        and {slot.name for slot in brief.machines["wn2.pool.test"].slots} <= brief.transient
    )
    assert [machine.transient for machine in side_by_side.machines.values()] == [False, True, True]
    assert [machine.transient for machine in brief.machines.values()] == [False, True, True]
    machine = brief.machines["wn1.pool.test"]
    assert (machine.cores, machine.memory, machine.gpus) == (8, 8192, 0)
    assert {"file-transfer", "plugin:https"} <= set(machine.capabilities)
