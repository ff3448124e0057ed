"""Why a canary is idle, on default timers. Each was submitted at 1000, and first looked at 5 s later."""

import time

import pytest

from probe.bindings.ads.waits import MatchmakingAd
from probe.bindings.matching import Fit
from probe.bindings.records import Daemon, Job
from probe.canaries.judging.idle import reason_for
from probe.canaries.judging.idle_facts import Cycle, Idle, Negotiator, PoolFacts, ScheddLog
from probe.canaries.judging.matchmaking import last_advertised, quota_reached
from probe.judge import Timers
from probe.model import Evidence
from tests.canaries.trials import CATALOGUE, trial

TIMERS = Timers()
FREE, FULL = Fit(verdict="free", machines=["wn1"]), Fit(verdict="full")
JOB, REJECTED = Job(user="probe@ap"), Job(last_rej_match_time=1061, last_rej_match_reason="no match found")
UNDEFINED = Fit(verdict="refused", clause="Healty", machines=["wn1"], broken=True, undefined=["Healty"])


def group(name, quota, used, surplus="no"):
    return MatchmakingAd(
        name=name, effective_quota=quota, weighted_resources_used=used, surplus_policy=surplus
    )


GROUPS = [group("<none>", 0, 0), group("cms", 8, 2), group("cms.ops", 0, 0), group("atlas", 4, 4)]
GROUPS += [group("spare", 0, 0, "byquota")]


def cycles(slots=9, matches=0, failed=(), **fields):
    latest = [Cycle(start, 1, slots, matches, failed) for start in (1121, 1061)]
    return {"negotiators": [Negotiator("cm", "cm", 0, latest, **fields)]}


def claims(*reasons):
    lines = [Evidence(text=text, source="SchedLog", time=str(n)) for n, text in enumerate(reasons)]
    return {"log": ScheddLog({"wn1": lines}, visits=2)}


def look(canary, now, fit=FREE, job=JOB, peers=(), **facts):
    usual = {"advertised_at": now, "listed_at": now, "listed": MatchmakingAd(), "log": ScheddLog(visits=2)}
    pool = PoolFacts(now, TIMERS, Daemon(name="ap", machine="ap"), **{**usual, **cycles(), **facts})
    idle = Idle(canary, job, fit, [job, *peers], pool, CATALOGUE)
    reason, canary.suspected = reason_for(idle), idle.held
    return reason


def waiting(target="pool"):
    canary = trial(node=None, outcome="pending", target=target, started=False)
    canary.result.submitted = 1000
    return canary


def at_the_end_of_a_run(target="pool", **facts):
    """Its reason, and whether that is a failure by then."""
    canary = waiting(target)
    look(canary, 1005, **facts)
    reason = look(canary, 1170, **facts)
    return reason, bool(reason and reason.outlasts and reason.since + TIMERS.seconds(reason.outlasts) <= 1170)


UPDATE_FAILS = ScheddLog(failed_updates=[Evidence(text="required authentication failed", source="SchedLog")])
NO_SWAP = ScheddLog(no_more_jobs=[Evidence(text="Swap space exhausted!", source="SchedLog")])
NOT_CALLED = {"log": ScheddLog(), "constraints": {"NEGOTIATOR_SUBMITTER_CONSTRAINT": "false"}}


