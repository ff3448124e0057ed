"""Nodes that an upgrade lost or diminished, and settings that only differ from host to host."""

import pytest
from msgspec.structs import replace

from probe.catalogue import load_catalogue
from probe.model import Node, Silence
from probe.upgrade import compare_runs
from tests.formats.reports import NEW, OLD, OS, healthy, mixed
from tests.upgrade.test_comparison import CLEAN, FIX, OLD_FAILURE, REGRESSION, audit, outcome, summaries

WN2 = Node(
    name="wn2", version=NEW, os=OS, cores=8, memory=16000, gpus=2, capabilities=["docker", "plugin:s3"]
)


def having(*nodes, **fields):
    report = healthy()
    return replace(report, nodes=[*report.nodes, *nodes], **fields)


def test_a_node_that_is_gone_is_a_regression_whether_or_not_a_canary_reached_it():
    assert outcome(having(WN2), healthy()) == REGRESSION
    assert outcome(having(replace(WN2, skipped="draining")), healthy()) == REGRESSION
    remembered = having(findings=[audit("node-vanished", ["wn2"], "WARNING")])
    [finding] = compare_runs(having(WN2), remembered).findings
    assert (finding.symptom, finding.severity, finding.nodes) == ("node-vanished", "CRITICAL", ["wn2"])


def test_a_node_may_go_if_it_is_transient_silenced_or_was_failing():
    assert outcome(having(replace(WN2, transient=True)), healthy()) == CLEAN
    assert outcome(having(WN2), having(silences=[Silence(node="wn2", until=2e9)])) == CLEAN
    assert outcome(mixed(), having(findings=[audit("node-vanished", ["wn2"], "WARNING")])) == FIX
    assert compare_runs(having(WN2), healthy(), load_catalogue((), {"node-vanished": "INFO"})).comparison.go


def test_a_node_that_was_gone_before_the_baseline_is_an_old_failure():
    assert outcome(healthy(), having(findings=[audit("node-vanished", ["wn9"], "WARNING")])) == OLD_FAILURE


def test_a_collector_that_has_just_restarted_proves_no_loss():
    after = healthy()
    after.pool.missing = after.pool.awaited = ["wn2"]
    assert outcome(having(WN2), after) == ("UNKNOWN", False, [])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cores": 4}, "4 of 8 cores"),
        ({"memory": 8000}, "8,000 of 16,000 MiB"),
        ({"gpus": 0}, "0 of 2 GPUs"),
        ({"capabilities": ["plugin:s3", "singularity"]}, "no docker"),
    ],
)
def test_a_node_with_less_is_a_regression_that_says_what_is_missing(change, words):
    before, after = having(WN2), having(replace(WN2, **change))
    assert outcome(before, after) == REGRESSION
    assert "capability-lost: wn2" in compare_runs(before, after).summary
    assert words in compare_runs(before, after).summary


def test_more_or_a_little_less_memory_or_an_older_report_is_no_loss():
    unrecorded = Node(name="wn2", version=NEW, os=OS, cores=8)
    for then, now in ((WN2, replace(WN2, memory=15800, cores=16)), (WN2, unrecorded), (unrecorded, WN2)):
        assert outcome(having(then), having(now)) == CLEAN


def changed(before, after, upgraded=True):
    old = Node(name="wn2.example.org", version=OLD, os=OS)
    new = replace(old, version=NEW) if upgraded else old
    runs = having(old, settings=before), having(new, settings=after)
    return summaries(compare_runs(*runs).comparison.setting_changes)


def settings(number, **more):
    host = f"wn{number}.example.org"
    own = {"UID_DOMAIN": host, "ALLOW_DAEMON": f"condor@{host}/10.0.0.{number}, wn{number}, 10.0.0.0/8"}
    return {f"startd {host}": {**own, "LIMIT": "1", **more}}


def test_settings_that_merely_differ_from_host_to_host_are_no_change():
    assert changed(settings(1), settings(2)) == []
    assert changed({**settings(1), **settings(3, LIMIT="3")}, settings(2, LIMIT="2")) == []
    assert changed(settings(1), settings(2, LIMIT="2"), upgraded=False) == []


def test_a_real_change_is_still_listed():
    assert changed(settings(1), settings(2, LIMIT="2")) == ["LIMIT on startd wn2.example.org: 1 -> 2"]
    assert changed(settings(1), settings(2, UID_DOMAIN="example.org")) == [
        "UID_DOMAIN on startd wn2.example.org: $(FULL_HOSTNAME) -> example.org"
    ]
    assert len(changed(settings(2), settings(2, ALLOW_DAEMON="10.0.0.9"), upgraded=False)) == 1
