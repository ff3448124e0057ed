"""Losses that no canary sees, on a site of separate hosts. Each is beside its nearest innocent case."""

import re
import signal
import time

import pytest

from probe.judge.timers import SLACK_SECONDS
from tests.site.host import EXECUTE, LOG, SPOOL
from tests.site.site import Site

pytestmark = pytest.mark.live

AUDIT = ("--no-canaries", "-t", "150")
MEGABYTE = 2**20


@pytest.fixture(scope="module")
def site():
    with Site(workers=0) as site:
        site.add_worker(name="well", STARTD_HEALTH_EXPRS="TotalCpus > 1").clock_offset = 45
        site.add_worker(name="ill", STARTD_HEALTH_EXPRS="TotalCpus > 100, true").small_disk(EXECUTE, 8)
        site.add_worker(name="late").clock_offset = -7200
        pilot = {"IS_GLIDEIN": "true", "STARTD_ATTRS": "IS_GLIDEIN", "MASTER_ATTRS": "IS_GLIDEIN"}
        site.add_worker(name="pilot", **pilot).clock_offset = 7200
        site.access_point.small_disk(SPOOL, 100)
        site.access_point.small_disk(LOG, 100)
        yield site.start()


def found(result, symptom):
    return [finding for finding in result.report["findings"] if finding["symptom"] == symptom]


def test_a_wrong_clock_and_a_failed_health_check(site):
    result = site.probe.check(*AUDIT)
    named = {(f["symptom"], *f["nodes"]) for f in result.findings if f["symptom"] != "daemon-crashed"}
    assert named == {("clock-skew", "late.site.test"), ("slot-broken", "ill.site.test")}, result
    assert re.search("is (2 h|120 min) behind", found(result, "clock-skew")[0]["summary"])
    off = site.probe.config('[audit]\noff = ["clocks", "broken-slots", "crashes"]')
    assert site.probe.check(off, *AUDIT).code == 0


def test_a_spool_that_is_nearly_full(site):
    ap = site.access_point
    ap.fill(LOG, leave_bytes=20 * MEGABYTE)
    ap.fill(SPOOL, leave_bytes=3 * MEGABYTE)
    result = site.probe.check(*AUDIT)
    ap.free(SPOOL)
    (finding,) = found(result, "disk-full")
    assert (finding["severity"], finding["nodes"]) == ("WARNING", [])
    assert f"SPOOL ({SPOOL}) on ap.site.test is 97% full" in finding["summary"]


def test_a_token_with_ten_minutes_left(site):
    ap = site.access_point
    old = site.give_token(ap, "probe", site.token("probe", lifetime=600), "old")
    (finding,) = found(site.probe.check(*AUDIT), "credential-expiring")
    assert finding["severity"] == "WARNING" and f"{old} expires in" in finding["summary"]
    site.give_token(ap, "probe", site.token("probe", lifetime=365 * 86400), "new")
    assert found(site.probe.check(*AUDIT), "credential-expiring") == []


def test_one_crash_is_noted_and_a_second_is_an_alarm(site):
    worker, ap = site.workers[0], site.access_point
    probe = site.probe.use_state("crashes")
    assert found(probe.check(*AUDIT), "daemon-crashed") == []

    def starts():
        theirs = f'(Machine == "{worker.name}" && PartitionableSlot is true) || MyType == "Scheduler"'
        return set(site.status("-any", "-constraint", theirs, "-af", "MyType", "DaemonStartTime"))

    for severity, nodes in (("INFO", []), ("WARNING", [worker.name])):
        before = starts()
        worker.signal("startd", signal.SIGSEGV)
        ap.signal("schedd", signal.SIGKILL)
        site.wait_until(lambda old=before: len(starts() - old) == 2, "the masters to restart them")
        result = probe.check(*AUDIT)
        crashed = {f["daemon"]: (f["severity"], f["nodes"]) for f in found(result, "daemon-crashed")}
        assert crashed == {"startd": (severity, nodes), "schedd": (severity, [])}, result
    site.probe.use_state("state")


def test_many_holds_for_a_typo_do_not_hide_a_few_for_a_full_disk(site):
    """Jobs that really ran would take minutes to be held, so the many get their reason by hand."""
    typo = "Transfer input files failure at access point ap: reading from file /typo: (errno 2) No such file"
    full = "Transfer input files failure at execution point slot1@ill.site.test: (errno 28) No space left"

    def hold(jobs, user, reason, errno):
        cluster = site.submit(jobs, user, hold="true")
        edits = "HoldReasonCode", 13, "HoldReasonSubCode", errno, "HoldReason", f'"{reason}"'
        site.run("condor_qedit", cluster, *edits)

    # A queue is read in no fixed order, so the many are on both sides of the few.
    hold(5100, "alice", typo, 2)
    assert not [
        f for f in found(site.probe.check(*AUDIT), "input-transfer-failed") if f["severity"] != "INFO"
    ]
    # The schedd's start would excuse a transfer that failed in the same moment.
    started = int(site.status("-schedd", "-af", "DaemonStartTime")[0])
    site.wait_until(lambda: time.time() > started + 3 * SLACK_SECONDS, "the schedd's start to be over")
    hold(6, "bob", full, 28)
    hold(5100, "alice", typo, 2)
    result = site.probe.check(*AUDIT)
    site.run("condor_rm", "-all")
    alarms = [f for f in result.findings if "No space left" in f["summary"]]
    assert [(f["severity"], f["count"], f["fault"]) for f in alarms] == [("WARNING", 6, "pool")], result
    assert [unread["what"] for unread in result.report["unread"]] == ["troubled jobs of ap.site.test"]
    site.wait_until(lambda: not site.queue(), "an empty queue")
