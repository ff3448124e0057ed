"""Watch a startd that has fallen silent, to see whether the collector still hears from it."""

import time
from collections.abc import Iterator
from typing import Optional

from probe.bindings.daemons import Collector
from probe.collect.reaching import Silence, is_losing_data, knock, last_heard, startd_is_silent
from probe.deadline import Deadline
from probe.pool.session import Session
from probe.pool.survey import Machine

WATCH_SECONDS = 12.0  # a daemon that is absent for less may only be restarting


def watch_startd(session: Session, machine: Machine, deadline: Deadline) -> Iterator[Optional[Silence]]:
    """What is known after each look: None while all is well."""
    address, began, first = machine.ad.my_address, time.monotonic(), None
    silent = True
    while True:
        error = startd_is_silent(Collector(session.bindings, address), deadline) if silent else None
        silent = error is not None
        heard = last_heard(session.collector, machine.name, "Startd", deadline) if silent else None
        first = first or heard
        # The knock comes last, so that it shows the path to be closed after the collector's news.
        port, seconds = knock(address, deadline) if silent else "open", time.monotonic() - began
        # A path that loses large packets may let a short question through.
        losing = port == "open" and is_losing_data(address)
        deadline.check()
        age = None if heard is None else max(0.0, session.survey.now - heard)
        heard_since = bool(heard and first and heard > first)
        silence = Silence(address, port, age, heard_since, seconds, losing, str(error or ""))
        yield silence if silent or losing else None
        if losing or seconds >= WATCH_SECONDS:
            return
        deadline.sleep(1 if silent else 2)