@pytest.mark.parametrize(
    ("facts", "symptom", "words", "nodes"),
    [
        (cycles(slots=0), "matching-stalled", "sees none of the slots", []),
        ({"job": REJECTED}, "matching-stalled", "no match for anyone", []),
        ({**cycles(matches=9), **NOT_CALLED}, "matching-stalled", "SUBMITTER_CONSTRAINT", []),
        ({"advertised_at": 0, "log": UPDATE_FAILS}, "matching-stalled", "cannot authenticate", []),
        ({"advertised_at": 0, "listed": None, "listed_at": 0}, "matching-stalled", "does not list it", []),
        ({**cycles(failed=["probe@ap"]), "log": ScheddLog()}, "network-blocked", "on cm from reaching", []),
        (
            {"schedd_gates": {"START_VANILLA_UNIVERSE": "false"}},
            "matching-stalled",
            "ap has START_VANILLA",
            [],
        ),
        ({"log": NO_SWAP}, "matching-stalled", "RESERVED_SWAP", []),
        ({"negotiators": []}, "daemon-unreachable", "no negotiator", []),
        ({"negotiators": [], "fit": FULL}, "daemon-unreachable", "no negotiator", []),
        (
            {"negotiators": [Negotiator("cm", error="none", silent=True)]},
            "daemon-unreachable",
            "silent for",
            [],
        ),
        ({"negotiators": [Negotiator("cm", cycles=[Cycle(500)])]}, "daemon-unreachable", "no cycle for", []),
        (claims("DENIED"), "claim-activation-failed", "DENIED", ["wn1"]),
        (claims(*["NOT accepted"] * 3), "claim-activation-failed", "NOT accepted", ["wn1"]),
        ({"fit": UNDEFINED}, "no-match", "nothing defines Healty", []),
    ],
)
def test_a_fault_counts_within_one_run(facts, symptom, words, nodes):
    reason, counts = at_the_end_of_a_run(**facts)
    assert (reason.finding.symptom, reason.finding.nodes, counts) == (symptom, nodes, True)
    assert words in reason.finding.summary and reason.finding.fault == "pool"


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"fit": FULL}, "the pool is full"),
        ({"job": REJECTED, **cycles(matches=1)}, "gives the free slots to other jobs"),
        # Before 24.2 no ad shows a match, and a cycle marks only one of several like jobs as rejected.
        ({"peers": [REJECTED], "log": None, **cycles(matches=1)}, "gives the free slots to other jobs"),
        ({"job": Job(last_rej_match_reason="concurrency limit x reached")}, "concurrency limit"),
        ({"listed": MatchmakingAd(max_jobs_running=5, shadows_running=5)}, "MAX_JOBS_RUNNING"),
        ({"listed": MatchmakingAd(curb_matchmaking=True)}, "CURB_MATCHMAKING"),
        ({"groups": GROUPS}, "no accounting group"),
        (
            {"hidden": {"wn1"}, "constraints": {"NEGOTIATOR_SLOT_CONSTRAINT": "HasGPU"}},
            "kept from the negotiator",
        ),
    ],
)
def test_other_work_or_a_limit_is_no_fault(facts, words):
    reason, _ = at_the_end_of_a_run(**facts)
    assert (reason.finding.symptom, reason.outlasts) == (
        "pool-busy",
        None,
    ) and words in reason.finding.summary


@pytest.mark.parametrize(
    "facts",
    [
        {"log": None, **cycles(matches=1)},
        {"advertised_at": 0},
        {"advertised_at": 0, "log": UPDATE_FAILS, "refilling": True},
        {"negotiators": [], "refilling": True},
        {"negotiators": [Negotiator("cm", cycles=[Cycle(900, 200)], error="none", silent=True)]},
        {"negotiators": [Negotiator("cm", cycles=[Cycle(500, 1, 0)], fresh=False)]},
        {**claims("NOT accepted"), **cycles(matches=1)},
        {**claims(*["connection refused"] * 3), "pilots": {"wn1"}},
        {"fit": Fit(verdict="unsatisfied", clause="HasGPU"), "slots_may_come": True},
    ],
)
def test_what_proves_nothing_is_no_alarm_within_one_run(facts):
    reason, counts = at_the_end_of_a_run(**facts)
    assert not counts and not (reason and reason.shown)


def test_a_wait_that_nothing_explains_counts_after_the_pools_timers():
    reason, _ = at_the_end_of_a_run(advertised_at=0)
    assert (reason.finding.symptom, reason.since, reason.outlasts) == ("matching-stalled", 1005, "matching")


@pytest.mark.parametrize(("started", "nodes"), [([], []), ([trial(node="wn2")], ["wn1"])])
def test_without_the_schedds_log_only_a_start_elsewhere_blames_the_node(started, nodes):
    matched = Job(first_job_match_date=1001)
    reason, counts = at_the_end_of_a_run("wn1", job=matched, log=None, started=started, **cycles(matches=1))
    assert counts and reason.finding.nodes == nodes


