"""When a canary's failure is put to the judge."""

import time

from probe.bindings.records import Event
from probe.canaries.judging.events import Story
from probe.canaries.running.judge import Judge
from tests.canaries.trials import trial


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
