"""Nodes that are gone or diminished, and the innocent events that look the same."""

import pytest

from probe.judge import Timers
from probe.state.memory import losses, presence
from probe.state.memory.records import DAY, PoolState
from tests.audit.snapshots import NOW, daemon, snapshot
from tests.state.memory.pools import CATALOGUE, FOUR, START, Watcher, survey


def gone(severity, *nodes):
    return [(severity, "node-vanished", list(nodes))]


def test_one_node_is_a_warning_after_the_grace_and_nothing_once_it_is_back():
    pool = Watcher()
    assert [pool.look(FOUR[:3], after=299.7) for _ in range(4)] == [[], [], [], gone("WARNING", "wn4")]
    assert pool.findings[0].summary == "1 of 4 nodes is gone, with 8 of 32 cores: wn4, last seen 20 min ago"
    assert pool.look(FOUR) == []
    assert pool.look(FOUR[:3]) == []


def test_a_rare_run_that_meets_a_reboot_does_not_count_the_time_between_runs():
    assert Watcher().look(FOUR[:3], after=40 * DAY) == []


def test_several_nodes_with_over_half_of_the_cores_are_critical_at_once():
    assert Watcher().look(["wn1"]) == gone("CRITICAL", "wn2", "wn3", "wn4")
    assert Watcher().look([]) == gone("CRITICAL", *FOUR)
    assert Watcher().look(FOUR[:2]) == []  # just half
    assert Watcher([("big", {"total_cpus": 256}), *FOUR]).look(FOUR) == []  # not several
    assert Watcher([("big", {"total_cpus": 256}), *FOUR]).look([("big", {"total_cpus": 256})]) == []


def test_one_reboot_does_not_tip_an_old_loss_into_critical():
    pool = Watcher()
    pool.look(FOUR[:2])
    assert pool.look(["wn1"], after=DAY) == gone("WARNING", "wn3", "wn4")
    assert pool.look(["wn1"], after=900) == gone("CRITICAL", "wn2", "wn3", "wn4")


def test_silenced_nodes_do_not_count_towards_a_mass_loss():
    assert Watcher().look(["wn1"], silenced={"wn2", "wn3"}) == []


def test_pilots_neither_vanish_nor_dilute_a_loss():
    pilots = [f"pilot{number}" for number in range(50)]
    pool = Watcher(pilots=pilots)
    assert (pool.look(FOUR, grace=0), set(pool.known.nodes)) == ([], set(FOUR))
    assert pool.look(["wn1"], pilots=pilots) == gone("CRITICAL", "wn2", "wn3", "wn4")


def test_a_restarted_collector_is_given_time_to_hear_from_every_node():
    pool, restart = Watcher(), {"collector_started": START + 290}
    assert pool.look(["wn1"], grace=0, **restart) == []
    assert losses.awaited_nodes(pool.known) == ["wn2", "wn3", "wn4"]
    assert pool.look(["wn1"], after=600, **restart) == []
    assert pool.look(["wn1"], after=30, **restart) == gone("CRITICAL", "wn2", "wn3", "wn4")


def test_a_restart_excuses_no_node_that_was_gone_before_it_or_has_been_seen_since():
    pool, restart = Watcher(), {"collector_started": START + 590}
    pool.look(FOUR[:3])
    assert pool.look(FOUR[:3], grace=0, **restart) == gone("WARNING", "wn4")
    assert pool.look([], after=10, **restart) == gone("CRITICAL", *FOUR)


def test_startds_that_are_starting_are_awaited_but_not_for_ever_nor_if_they_were_turned_off():
    lost = gone("CRITICAL", "wn2", "wn3", "wn4")
    pool, starting = Watcher(), [(name, START + 290) for name in FOUR]
    assert [pool.look(["wn1"], masters=starting) for _ in range(2)] == [[], lost]
    for start_time in (0, START - 9001):
        assert Watcher().look(["wn1"], masters=[(name, start_time) for name in FOUR]) == lost


def test_the_grace_of_a_node_that_lost_power_runs_from_its_last_ad():
    pool = Watcher()
    assert pool.look([*FOUR[:3], ("wn4", {"last_heard_from": START})], after=900) == []  # the audit's
    assert pool.look(FOUR[:3], after=1) == gone("WARNING", "wn4")
    asleep = ("wn4", {"last_heard_from": START, "offline": True})
    pool.look([*FOUR[:3], asleep], after=DAY)
    assert pool.known.nodes["wn4"].present


def test_a_clock_that_steps_back_delays_a_warning_by_no_more_than_the_grace():
    pool = Watcher()
    pool.look(FOUR[:3])
    pool.look(FOUR[:3], after=-7200)
    assert pool.look(FOUR[:3], after=900) == gone("WARNING", "wn4")


def test_a_node_is_forgotten_after_thirty_days():
    pool = Watcher()
    pool.look(FOUR[:3])
    assert pool.look(FOUR[:3], after=29 * DAY) == gone("WARNING", "wn4")
    assert (pool.look(FOUR[:3], after=DAY), set(pool.known.nodes)) == ([], set(FOUR[:3]))


def test_only_a_new_mass_loss_is_worth_a_second_look():
    pool = Watcher()
    sudden = []
    for nodes in (FOUR[:3], ["wn1"], ["wn1"], [], []):
        before = pool.known
        pool.look(nodes)
        sudden.append(bool(losses.sudden(before, pool.known, survey(nodes, pool.now), 900)))
    assert sudden == [False, True, False, True, False]


