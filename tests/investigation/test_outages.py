"""Findings about daemons that failed the probe itself."""

from probe.investigation.outages import addresses_known_as, once_each
from probe.model import Finding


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
