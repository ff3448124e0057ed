"""What a compute element's ads mean."""

import pytest

from probe.bindings.ads.ce_ads import RoutedJob
from probe.bindings.records import COMPLETED, HELD, IDLE, RUNNING, Daemon, Slot
from probe.canaries.judging import ce_jobs
from probe.canaries.judging.ce_waits import RouterLoad, limit_reached, why_it_waits
from probe.judge import Counts, Disruption, Excused, Facts, LookAgain, Place, Timers, judge
from probe.pool.ce_router import RouterLook, batch_system, only_routes, stands_alone
from probe.pool.survey import Survey
from tests.canaries.trials import CATALOGUE

ROUTER = Daemon(name="router@ce")
UP = RouterLook(ROUTER, {"JOB_ROUTER_POLLING_PERIOD": "10", "JOB_ROUTER_ROUTE_NAMES": "a, b"})
KILLED, SILENT = RouterLook(ROUTER, error="refused"), RouterLook(ROUTER, error="no answer", silent=True)
UNTAKEN = RoutedJob(job_status=IDLE)
TAKEN = RoutedJob(job_status=IDLE, managed="External")
GIVEN_BACK = RoutedJob(job_status=IDLE, managed="Schedd", routed_to_job_id="7.0")
ROUTED = RoutedJob(job_status=IDLE, managed="External", routed_to_job_id="7.0")
AT_WORK = RoutedJob(job_status=RUNNING, managed="External", routed_to_job_id="7.0")


@pytest.mark.parametrize(
    ("job", "peers", "router", "load", "kind", "fails"),
    [
        (UNTAKEN, [], RouterLook(), RouterLoad(), "router-unlisted", True),
        (UNTAKEN, [], KILLED, RouterLoad(), "router-down", True),
        (ROUTED, [], KILLED, RouterLoad(), "router-down", True),
        (AT_WORK, [], RouterLook(), RouterLoad(), "router-unlisted", True),
        (UNTAKEN, [], SILENT, RouterLoad(), "router-silent", True),
        (UNTAKEN, [TAKEN], SILENT, RouterLoad(), "batch-schedd", True),
        (GIVEN_BACK, [], UP, RouterLoad(), "batch-schedd", True),
        (UNTAKEN, [ROUTED], UP, RouterLoad(49, 49), "no-route", True),
        (UNTAKEN, [ROUTED], UP, RouterLoad(50, 50), "route-full", False),
        (ROUTED, [], UP, RouterLoad(), "batch-queue", False),
    ],
)
def test_why_a_canary_waits(job, peers, router, load, kind, fails):
    wait = why_it_waits(job, [job, *peers], router, load)
    assert (wait.kind, wait.outlasts is not None) == (kind, fails)
    assert (wait.symptom == "pool-busy") == (not fails)


def answer(job, router, lasted, *disruptions):
    failure = why_it_waits(job, [job], router, RouterLoad()).failure("ce", 1000, 1000 + lasted)
    return type(judge(failure, Facts(disruptions), router.timers(Timers()), CATALOGUE, failure.seen))


def test_what_a_healthy_element_also_shows_is_given_time():
    assert why_it_waits(AT_WORK, [], UP, RouterLoad()) is None
    assert [answer(UNTAKEN, KILLED, lasted) for lasted in (20, 40)] == [LookAgain, Counts]
    assert [answer(UNTAKEN, SILENT, lasted) for lasted in (60, 90)] == [LookAgain, Counts]
    slow = RouterLook(ROUTER, {"JOB_ROUTER_POLLING_PERIOD": "120"})
    for job in (UNTAKEN, TAKEN, GIVEN_BACK):
        assert (answer(job, slow, 240), answer(job, UP, 240)) == (LookAgain, Counts)
        assert not why_it_waits(job, [], slow, RouterLoad()).shown


def test_a_new_collector_excuses_only_a_router_that_it_does_not_list():
    restart = Disruption("restart", Place("ce", "collector"), 990, 990, "the collector was restarted")
    assert [answer(UNTAKEN, RouterLook(), lasted, restart) for lasted in (100, 700)] == [Excused, Counts]
    assert answer(UNTAKEN, KILLED, 100, restart) is Counts


@pytest.mark.parametrize(
    ("losses", "exceptions", "others_pass", "dying"),
    [(1, 1, True, False), (2, 0, True, False), (2, 1, False, True), (3, 0, True, True), (3, 0, False, False)],
)
def test_removals_after_a_start_are_told_from_preemptions(losses, exceptions, others_pass, dying):
    job = RoutedJob(num_shadow_exceptions=exceptions)
    assert ce_jobs.keeps_dying(job, losses, others_pass=others_pass) == dying


@pytest.mark.parametrize(
    ("routes", "kind"),
    [
        (["UNIVERSE VANILLA", "  TargetUniverse = 5\n  MaxJobs = 9"], "htcondor"),
        (['TargetUniverse = 9\nGridResource = "batch slurm"', 'GridResource = "batch pbs"'], "other"),
        (["UNIVERSE VANILLA", "# UNIVERSE VANILLA"], ""),
        ([""], ""),
        ([], ""),
    ],
)
def test_what_the_routes_lead_to(routes, kind):
    settings = {f"JOB_ROUTER_ROUTE_R{n}": route for n, route in enumerate(routes)}
    names = ", ".join(f"r{n}" for n in range(len(routes)))
    assert batch_system({**settings, "JOB_ROUTER_ROUTE_NAMES": names, "JOB_ROUTER_ROUTE_UNUSED": "x"}) == kind


