"""For how long a run goes on watching canaries that it could leave to the next."""

import time

import pytest

from probe.bindings.daemons import Queue
from probe.bindings.records import Daemon
from probe.canaries.running.runner import Runner
from probe.config import Config
from probe.config.request import Request
from probe.deadline import Deadline
from probe.pool.session import Session
from probe.state.batch import Batch
from tests.canaries.trials import CATALOGUE, trial


@pytest.mark.parametrize(("silent_for", "stays"), [(None, False), (60, False), (300, True)])
def test_a_run_stays_for_a_silent_node_whose_time_to_reboot_ends_before_its_own(mocker, silent_for, stays):
    now = mocker.patch("time.time", return_value=time.time()).return_value
    suspected = {"matched wn1": now - 400, **({"silent wn1": now - silent_for} if silent_for else {})}
    canary = trial(outcome="pending", started=False, wait_for_slot=False, suspected=suspected)
    canary.result.submitted = now - 400
    session = Session(Request(Config()), CATALOGUE, None, queues=[Queue(None, Daemon(name="ap"))])
    batch = Batch(id="b", created=0, expires=0, trials=[canary])
    runner = Runner(session, batch, mocker.Mock(), Deadline.after(170))
    runner._last_inquiry = now
    assert runner._is_worth_watching() == stays
