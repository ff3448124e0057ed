import pytest

from probe.bindings.records import Daemon
from probe.investigation.outages import restarted_peer

NOW = 10_000


@pytest.mark.parametrize(
    ("schedd_started", "negotiator_started", "peer"),
    [(100, NOW - 30, "negotiator"), (100, NOW - 900, ""), (NOW - 32, NOW - 30, "")],
)
def test_only_a_peer_that_has_just_restarted_under_the_schedd_explains_its_silence(
    schedd_started, negotiator_started, peer
):
    daemons = [
        Daemon(name="ap", my_type="Scheduler", daemon_start_time=schedd_started),
        Daemon(name="cm", my_type="Negotiator", daemon_start_time=negotiator_started),
    ]
    assert restarted_peer("ap", daemons, NOW) == peer