WHOLE = {"total_gpus": 2, "has_docker": True, "has_file_transfer_plugin_methods": "https,s3"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"total_cpus": 6}, "6 of 8 cores"),
        ({"total_memory": 8000}, "8,000 of 16,000 MiB of memory"),
        ({"total_gpus": 1}, "1 of 2 GPUs"),
        ({"has_docker": False, "has_file_transfer_plugin_methods": "https"}, "no docker, plugin:s3"),
    ],
)
def test_a_node_that_is_back_with_less_is_named_until_it_is_whole(change, words):
    pool = Watcher([("wn1", WHOLE)])
    pool.look([])
    for _ in range(2):
        assert pool.look([("wn1", {**WHOLE, **change})]) == [("WARNING", "capability-lost", ["wn1"])]
        assert pool.findings[0].summary == f"wn1 has less than before: {words}"
    assert pool.look([("wn1", WHOLE)]) == []


def test_a_full_node_a_new_kernel_and_a_month_of_less_are_no_loss():
    pool = Watcher(["wn1"])
    assert pool.look([("wn1", {"cpus": 0, "total_memory": 15800})]) == []
    assert pool.look([("wn1", {"total_cpus": 4})]) != []
    assert [pool.look([("wn1", {"total_cpus": 4})], after=30 * DAY) for _ in range(2)] == [[], []]


def test_like_losses_of_different_amounts_are_one_finding():
    names = [f"wn{n}" for n in range(500)]
    pool = Watcher([*names, "other"])
    less = [(name, {"total_memory": 8000 + n}) for n, name in enumerate(names)]
    found = pool.look([*less, ("other", {"total_cpus": 4})])
    assert [nodes for *_, nodes in found] == [names, ["other"]]
    assert "for example, wn0 has 8,000 of 16,000 MiB" in pool.findings[0].summary
    apart = losses.diminished(pool.known, CATALOGUE, silenced={"wn0"})
    assert [len(finding.nodes) for finding in apart] == [499, 1, 1] and "wn0" not in apart[0].summary


def test_many_kinds_of_loss_are_a_bounded_number_of_findings():
    pool = Watcher([(f"wn{n}", {"has_file_transfer_plugin_methods": f"s{n}"}) for n in range(50)])
    found = pool.look([f"wn{n}" for n in range(50)])
    assert (len(found), sum(len(nodes) for *_, nodes in found)) == (losses.MAX_KINDS, 50)


def test_nodes_that_report_every_quarter_of_an_hour_get_that_long_after_a_collectors_restart():
    names, restart = [f"wn{n}" for n in range(100)], {"collector_started": START + 1}
    slow, usual = Watcher(names, timers=Timers(update_interval=900)), Watcher(names)
    assert [slow.look(names[:37], after=after, **restart) for after in (340, 1400)] == [[], []]
    assert slow.look(names[:37], after=100, **restart) == gone("CRITICAL", *names[37:])
    assert usual.look(names[:37], after=640, **restart) == gone("CRITICAL", *names[37:])


@pytest.mark.parametrize(("days", "collectors_too"), [(40, False), (40, True), (29.9, False)])
def test_a_run_with_the_clock_ahead_erases_no_loss(days, collectors_too):
    pool, left = Watcher(), [("wn1", {"total_cpus": 4}), "wn2", "wn3"]
    pool.look(left)
    standing = pool.look(left, after=DAY)
    wrong = pool.now + days * DAY
    pool.known = presence.observe(pool.known, survey(left, wrong if collectors_too else pool.now), wrong)
    assert pool.look(left) == standing and len(standing) == 2


def test_a_pilot_on_a_standing_node_neither_adds_cores_nor_stands_in_for_it():
    def look(*startds):
        pool.now += 1000
        seen = survey([("wn1", {"name": f"slot1@{name}"}) for name in startds], pool.now)
        seen.transient = frozenset({"slot1@glidein@wn1"})
        pool.known = presence.observe(pool.known, seen, pool.now)
        node = pool.known.nodes["wn1"]
        return node.has.cores, node.had, node.present

    pool = Watcher(["wn1"])
    assert look("wn1", "glidein@wn1") == look("wn1") == (8, None, True)
    assert look("glidein@wn1") == (8, None, False)


def test_a_daemon_keeps_its_recent_starts_and_no_more():
    pool = Watcher(["wn1"])
    for _ in range(80):
        pool.look([("wn1", {"daemon_start_time": pool.now})])
    (starts,) = pool.known.starts.values()
    assert (len(starts), starts[-1].started) == (presence.MAX_STARTS, pool.now - 300)
    pool.look([("wn1", {"daemon_start_time": starts[-1].started})], after=2 * DAY)
    assert [len(starts) for starts in pool.known.starts.values()] == [1]


@pytest.mark.parametrize(("started", "heard", "waits"), [(0, 2, True), (0, 200, False), (5, 2, False)])
def test_a_first_run_waits_for_a_startd_that_has_only_just_exited(started, heard, waits):
    master = daemon("DaemonMaster", "wn3", startd_start_time=started, last_heard_from=NOW - heard)
    assert bool(losses.sudden(PoolState(), PoolState(), snapshot(master).survey, 900)) == waits
