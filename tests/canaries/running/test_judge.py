"""When a canary's failure is put to the judge."""

import time

import pytest

from probe.bindings.ads.ce_ads import RoutedJob
from probe.bindings.client import CondorError, NoAnswer
from probe.bindings.records import COMPLETED, Daemon, Event
from probe.canaries.judging.disruptions import NodeLook
from probe.canaries.judging.events import Story, read_story
from probe.canaries.running.ce_routing import Routing
from probe.canaries.running.judge import Judge
from probe.config import Config
from probe.config.request import Request
from probe.deadline import Deadline
from probe.pool.session import Session
from probe.state.batch import Batch, Manifest
from tests.canaries.trials import CATALOGUE, trial


def judge_of(canary, **options):
    session = Session(Request(Config(), **options), CATALOGUE, None)
    return Judge(session, Batch(id="b", created=0, expires=0, trials=[canary]), Deadline.after(3600))


def test_a_time_that_was_set_for_a_wait_does_not_put_off_a_failure(mocker):
    judge = Judge(mocker.Mock(), mocker.Mock(), mocker.Mock())
    story = Story(failure=Event(number=4, time=0, text=""), closed=True)
    mocker.patch("probe.canaries.running.progress.Progress.story", return_value=story)
    mocker.patch("probe.canaries.running.judge.SETTLE_SECONDS", 0)
    judged = mocker.patch.object(judge, "_judge_failure")
    waited = trial(outcome="pending", sandbox="box")
    judge.look_again["box"] = time.time() + 400
    judge.follow_events(waited, mocker.Mock())
    assert (waited.state, judged.call_count) == ("failing", 1)


LATE, NO_URL, ENDED = "stream-not-live", "transfer-plugin-failed", {"marks": {"end": 1}}


@pytest.mark.parametrize("carry_over", [0, 900])
@pytest.mark.parametrize(
    ("name", "symptom", "fields", "doubted", "counts"),
    [
        ("stream-output", LATE, ENDED, False, False),
        ("stream-output", LATE, {**ENDED, "interruptions": 1}, False, True),
        ("stream-output", "data-corrupted", ENDED, False, True),
        ("url", NO_URL, {"shares_files": True, "failing_since": 1}, False, False),
        ("url", NO_URL, {"shares_files": True}, False, True),  # a stall
        ("url", NO_URL, {"failing_since": 1}, False, True),
        ("control", "starter-crashed", {}, True, False),
        ("control", "starter-crashed", {"contrast": True}, True, True),
        ("control", "starter-crashed", {}, False, True),
    ],
)
def test_a_failure_in_doubt_counts_only_on_a_second_try(name, symptom, fields, doubted, counts, carry_over):
    canary = trial(name, outcome="pending", **fields)
    judge_of(canary, carry_over=carry_over).fail(canary, CATALOGUE.finding(symptom, "seen"), doubted=doubted)
    expected = ("failed", symptom, "") if counts else ("pending", None, "interrupted")
    assert (canary.result.outcome, canary.result.symptom, canary.setback) == expected


def follow_a_completed_job(routed, canary, mocker, *, schedd_age=3600, retrieval=None):
    """Gives the canary's result. It was submitted a minute ago."""
    now = time.time()
    canary.result.submitted = now - 60
    schedd = Daemon(
        name="ap", machine="ap", daemon_start_time=int(now - schedd_age), my_current_time=int(now)
    )
    judge, queue = judge_of(canary), mocker.Mock(ad=schedd, batch_system="htcondor")
    queue.name, queue.read.side_effect = "ap", retrieval
    mocker.patch.object(judge.second_look, "at", return_value=NodeLook(schedd=schedd, time=now))
    follow = Routing(judge).follow if routed else judge.follow_ad
    follow(canary, queue, RoutedJob(job_status=COMPLETED, exit_code=0))
    return canary.result


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize(
    ("schedd_age", "expected"), [(5, ("pending", None)), (3600, ("failed", "output-transfer-failed"))]
)
def test_only_the_schedds_restart_excuses_a_failed_retrieval(routed, schedd_age, expected, mocker, tmp_path):
    canary = trial(outcome="pending", spooled=True, sandbox=str(tmp_path), manifest=Manifest(nonce="n"))
    result = follow_a_completed_job(
        routed, canary, mocker, schedd_age=schedd_age, retrieval=CondorError("no")
    )
    assert (result.outcome, result.symptom) == expected


@pytest.mark.parametrize("routed", [False, True])
def test_a_spooled_pass_says_what_it_leaves_unproved(routed, mocker, tmp_path):
    (tmp_path / "canary.out").write_text("n gpu-tool none\n")
    mocker.patch("probe.canaries.judging.verify.verify", return_value=None)
    canary = trial(
        "gpu", outcome="pending", spooled=True, sandbox=str(tmp_path), manifest=Manifest(nonce="n")
    )
    result = follow_a_completed_job(routed, canary, mocker)
    assert result.outcome == "passed" and "only the assignment was proved" in result.reason


def after_a_lost_starter(mocker, disconnections, *schedds_answers):
    """A canary after each look at its failure, ten seconds apart. An answer is the schedd's age, or None."""
    clock = mocker.patch("time.time", return_value=10_000)
    events = [Event(number=1, time=9990, text="", slot="slot1@wn1")]
    events += [Event(number=number, time=9995, text=text) for number, text in disconnections]
    events.append(Event(number=24, time=9999, text="Job not found at execution machine"))
    mocker.patch("probe.canaries.running.progress.Progress.story", return_value=read_story(events))
    mocker.patch("probe.canaries.running.gatherer.Gatherer.gather")
    mocker.patch("probe.canaries.judging.rulings.failure_in", return_value=CATALOGUE.finding(LOST, "lost"))
    mocker.patch("probe.canaries.running.second_look.time_to_ask")
    mocker.patch("probe.bindings.daemons.Collector.ads", return_value=[])
    canary = trial(outcome="pending", state="failing", failing_since=9999, marks={"run": 9990})
    canary.result.submitted = 9980
    judge, queue, seen = judge_of(canary), mocker.Mock(ad=Daemon(machine="ap")), []
    for age in schedds_answers:
        now = clock.return_value
        ads = age and [Daemon(machine="ap", daemon_start_time=now - age, my_current_time=now)]
        mocker.patch("probe.bindings.daemons.Collector.daemons", side_effect=[ads or NoAnswer()])
        judge.follow_events(canary, queue)
        seen.append("excused" if judge.session.excuses else canary.result.outcome)
        clock.return_value += 10
    return seen


LOST = "shadow-connection-lost"
RESTARTED = 22, "Local schedd and job shadow died, schedd now running again"
CUT_OFF = 22, "Socket between submit and execute hosts closed unexpectedly"


@pytest.mark.parametrize(
    ("disconnections", "answers", "expected"),
    [
        ([CUT_OFF], [3600], ["failed"]),
        ([CUT_OFF], [None, 15], ["pending", "excused"]),
        ([CUT_OFF], [None, 3600], ["pending", "failed"]),
        ([CUT_OFF], [None] * 4, ["pending", "pending", "pending", "failed"]),
        ([RESTARTED], [None], ["excused"]),
        ([RESTARTED, (23, "Job reconnected"), CUT_OFF], [3600], ["failed"]),
    ],
)
def test_a_schedd_that_is_too_busy_to_say_that_it_restarted_gets_no_node_blamed(
    mocker, disconnections, answers, expected
):
    assert after_a_lost_starter(mocker, disconnections, *answers) == expected
