"""Wait for a daemon that the survey missed, in case it was only being restarted."""

from collections.abc import Iterator

from probe.audit.snapshot import ANY_HOST
from probe.bindings.expressions import one_of
from probe.deadline import Deadline
from probe.pool.session import Session

RETURN_SECONDS = 15.0  # by default, a master waits ten seconds before it restarts a daemon


def daemons_that_return(
    absent: set[tuple[str, str]], session: Session, deadline: Deadline
) -> frozenset[tuple[str, str]]:
    """Which of these roles and hosts are listed again in time."""
    awaited = set(absent)
    for _ in _each_second_of_a_restart(deadline) if absent else ():
        for role in {role for role, _ in awaited}:
            hosts = {host for each, host in awaited if each == role}
            where = "true" if ANY_HOST in hosts else one_of("Machine", hosts)
            for ad in session.collector.daemons(role.title(), deadline, where):
                awaited -= {(role, ad.machine), (role, ANY_HOST)}
        if not awaited:
            break
    return frozenset(absent - awaited)


def _each_second_of_a_restart(deadline: Deadline) -> Iterator[None]:
    patience = deadline.within(min(RETURN_SECONDS, deadline.remaining / 2))
    while not patience.expired:
        patience.sleep(1)
        yield
