"""Where a feature's canary goes in a mixed pool."""

from pathlib import Path

import pytest

from probe.bindings.daemons import Collector, Queue
from probe.bindings.records import Daemon, Slot
from probe.canaries.mechanisms import MECHANISMS
from probe.canaries.planning.placement import Placer
from probe.canaries.planning.targets import Target
from probe.catalogue import load_catalogue
from probe.config import CanarySettings, Config
from probe.config.canary import built_in_canaries
from probe.config.request import Request
from probe.deadline import Deadline
from probe.pool.session import Session
from probe.pool.survey import Survey

CANARIES = {canary.name: canary for canary in built_in_canaries()}
SLOTS = [
    Slot(machine="plain"),
    Slot(machine="busy-gpu", total_gpus=1),
    Slot(machine="broken", singularity_offline_reason="both tests failed"),
]


@pytest.fixture
def trials(mocker):
    """In a pool where no slot satisfies any `where`."""
    mocker.patch.object(Collector, "ads", return_value=[])
    request = Request(Config(canaries=CanarySettings(container_image="/image")))
    session = Session(request, load_catalogue(), None, survey=Survey(SLOTS, []))
    target = Target("pool", "", list(session.survey.machines.values()))
    placer = Placer(session, Path(), Deadline.after(3600))
    return lambda name, **options: placer.trials(
        CANARIES[name], Queue(None, Daemon(), True), target, **options
    )


def test_a_busy_gpu_is_waited_for_only_to_follow_up_a_failure(trials):
    (first,), (retest,) = trials("gpu"), trials("gpu", patient=True)
    assert (first.result.outcome, first.result.reason) == ("skipped", "no GPU is free")
    assert (retest.waiting, retest.constraint) == (True, '(member(TARGET.Machine, {"busy-gpu"}))')


def test_a_pool_whose_only_runtime_is_broken_fails_and_is_not_skipped(trials):
    (result,) = (trial.result for trial in trials("container"))
    assert (result.outcome, result.symptom, result.node) == ("failed", "container-failed", "broken")


@pytest.mark.parametrize(("submit", "kept"), [({}, True), ({"Requirements": "TARGET.arch isnt 1"}, False)])
def test_an_image_keeps_to_this_architecture_unless_the_site_names_one(submit, kept):
    config = Config(canaries=CanarySettings(container_image="/image"), submit=submit)
    assert ("Arch" in MECHANISMS["container"].where(config)) == kept


def test_a_canary_that_applies_everywhere_costs_no_query(trials):
    assert trials("control")[0].waiting
    Collector.ads.assert_not_called()
