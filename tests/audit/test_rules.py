"""Cases that need versions, users or broken disks that a private pool does not have."""

import time

import pytest

from probe.audit import jobs, versions
from probe.audit.queues import QueueView
from probe.bindings.daemons import Queue
from probe.bindings.records import Daemon, Job, Slot
from probe.catalogue import load_catalogue
from probe.config import AuditSettings
from probe.pool.survey import Survey

CATALOGUE = load_catalogue()
POOL = Survey([Slot(machine="wn1"), Slot(machine="wn2")], [])


@pytest.mark.parametrize(
    ("schedd", "workers", "severities"),
    [
        ("25.0.3", ["25.0.3"], []),
        ("25.0.3", ["24.0.1"], ["INFO"]),
        ("23.0.1", ["10.0.9"], ["INFO"]),
        ("24.0.1", ["23.0.1", "25.0.1"], ["INFO"]),
        ("10.0.9", ["8.8.17"], ["WARNING"]),
        ("24.0.1", ["10.9.0", "garbage"], ["WARNING"]),
    ],
)
def test_version_skew(schedd, workers, severities):
    slots = [Slot(machine=version, condor_version=f"$CondorVersion: {version} $") for version in workers]
    survey = Survey(slots, [Daemon(my_type="Scheduler", condor_version=f"$CondorVersion: {schedd} $")])
    assert [finding.severity for finding in versions.findings(survey, CATALOGUE)] == severities


def alarms(*troubled):
    view = QueueView(Queue(None, Daemon(name="ap")), True, troubled=list(troubled))
    found = jobs.findings([view], POOL, AuditSettings(), CATALOGUE)
    return [(f.symptom, f.severity, f.nodes) for f in found if f.severity != "INFO"]


def held(owner, node, errno, text):
    reason = f"Transfer input files failure at execution point slot1@{node}. Details: (errno {errno}) {text}"
    where = {"owner": owner, "last_remote_host": f"slot1@{node}"}
    return Job(job_status=5, hold_reason=reason, hold_reason_code=13, hold_reason_sub_code=errno, **where)


def test_many_users_own_mistakes_are_not_the_pools():
    assert alarms(*(held(f"user{n}", f"wn{n % 2 + 1}", 2, "No such file") for n in range(9))) == []


def test_several_users_failing_on_one_node_only_are():
    found = alarms(*(held(f"user{n}", "wn2", 13, "Permission denied") for n in range(3)))
    assert found == [("input-transfer-failed", "WARNING", ["wn2"])]


def test_a_full_disk_that_swallows_users_jobs():
    found = alarms(*(held(f"user{n}", "wn2", 28, "No space left on device") for n in range(5)))
    assert (found[0], len(found)) == (("black-hole-node", "CRITICAL", ["wn2"]), 2)


@pytest.mark.parametrize(
    ("attributes", "failures"),
    [
        ({"num_shadow_starts": 9, "num_job_starts": 9}, 0),
        ({"num_shadow_starts": 9, "num_vacates_by_reason": {"StartdPreemptingClaimUserPrio": 9}}, 0),
        ({"num_shadow_starts": 4, "num_holds": 4}, 0),
        ({"num_shadow_starts": 900}, 900),
        ({"num_shadow_starts": 9, "num_job_starts": 9, "num_shadow_exceptions": 8}, 8),
        (
            {
                "num_vacates_by_reason": {"ReconnectFailed": 5, "StartdDraining": 2},
                "vacate_reason_code": 1008,
            },
            5,
        ),
    ],
)
def test_which_restarts_are_failures(attributes, failures):
    assert jobs.failed_starts(Job(job_status=1, **attributes)) == failures


def test_a_job_that_has_run_for_a_while_has_left_its_loop():
    start = time.time() - 1000
    times = {"job_current_start_date": start, "job_current_start_executing_date": start}
    assert jobs.failed_starts(Job(job_status=2, num_shadow_starts=50, **times)) == 0
