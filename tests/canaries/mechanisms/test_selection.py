"""Which canaries a run sends, and what a site that lacks a feature is spared."""

import pytest

from probe.bindings.daemons import Queue
from probe.bindings.records import Daemon, Slot
from probe.canaries.mechanisms import MECHANISMS, mechanism_of
from probe.canaries.planning import library
from probe.catalogue import load_catalogue
from probe.config import CanarySettings, Config
from probe.config.canary import Canary, built_in_canaries
from probe.config.request import Request
from probe.errors import ProbeError
from probe.pool.session import Session
from probe.pool.survey import Survey
from tests.harness import run_probe

FEATURES = {"container", "gpu", "checkpoint", "dag", "credential"}
LOCAL, REMOTE = Queue(None, Daemon(), local=True, configured=True), Queue(None, Daemon())
ELEMENT = Queue(None, Daemon(), element=True)
IMAGE = {"container_image": "/images/a.sif"}


def choose(slot=(), local=(), settings=(), queue=LOCAL, queue_has=lambda _: False, submit=(), **options):
    """The feature canaries that are sent, and the notes. A `slot` of None is a pool that lists none."""
    request = Request(Config(canaries=CanarySettings(**dict(settings)), submit=dict(submit)), **options)
    slots = [] if slot is None else [Slot(name="slot1@wn1", machine="wn1", **dict(slot))]
    session = Session(
        request, load_catalogue(), None, local=dict(local), survey=Survey(slots, []), queues=[queue]
    )
    chosen, notes = library.choose(library.candidates(request), session, queue_has)
    return {canary.name for canary in chosen} & FEATURES, notes


@pytest.mark.parametrize("profile", ["quick", "standard", "full"])
@pytest.mark.parametrize("queue", [LOCAL, REMOTE, ELEMENT])
def test_a_site_with_none_of_the_features_gets_none(profile, queue):
    chosen, notes = choose(profile=profile, queue=queue)
    assert chosen == set()
    assert profile == "quick" or all(name in " ".join(notes) for name in FEATURES)


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        ({"slot": {"has_singularity": True}}, set()),
        ({"settings": IMAGE}, set()),
        ({"settings": IMAGE, "slot": {"has_singularity": True}}, {"container"}),
        ({"settings": IMAGE, "slot": {"singularity_offline_reason": "tests failed"}}, {"container"}),
        ({"settings": IMAGE, "slot": {"docker_offline_reason": "it hung"}}, set()),
        (
            {"settings": {"container_image": "docker://a"}, "slot": {"docker_offline_reason": "x"}},
            {"container"},
        ),
        ({"settings": IMAGE, "slot": None}, {"container"}),
        ({"slot": {"total_gpus": 1}}, {"gpu"}),
        ({"slot": {"total_gpus": 1}, "profile": "quick"}, set()),
        ({"slot": None, "profile": "full"}, set()),
        ({"slot": None, "settings": {"features": ["gpu"]}}, {"gpu"}),
        ({"queue_has": lambda _: True}, {"checkpoint"}),
        ({"settings": {"features": ["checkpointing", "dag"]}}, {"checkpoint", "dag"}),
        ({"command": "validate", "profile": "full"}, {"checkpoint", "dag"}),
        ({"command": "validate", "profile": "full", "queue": REMOTE}, {"checkpoint"}),
        ({"command": "validate", "profile": "full", "queue": ELEMENT}, set()),
        ({"local": {"SEC_CREDENTIAL_PRODUCER": "/bin/producer"}}, {"credential"}),
        ({"local": {"SEC_CREDENTIAL_PRODUCER": "/bin/producer"}, "queue": ELEMENT}, set()),
        ({"local": {"LOCAL_CREDMON_PROVIDER_NAME": "a"}}, {"credential"}),
        (
            {"local": {"LOCAL_CREDMON_PROVIDER_NAME": "a", "SUBMIT_ADD_LOCAL_CREDMON_PROVIDERS": "False"}},
            set(),
        ),
        ({"submit": {"use_oauth_services": "box"}}, {"credential"}),
        ({"canaries": sorted(FEATURES), "queue": REMOTE}, FEATURES),
    ],
)
def test_what_brings_each_one_in(site, expected):
    assert choose(**site)[0] == expected


def test_the_queue_is_asked_once_about_each_feature_and_not_about_the_new_ones():
    asked = []
    choose(queue_has=asked.append)
    assert len(asked) == len(set(asked)) == 6


def test_every_built_in_canary_has_its_mechanism():
    assert {canary.mechanism for canary in built_in_canaries()} == {None, *MECHANISMS}


def test_an_unknown_mechanism_is_an_error_and_never_a_pass(tmp_path):
    with pytest.raises(ProbeError, match="no mechanism 'contianer'"):
        mechanism_of(Canary(name="mine", mechanism="contianer"))
    config = tmp_path / "probe.toml"
    config.write_text('[[canary]]\nname = "mine"\nmechanism = "contianer"\n')
    run = run_probe(
        "check", f"--config={config}", f"--state-dir={tmp_path}", "--run-as=nobody", "--canary=mine"
    )
    assert run.returncode == 3
    assert "there is no mechanism 'contianer'" in run.stdout
    assert "container" in run.stdout