@pytest.mark.parametrize(
    ("settings", "load", "limit"),
    [
        ({"JOB_ROUTER_MAX_JOBS": "3"}, RouterLoad(3, 0), "JOB_ROUTER_MAX_JOBS of 3"),
        ({"JOB_ROUTER_MAX_JOBS": "-1"}, RouterLoad(3, 0), ""),
        ({"JOB_ROUTER_ROUTE_A": "UNIVERSE VANILLA\n  MaxIdleJobs = 2"}, RouterLoad(9, 2), "MaxIdleJobs of 2"),
        ({"JOB_ROUTER_ROUTE_A": "UNIVERSE VANILLA\n  MaxIdleJobs = 2"}, RouterLoad(9, 1), ""),
        ({"JOB_ROUTER_ROUTE_A": "# MaxJobs = 2"}, RouterLoad(9, 1), ""),
        ({"JOB_ROUTER_ENTRIES": '[ name = "a"; maxjobs = 9; ]'}, RouterLoad(9, 0), "MaxJobs of 9"),
        ({"JOB_ROUTER_ROUTE_A": "MaxJobs = 2 * 4"}, RouterLoad(1, 0), "MaxJobs of 2 * 4"),
        ({"JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE": "2000"}, RouterLoad(90, 90), ""),
        ({}, RouterLoad(1, 0), "cannot be read"),
        ({}, RouterLoad(), ""),
    ],
)
def test_a_route_s_limits(settings, load, limit):
    found = limit_reached(settings, load)
    assert found.endswith(limit) if limit else not found


@pytest.mark.parametrize(
    ("status", "starts", "restarting"),
    [(IDLE, 1, False), (RUNNING, 2, False), (IDLE, 2, True), (RUNNING, 3, True), (COMPLETED, 5, False)],
)
def test_two_lost_attempts_are_a_restart_loop(status, starts, restarting):
    assert ce_jobs.keeps_restarting(RoutedJob(job_status=status, num_shadow_starts=starts)) == restarting


def test_a_job_that_held_itself_says_where_and_why():
    note = (
        "htcondor-probe stopped it|slot1_2@wn2|$CondorVersion: 23.9.6 2024-08-08 $|Debian13|1007|-1000|a | b"
    )
    job, place = ce_jobs.from_note(RoutedJob(job_status=HELD, hold_reason=note, hold_reason_code=3))
    assert place == ("wn2", "23.9.6", "Debian13")
    assert (job.vacate_reason, job.vacate_reason_code, job.vacate_reason_sub_code) == ("a | b", 1007, -1000)
    assert (job.job_status, job.hold_reason_code) == (IDLE, 0)
    for other in ("a policy|1|2|3|4|5|6", "htcondor-probe stopped it|cut short"):
        assert ce_jobs.from_note(RoutedJob(job_status=HELD, hold_reason=other)) is None


def test_a_site_s_own_hold_policy_is_kept():
    commands = ce_jobs.for_routing({"requirements": "true", "periodic_hold": "false"})
    assert commands["periodic_hold"] == "false" and "periodic_hold_reason" not in commands


def test_where_a_job_says_it_ran():
    full = (
        "CondorVersion=$CondorVersion: 25.0.3 2025-10-31 $;Machine=wn1.example;OpSysAndVer=AlmaLinux9;Host=x"
    )
    assert ce_jobs.place_reported(full) == ("wn1.example", "25.0.3", "AlmaLinux9")
    assert ce_jobs.place_reported("Host=slurm7") == ("slurm7", "", "")
    assert ce_jobs.place_in_reason("Error from slot1_3@wn1.example: no such file").node == "wn1.example"
    assert ce_jobs.place_in_reason("held by policy").node == ""


def test_phases_hold_whatever_the_element_s_clock_says():
    times = {
        "job_current_start_date": 9030,
        "job_current_start_executing_date": 9032,
        "completion_date": 9035,
    }
    job = RoutedJob(managed="ScheddDone", routed_to_job_id="7.0", q_date=9000, **times)
    assert ce_jobs.phases(job, 100, 108, 500) == {"routing": 8, "match": 22, "transfer_in": 2, "run": 3}
    assert ce_jobs.phases(job, 100, None, 500) == {"match": 30, "transfer_in": 2, "run": 3}
    assert ce_jobs.phases(GIVEN_BACK, 100, 108, 500) == {}


@pytest.mark.parametrize(
    ("others", "slots", "alone"),
    [
        ([Daemon(my_type="DaemonMaster", machine="ce")], [], True),
        ([Daemon(my_type="DaemonMaster", machine="cm")], [], False),
        ([Daemon(my_type="Negotiator", machine="ce")], [], False),
        ([], [Slot(machine="wn1")], False),
    ],
)
def test_an_unmarked_element_has_a_collector_to_itself(others, slots, alone):
    assert stands_alone(Daemon(machine="ce"), Survey(slots, others)) == alone


@pytest.mark.parametrize(
    ("settings", "routes"),
    [
        ({"DAEMON_LIST": "MASTER, COLLECTOR, SCHEDD, JOB_ROUTER"}, True),
        ({"DAEMON_LIST": "MASTER COLLECTOR SCHEDD JOB_ROUTER", "FLOCK_TO": "cm"}, False),
        ({"DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR SCHEDD JOB_ROUTER"}, False),
        ({"DAEMON_LIST": "MASTER SCHEDD JOB_ROUTER"}, False),
        ({"DAEMON_LIST": "MASTER COLLECTOR SCHEDD"}, False),
    ],
)
def test_an_unmarked_element_has_no_other_way_to_run_jobs(settings, routes):
    assert only_routes(settings) == routes
