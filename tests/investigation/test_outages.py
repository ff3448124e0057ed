"""Findings about daemons that failed the probe itself."""

import time

import pytest

from probe.bindings.client import CondorError, NoAnswer
from probe.config import Config
from probe.config.request import Request
from probe.deadline import Deadline
from probe.investigation.outages import addresses_known_as, explain_outages, once_each
from probe.model import Finding
from probe.pool.session import Session
from probe.pool.survey import Survey
from tests.audit.snapshots import CATALOGUE, daemon


def down(severity, symptom="daemon-unreachable", cause="host-gone"):
    return Finding(symptom=symptom, severity=severity, summary="ap is down or off the network", cause=cause)


def test_two_schedds_on_one_host_that_is_down_are_both_reported():
    spare, own = down("WARNING"), down("CRITICAL")
    assert once_each([(("schedd", "spare@ap"), spare), (("schedd", "ap"), own)]) == [spare, own]


def test_of_two_findings_with_one_cause_for_one_daemon_the_worse_stays():
    assert once_each([(("schedd", "ap"), down(level)) for level in ("WARNING", "CRITICAL")]) == [
        down("CRITICAL")
    ]


def test_a_full_disk_is_told_once_with_what_it_did_to_the_schedd():
    audited, explained = down("WARNING", "disk-full", ""), down("CRITICAL", "disk-full", "spool-full")
    assert once_each([(("", ""), audited), (("schedd", "ap"), explained)]) == [explained]
    assert once_each([(("", ""), audited)]) == [audited]


def test_a_collector_that_was_never_listed_is_not_taken_for_another():
    listed = ["<192.0.2.1:9618?alias=cm1.example.org&sock=collector>"]
    assert addresses_known_as("condor.example.org", "condor.example.org", listed) == listed
    assert addresses_known_as("cm1", "cm1, cm", listed) == listed
    assert addresses_known_as("cm", "cm1, cm", listed) == []


@pytest.mark.parametrize(
    ("negotiator", "schedd", "timeout", "proof"),
    [
        (NoAnswer(), NoAnswer(), 30, "the negotiator was silent too"),
        (None, None, 30, "the schedd answered again"),
        (None, NoAnswer(), 30, None),
        (CondorError("Connection refused"), NoAnswer(), 30, None),
        (NoAnswer(), NoAnswer(), 180, None),  # the run had the time to outwait them
    ],
)
def test_a_schedd_that_its_negotiator_blocks_is_excused_with_the_proof(
    mocker, negotiator, schedd, timeout, proof
):
    """Real daemons cannot be made to call each other in the same instant."""
    errors = {"Negotiator": negotiator, "Schedd": schedd}
    mocker.patch("probe.collect.reaching.ping", lambda _, ad_type, __: errors[ad_type])
    mocker.patch("probe.investigation.outages._cause", return_value=None)
    session = Session(Request(config=Config(), timeout=timeout), CATALOGUE, None)
    session.survey = Survey(
        [], [daemon("Collector", "cm"), daemon("Negotiator", "cm"), daemon("Scheduler", "ap")]
    )
    session.outage("schedd", "ap", NoAnswer("no answer in 25 s"))
    (finding,) = explain_outages([*session.outages.values()], session, Deadline(time.monotonic() + 60))
    assert finding.severity == ("INFO" if proof else "CRITICAL")
    assert [(each.kind, each.proof.text) for each in session.excuses] == [("blocked", proof)] * bool(proof)