def test_two_blips_are_not_one_outage():
    canary = waiting()
    look(canary, 1005, negotiators=[])
    look(canary, 1010)
    assert look(canary, 1040, negotiators=[]).since == 1040


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"fit": Fit(verdict="unsatisfied", clause="TARGET.HasCvmfs")}, "TARGET.HasCvmfs"),
        (
            {"fit": Fit(verdict="closed", clause="false"), "named": {"wn1"}},
            "closed to every job (START is false)",
        ),
        ({"fit": UNDEFINED}, "Healty"),
        ({**claims("connection refused"), "pilots": {"wn1"}}, "the pilot"),
    ],
)
def test_a_canary_is_skipped_on_a_node_that_is_not_for_it(facts, words):
    reason = look(waiting("wn1"), 1005, **facts)
    assert reason.skip and words in reason.finding.summary


@pytest.mark.parametrize(
    ("submitter", "words"),
    [("cms.ops.probe", "cms.ops has no quota"), ("ATLAS.probe", "all of its quota of 4")],
)
def test_the_quota_that_is_reached_is_named(submitter, words):
    assert words in quota_reached(submitter, GROUPS)


@pytest.mark.parametrize(
    ("submitter", "groups"), [("cms.probe", GROUPS), ("spare.probe", GROUPS), ("", GROUPS[:1])]
)
def test_room_surplus_or_no_groups_is_no_limit(submitter, groups):
    assert quota_reached(submitter, groups) == ""


@pytest.mark.parametrize(
    ("rejected", "now", "hangs"), [(0, 1080, True), (1061, 1080, False), (0, 1005, False)]
)
def test_a_claim_hangs_if_its_job_is_neither_started_nor_offered_again(rejected, now, hangs):
    canary = waiting("wn1")
    look(canary, now, job=Job(first_job_match_date=1001, last_rej_match_time=rejected, server_time=now))
    assert ("unclaimed wn1" in canary.suspected) == hangs


def test_a_node_that_others_win_and_that_stays_free_is_looked_at_before_it_is_called_full():
    canary = waiting("wn1")
    assert look(canary, 1020, job=REJECTED, **cycles(matches=1)) is None and "matched wn1" in canary.suspected
    assert look(canary, 1170, job=REJECTED, **cycles(matches=1)).finding.symptom == "pool-busy"


@pytest.mark.parametrize(
    ("submitters", "heard"),
    [({"probe": 1, "alice": 9}, 100), ({"probe": 0, "alice": 9}, 0), ({"renamed": 1}, 100), ({}, 0)],
    ids=["idle", "a DAG's next node is not listed yet", "named otherwise", "none"],
)
def test_other_users_idle_jobs_do_not_show_that_the_canaries_are_advertised(submitters, heard):
    ads = [MatchmakingAd(name=name, idle_jobs=idle, last_heard_from=100) for name, idle in submitters.items()]
    assert last_advertised(ads, {"probe"}) == heard


def failed_claims(*times):
    stamps = [time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)) for at in times]
    lines = [Evidence(text="TCP connection failed", source="SchedLog", time=stamp) for stamp in stamps]
    return {"log": ScheddLog({"wn1": lines}, visits=2), **cycles(matches=1)}


def test_failed_claims_are_judged_at_their_own_time_so_that_a_reboot_since_can_excuse_them():
    reason, _ = at_the_end_of_a_run(**failed_claims(1020, 1080, 1140))
    assert (reason.finding.symptom, reason.seen) == ("claim-activation-failed", 1140)


def test_claims_that_failed_before_its_submission_say_nothing_of_a_canary():
    assert at_the_end_of_a_run(**failed_claims(870, 930, 990)) == (None, False)


@pytest.mark.parametrize(
    ("looks", "earlier_cycle", "since"),
    [
        ((1005, 1170), 1000, 1005),
        ((1005, 1170), 1030, 1170),
        ((1005, 1150, 1170), 1030, 1150),
        ((1005, 1100, 1170), 1030, 1005),
    ],
    ids=["every cycle is known", "one is not", "none since the last look", "one since"],
)
def test_room_at_two_looks_is_no_stall_unless_a_cycle_has_passed_it_by(looks, earlier_cycle, since):
    canary = waiting()
    for now in looks:
        past = [Cycle(start, 1, 9) for start in (1121, 1061) if start < now]
        negotiator = Negotiator("cm", cycles=past, fresh=False, earlier_cycle=earlier_cycle)
        reason = look(canary, now, job=REJECTED, negotiators=[negotiator])
    assert (reason.finding.cause, reason.since) == ("no-matches", since)
