"""The latest word from a startd counts, whichever part of the run asked it."""

import pytest

from probe.bindings.ads.canaries import SlotNow
from probe.canaries.running.second_look import SecondLook
from probe.canaries.running.silences import Silences
from probe.collect.reaching import Silence
from probe.deadline import Deadline
from tests.canaries.trials import failed

ADDRESS = "<192.0.2.7:9618>"
HUNG, LOSSY = Silence(ADDRESS, "open", 40), Silence(ADDRESS, "open", 40, losing=True)


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([HUNG], "daemon-silent"),
        ([HUNG, "answers"], None),
        ([HUNG, "says nothing"], "daemon-silent"),
        (["answers", HUNG], "daemon-silent"),
        ([HUNG, "answers", HUNG], "daemon-silent"),
        ([LOSSY, "answers"], "lossy"),
    ],
)
def test_a_startd_that_has_answered_since_is_not_called_hung(mocker, steps, kind):
    session, queue = mocker.MagicMock(local={"FULL_HOSTNAME": "ap"}), mocker.Mock(local=True)
    session.survey.machines = {"wn1": mocker.Mock()}
    daemon = mocker.patch("probe.canaries.running.second_look.Collector").return_value
    watch = mocker.patch("probe.canaries.running.silences.watch_startd")
    background = mocker.Mock(start=lambda work: work(session) or mocker.Mock())
    judge = mocker.Mock(second_look=SecondLook(session, Deadline(60)))
    silences = Silences(session, judge, background)
    trial = failed(
        node="wn1", cause="shadow-connection-lost", stage="disconnected", marks={"disconnected": 0}
    )
    trial.cause.nodes = ["wn1"]
    for step in steps:
        if isinstance(step, Silence):
            watch.return_value = [step]
            silences.follow(trial, queue)
        else:
            daemon.ads.return_value = [SlotNow()] if step == "answers" else None
            judge.second_look.at("wn1", trial, queue)
    cause = silences.cause(trial, queue, trial.cause)
    assert (cause and cause.kind) == kind
