"""A rule that fails, or an odd ad, costs only itself and the OK."""

import pytest

from probe.audit import run_audit
from probe.audit.table import RULES, apply_rules
from probe.bindings.client import Bindings
from probe.config import AuditSettings, Config
from probe.config.request import Request
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.pool.session import Session
from tests.audit.snapshots import CATALOGUE, daemon, slot, snapshot
from tests.harness import PROJECT

BROKEN = daemon("Machine", "wn1", slot_broken_reason="Could not clean up")


def audit_of(seen, *off):
    """With no schedd in the survey, and this host's rules off, nothing is asked of anyone."""
    request = Request(config=Config(audit=AuditSettings(off=["disks", "credentials", *off])))
    session = Session(request, CATALOGUE, Bindings(request.account), survey=seen.survey)
    audited = run_audit(session, Deadline.after(60))
    return [finding.symptom for finding in audited.findings], audited.complete, session.unread


def test_a_rule_that_raises(mocker):
    mocker.patch.dict(RULES, crashes=lambda _: [][0])
    symptoms, complete, (unread,) = audit_of(snapshot(BROKEN))
    assert (symptoms, complete, unread.what) == (["slot-broken"], False, "the audit's rule crashes")
    assert audit_of(snapshot(BROKEN), "crashes") == (["slot-broken"], True, [])


def test_a_reader_that_raises(mocker):
    mocker.patch("probe.audit.second_look.jobless_claims", side_effect=KeyError("x"))
    assert audit_of(snapshot(BROKEN))[:2] == (["slot-broken"], False)


def test_an_ad_with_an_odd_value():
    symptoms, complete, (unread,) = audit_of(snapshot(BROKEN, slots=[slot("wn1", unusable=("Cpus",))]))
    assert (symptoms, complete, unread.reason) == (["slot-broken"], False, "unusable value of Cpus")


def test_a_misspelt_rule_is_refused():
    with pytest.raises(ProbeError, match=r"no rule 'clock'.*clocks"):
        audit_of(snapshot(), "clock")


def test_every_rule_runs_on_a_healthy_pool_and_is_in_the_manual():
    assert apply_rules(snapshot()) == ({name: [] for name in RULES}, [])
    manual = (PROJECT / "docs/audit.md").read_text()
    assert [name for name in RULES if f"| `{name}` |" not in manual] == []
