"""What an idle job is told, from facts that a small pool does not readily give."""

from collections import Counter

import pytest

from probe.bindings.ads.job_state import Account, Clause, JobNow, PoolFit, Resource
from probe.rules.idle_job import Wait, reason_for

NOW = 1_700_000_000
ACCOUNTS = {
    name: Account(name=name, priority=priority) for name, priority in (("a@x", 9), ("b@x", 5), ("c@x", 20))
}


def reason(age=10, job=None, fit=None, **facts):
    job = JobNow(user="a@x", job_status=1, entered_current_status=NOW - age, **(job or {}))
    fit = PoolFit(**{"slots": 4, "suitable": 4, "willing": 4, "allowed": 4, "free": 2, **(fit or {})})
    return reason_for(Wait(job, NOW, fit=fit, accounts=ACCOUNTS, **facts))


@pytest.mark.parametrize(
    ("age", "idle", "symptom"),
    [(10, {}, ""), (3600, {"c@x": 7}, "matching-stalled"), (3600, {"b@x": 7}, "pool-busy")],
)
def test_a_wait_beside_free_slots_is_a_stall_only_if_it_is_long_and_nobody_is_ahead(age, idle, symptom):
    assert reason(age, idle_jobs=Counter(idle)).symptom == symptom


def test_only_the_jobs_of_users_with_a_better_priority_are_ahead():
    told = reason(fit={"free": 0}, idle_jobs=Counter({"a@x": 50, "b@x": 7, "c@x": 30}), own_ahead=3)
    assert told.text.endswith("3 jobs of the same owner and 7 of users with better priority than a@x's 9.0")


@pytest.mark.parametrize(("used", "expected"), [(1, ""), (2, "CONCURRENCY_LIMIT_DEFAULT_DB = 3, 2 in use")])
def test_a_concurrency_limit_counts_what_the_job_needs_against_its_groups_default(used, expected):
    settings = {"CONCURRENCY_LIMIT_DEFAULT_DB": "3", "CONCURRENCY_LIMIT_DEFAULT": "1"}
    told = reason(job={"concurrency_limits": "db.main:2"}, negotiator=settings, limits_used={"db.main": used})
    assert (told.cause == "limit", expected in told.text) == (bool(expected), True)


def test_a_request_that_never_fits_comes_before_a_limit_that_will_pass():
    fit = {"suitable": 0, "willing": 0, "resources": [Resource("Cpus", 64, 8, 8)]}
    told = reason(fit=fit, schedd={"MAX_JOBS_RUNNING": "1"}, running=1)
    assert (told.text, told.symptom) == ("it requests 64 cores, and the largest slot has 8", "no-match")


def test_two_clauses_that_no_slot_meets_together_are_both_named():
    unmet = [Clause("HasDocker", 2, []), Clause("GPUs > 0", 1, [])]
    told = reason(fit={"suitable": 0, "willing": 0, "unmet": unmet})
    assert told.text == "no slot satisfies HasDocker together with GPUs > 0"


def test_a_pool_without_a_negotiator_or_without_slots_is_not_the_users_fault():
    assert reason(has_negotiator=False).symptom == "daemon-unreachable"
    assert reason(fit={"slots": 0}).fault == "pool"
