"""Errors of the bindings themselves are told apart from those of a daemon."""

import pytest

from probe.bindings.client import Bindings, CondorError
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.system.account import Account


def test_a_fault_in_the_bindings_is_not_blamed_on_the_pool(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    with Bindings(Account.named("")) as bindings:
        with pytest.raises(ProbeError, match="TypeError in HTCondor's bindings, during events"):
            bindings.local("events", list, Deadline.after(20), path=7)
        assert bindings.local("parses", bool, Deadline.after(20), expression="1 + 1")


@pytest.mark.parametrize(
    ("message", "denied"),
    [
        ("AUTHENTICATE:1003:Failed to authenticate with any method", True),
        ("errmsg=AUTHENTICATE:1003:x", True),
        ('SECMAN:2010:Received "DENIED" from server for user x', True),
        ("Authentication failed.", True),
        ("Failed to start command. (SECMAN: no auth method!, failing.)", True),
        ("SECMAN:2005:Protocol Error: No auth methods.", True),
        ("SECMAN:2002:Remote server requires encryption but provided no crypto method to use", True),
        ("SECMAN:2007:Failed to send auth_info.", False),
        ("SECMAN:2003:TCP connection to collector cm failed.", False),
        ("Failed to connect to authentication.example.org: Connection refused", False),
        ("Failed to connect to <192.0.2.1:9618?alias=cm-authenticate&sock=x>: Connection refused", False),
        ("Failed to connect to authenticator:9618: Connection refused", False),
    ],
)
def test_a_denial_is_told_from_a_host_with_such_a_name(message, denied):
    assert CondorError(message).denied == denied
