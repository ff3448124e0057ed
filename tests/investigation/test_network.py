"""A daemon that is down, against a path that is blocked."""

import pytest

from probe.collect.reaching import Silence
from probe.investigation.network import why_not_negotiated, why_silent

DIRECT = "<192.0.2.7:9618?alias=wn2&sock=startd_1>"
UNREGISTERED = "CCB server rejecting request because no daemon is currently registered with that id"
BROKERED = "<192.0.2.7:9618?CCBID=192.0.2.1:9618#4&PrivNet=wn2>"


@pytest.mark.parametrize(
    ("silence", "symptom", "words"),
    [
        (Silence(DIRECT, "silent", 2, True), "network-blocked", "blocks ap from reaching wn2"),
        (Silence(DIRECT, "refused", 2, True), "network-blocked", "192.0.2.7 port 9618 are refused"),
        (Silence(DIRECT, "refused", 40), "daemon-unreachable", "the startd on wn2 is down"),
        (Silence(DIRECT, "open", 40), "daemon-unreachable", "hangs or has died"),
        (Silence(DIRECT, "unroutable", 500, losing=True), "daemon-unreachable", "wn2 is down"),
        (Silence(DIRECT, "open", 2, losing=True), "network-blocked", "loses data from ap to wn2"),
        (Silence(DIRECT, "silent", 40), "daemon-unreachable", "off the network, or a firewall blocks"),
        (Silence(DIRECT, "unroutable", 500), "daemon-unreachable", "wn2 is down or off the network: "),
        (Silence("cm.example.org", "unresolved"), "daemon-unreachable", "ap cannot look up cm.example.org"),
        (Silence(BROKERED, "", 2, True), "network-blocked", "(CCB) from wn2 to ap is blocked"),
        (Silence(BROKERED, "", 40), "network-blocked", "(CCB) from wn2 to ap seems blocked"),
        (Silence(BROKERED, "", 2, True, reply=UNREGISTERED), "daemon-unreachable", "not registered with"),
        (Silence(BROKERED, "", 500), "daemon-unreachable", "wn2 is down or off the network: "),
    ],
)
def test_a_silence(silence, symptom, words):
    cause = why_silent(silence, "startd", "wn2", "ap", 300)
    assert cause.symptom == symptom and words in cause.summary


@pytest.mark.parametrize("silence", [Silence(DIRECT), Silence(BROKERED)])
def test_nothing_is_said_of_a_path_that_was_not_tried(silence):
    assert why_silent(silence, "startd", "wn2", "ap", 300) is None


def test_a_negotiator_that_fails_with_a_schedd_that_is_up():
    assert (
        "on cm from reaching the schedd on ap"
        in why_not_negotiated("cm", "ap", served=False, refusal="").summary
    )
    assert why_not_negotiated("cm", "ap", served=False, refusal="DENIED").symptom == "authentication-failed"
    assert why_not_negotiated("cm", "ap", served=True, refusal="") is None
    assert why_not_negotiated("ap", "ap", served=False, refusal="") is None


def test_a_ccb_worker_that_falls_silent_in_mid_job_had_a_way_back():
    cause = why_silent(Silence(BROKERED, "", 40), "startd", "wn2", "ap", 300, was_reached=True)
    assert cause.symptom == "daemon-unreachable"
