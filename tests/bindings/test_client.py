"""Errors of the bindings themselves are told apart from those of a daemon."""

import pytest

from probe.bindings.client import Bindings
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.system.account import Account


def test_a_fault_in_the_bindings_is_not_blamed_on_the_pool(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    with Bindings(Account.named("")) as bindings:
        with pytest.raises(ProbeError, match="TypeError in HTCondor's bindings, during events"):
            bindings.local("events", list, Deadline.after(20), path=7)
        assert bindings.local("parses", bool, Deadline.after(20), expression="1 + 1")
