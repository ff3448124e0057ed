"""The loop that looks again for as long as the judge asks it to."""

import pytest

from probe.bindings.client import CondorError
from probe.judge import Place, Timers
from probe.pool.wait_for_restart import ask_through_restart, look_until_judged

SCHEDD, NEGOTIATOR = Place(daemon="schedd"), Place(daemon="negotiator")


class Patience:
    """A deadline whose sleep takes no time."""

    def __init__(self, seconds):
        self.seconds, self.now = seconds, 0

    @property
    def remaining(self):
        return self.seconds - self.now

    def sleep(self, seconds):
        self.now += min(seconds, self.remaining)


@pytest.fixture
def patience(mocker):
    patience = Patience(100)
    mocker.patch("probe.pool.wait_for_restart.time").monotonic = lambda: patience.now
    return patience


@pytest.mark.parametrize(("backoff", "seconds", "waited"), [(9, 100, 30), (40, 100, 61), (9, 12, 12)])
def test_it_waits_for_one_restart_and_asks_little(patience, backoff, seconds, waited):
    patience.seconds, looks = seconds, []
    look_until_judged(lambda: looks.append(1) or [SCHEDD], Timers(master_backoff_constant=backoff), patience)
    assert patience.now == pytest.approx(waited, abs=1) and len(looks) <= 12


def test_each_absence_has_its_own_time(patience):
    look_until_judged(lambda: [SCHEDD] if patience.now < 20 else [NEGOTIATOR], Timers(), patience)
    assert 50 <= patience.now < 65


def test_a_read_is_repeated_through_a_restart_and_not_after_a_refusal(patience):
    def ask(error):
        if patience.now < 12:
            raise CondorError(error)
        return "answer"

    with pytest.raises(CondorError):
        ask_through_restart(lambda: ask("Permission denied"), "schedd", Timers(), patience)
    assert patience.now == 0
    assert ask_through_restart(lambda: ask("Connection refused"), "schedd", Timers(), patience) == "answer"
