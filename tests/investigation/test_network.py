"""A daemon that is down, against a path that is blocked."""

import pytest

from probe.collect.reaching import Unreachable
from probe.investigation.network import is_credible, why_silent

DIRECT = "<192.0.2.7:9618?alias=wn2&sock=startd_1>"
UNREGISTERED = "CCB server rejecting request because no daemon is currently registered with that id"
BROKERED = "<192.0.2.7:9618?CCBID=192.0.2.1:9618#4&PrivNet=wn2>"


@pytest.mark.parametrize(
    ("silence", "symptom", "words"),
    [
        (Unreachable(DIRECT, "silent", 2, True), "network-blocked", "blocks ap from reaching wn2"),
        (Unreachable(DIRECT, "refused", 2, True), "network-blocked", "192.0.2.7 port 9618 are refused"),
        (Unreachable(DIRECT, "refused", 40), "daemon-unreachable", "the startd on wn2 is down"),
        (Unreachable(DIRECT, "open", 40), "daemon-unreachable", "hangs or has died"),
        (Unreachable(DIRECT, "unroutable", 500, losing=True), "daemon-unreachable", "wn2 is down"),
        (Unreachable(DIRECT, "open", 2, losing=True), "network-blocked", "loses data from ap to wn2"),
        (Unreachable(DIRECT, "silent", 40), "daemon-unreachable", "off the network, or a firewall blocks"),
        (Unreachable(DIRECT, "unroutable", 500), "daemon-unreachable", "wn2 is down or off the network: "),
        (
            Unreachable("cm.example.org", "unresolved"),
            "daemon-unreachable",
            "ap cannot look up cm.example.org",
        ),
        (Unreachable(BROKERED, "", 2, True), "network-blocked", "(CCB) from wn2 to ap is blocked"),
        (Unreachable(BROKERED, "", 40), "network-blocked", "(CCB) from wn2 to ap seems blocked"),
        (Unreachable(BROKERED, "", 2, True, reply=UNREGISTERED), "daemon-unreachable", "not registered with"),
        (Unreachable(BROKERED, "", 500), "daemon-unreachable", "wn2 is down or off the network: "),
    ],
)
def test_a_silence(silence, symptom, words):
    cause = why_silent(silence, "startd", "wn2", "ap", 300)
    assert cause.symptom == symptom and words in cause.summary


@pytest.mark.parametrize("silence", [Unreachable(DIRECT), Unreachable(BROKERED)])
def test_nothing_is_said_of_a_path_that_was_not_tried(silence):
    assert why_silent(silence, "startd", "wn2", "ap", 300) is None


@pytest.mark.parametrize(
    ("silence", "path", "credible"),
    [
        (Unreachable(DIRECT, "silent", 40), {}, True),
        (Unreachable(DIRECT, "silent", 40), {"on_access_point": False}, False),
        (Unreachable(DIRECT, "silent", 500), {"on_access_point": False}, True),
        (Unreachable(BROKERED, "", 40), {}, False),
        (Unreachable(BROKERED, "", 40), {"broker_works": True}, True),
        (Unreachable(BROKERED, "", 40), {"schedd_failed": True}, True),
        (Unreachable(BROKERED, "", 40, reply=UNREGISTERED), {}, True),
    ],
)
def test_silence_counts_only_on_a_path_that_is_known_to_work(silence, path, credible):
    path = {"on_access_point": True, "broker_works": False, "schedd_failed": False, **path}
    assert is_credible(silence, 300, **path) == credible


def test_a_ccb_worker_that_falls_silent_in_mid_job_had_a_way_back():
    cause = why_silent(Unreachable(BROKERED, "", 40), "startd", "wn2", "ap", 300, was_reached=True)
    assert cause.symptom == "daemon-unreachable"
