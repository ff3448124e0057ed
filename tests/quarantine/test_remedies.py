"""The commands that a finding about a node is given."""

from types import SimpleNamespace

import pytest

from probe.bindings.client import Bindings
from probe.bindings.records import Daemon
from probe.catalogue import load_catalogue
from probe.config.request import Request
from probe.config.schema import Config, QuarantineSettings
from probe.pool.session import Session
from probe.quarantine.remedies import COMMAND, completed
from tests.site.host import EXECUTE

CLOSING = f"{COMMAND} wn1 'wn2; reboot' --for 4h --reason black-hole-node"


def commands(token_dir="/tokens", closed=(), **fields):
    request = Request(Config(quarantine=QuarantineSettings(token_dir=token_dir)))
    session = Session(request, load_catalogue(), Bindings(request.account))
    fields = {"nodes": ["wn1", "wn2; reboot"], "scope": "node", "severity": "CRITICAL", **fields}
    return completed(session.catalogue.finding("black-hole-node", "", **fields), closed, session).commands


def test_the_command_comes_first_and_once_where_it_is_set_up():
    first, *rest = commands()
    assert (first, [each for each in rest if each.startswith(COMMAND)]) == (CLOSING, [])


def test_it_comes_after_those_that_work_where_it_is_not():
    assert commands(token_dir="")[-1].startswith(CLOSING)


def test_a_closed_node_is_left_out():
    assert commands(closed=["wn2; reboot"])[0].startswith(f"{COMMAND} wn1 --for")


@pytest.mark.parametrize("fields", [{"fault": "user"}, {"severity": "INFO"}, {"scope": "pool"}], ids=str)
def test_another_fault_does_not_get_it(fields):
    assert CLOSING not in commands(**fields)


def test_the_command_that_lists_the_lost_jobs_is_marked_for_each_schedd():
    session = Session(Request(), load_catalogue(), Bindings(Request().account))
    session.queues = [SimpleNamespace(name=name, element=False, ad=Daemon()) for name in ("ap1", "ap2")]
    fields = {"nodes": ["wn1"], "scope": "node", "severity": "CRITICAL"}
    finding = completed(session.catalogue.finding("black-hole-node", "", **fields), (), session)
    assert [each.split()[:3] for each in finding.listings] == [
        ["condor_history", "-name", name] for name in ("ap1", "ap2")
    ]
    assert set(finding.listings) < set(finding.commands)


@pytest.mark.live
def test_that_command_lists_the_jobs_that_failed_to_start_and_went_elsewhere(make_site):
    site = make_site(2).start()
    good, bad = site.workers
    bad.run("mount", "--bind", "-o", "ro", EXECUTE, EXECUTE)
    first_there = f'Machine == ((NumShadowStarts ?: 0) == 0 ? "{bad.name}" : "{good.name}")'
    site.submit(2, "alice", arguments="0", requirements=first_there)
    site.wait_until(lambda: not site.queue(), "both jobs to finish on the good node")
    result = site.probe.check("--canary=control", "--each=node")
    (listing,) = next(each["listings"] for each in result.findings if each["canaries"])
    listed = [line.split()[1:3] for line in site.access_point.shell(listing).splitlines()]
    assert sorted(listed) == [["0", "alice"], ["1", "alice"]], result
