import pytest

from probe.bindings.records import Event, Job
from probe.canaries.judging import rulings
from probe.canaries.judging.events import Story, ad_tells_of_failure, phases, read_story
from probe.catalogue.codes import JobEvent, codes_of
from tests.canaries.trials import CATALOGUE, trial


def story_of(*events):
    return read_story(
        [
            Event(**{"time": n, "text": "", "number": number, **fields})
            for n, (number, fields) in enumerate(events)
        ]
    )


def started_on(node):
    return JobEvent.EXECUTING, {"slot": f"slot1_1@{node}"}


@pytest.mark.parametrize("code", sorted(codes_of("harmless") | codes_of("neutral")))
def test_a_code_that_the_catalogue_calls_harmless_fails_no_canary(code):
    story = story_of(started_on("wn1"), (JobEvent.EVICTED, {"code": code, "text": "Job was evicted."}))
    assert (story.failure, story.preemptions) == (None, 1)
    assert not ad_tells_of_failure(Job(job_status=1, num_shadow_starts=1, vacate_reason_code=code), 1)


def test_a_neutral_code_fails_when_its_text_names_a_failure():
    text = "condor_starter: error while loading shared libraries: libssl.so.3: cannot open shared object file"
    assert story_of((JobEvent.EVICTED, {"code": 1005, "text": text})).failure


def test_one_refused_activation_proves_nothing_and_two_do():
    refusal = (JobEvent.EVICTED, {"code": 1006})
    assert not story_of(refusal).failure and story_of(refusal, refusal).failure


def test_a_failure_belongs_to_the_node_of_its_own_attempt():
    preempted, failure = (JobEvent.EVICTED, {"code": 1011}), (JobEvent.SHADOW_EXCEPTION, {})
    assert story_of(started_on("wn1"), failure, started_on("wn2")).node == "wn1"
    assert story_of(started_on("wn1"), preempted, started_on("wn2"), failure).node == "wn2"
    assert story_of(started_on("wn1"), preempted, failure).node == ""


def test_a_pause_ends_when_the_job_resumes():
    suspended = [started_on("wn1"), (JobEvent.SUSPENDED, {})]
    assert list(story_of(*suspended).stages) == ["run", "suspended"]
    assert list(story_of(*suspended, (JobEvent.UNSUSPENDED, {})).stages) == ["run"]


def test_only_completed_phases_are_timed():
    assert phases(10, {"input": 12, "run": 15}) == {"match": 2, "transfer_in": 3}


@pytest.mark.parametrize(
    ("reason", "on_hold", "outcome", "setback"),
    [
        (
            "The system macro SYSTEM_PERIODIC_REMOVE expression 'JobStatus == 5' evaluated to TRUE",
            True,
            "pending",
            "removed-on-hold",
        ),
        ("We keep no held jobs here", True, "pending", "removed-on-hold"),
        ("The system macro SYSTEM_PERIODIC_REMOVE expression 'true' evaluated to TRUE", False, "failed", ""),
        ("via condor_rm (by user root)", True, "pending", ""),
        ("The job attribute PeriodicRemove expression 'time() > 1' evaluated to TRUE", True, "pending", ""),
    ],
)
def test_a_removal(reason, on_hold, outcome, setback):
    ruling = rulings.removal(
        trial(outcome="pending", started=False), reason, Story(), CATALOGUE, sent_on_hold=on_hold
    )
    assert (ruling.outcome, ruling.setback) == (outcome, setback)
