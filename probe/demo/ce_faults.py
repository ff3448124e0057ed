"""Ways to break the compute element. The pool's own faults can be put behind it too."""

import signal
from typing import Callable, NamedTuple

from probe.demo.ce_host import Element
from probe.demo.faults import FAULTS


class ElementFault(NamedTuple):
    description: str
    before_start: Callable[[Element], None] = lambda _: None
    after_start: Callable[[Element], None] = lambda _: None


def start_element_with_fault(element: Element, name: str) -> None:
    ELEMENT_FAULTS[name].before_start(element)
    element.pool.start()
    ELEMENT_FAULTS[name].after_start(element)


def _router_down(element: Element) -> None:
    element.host.signal("master", signal.SIGSTOP)  # or it would start another
    element.host.signal("job_router", signal.SIGKILL)


def _no_route(element: Element) -> None:
    element.set_route('Owner == "another-experiment"')


def _routed_job_held(element: Element) -> None:
    element.set_route("true", 'SET TransferInput "absent.dat"')


def _routed_job_restarts(element: Element) -> None:
    breaks = FAULTS["starter-dies"].before_start
    assert breaks
    for worker in element.pool.workers:
        breaks(element.pool, worker)


ELEMENT_FAULTS = {
    "token-expired": ElementFault("the token expired an hour ago", lambda e: e.issue(lifetime=-3600)),
    "token-audience": ElementFault(
        "the token is for another element", lambda e: e.issue(audience="other.pool.test:9619")
    ),
    "token-scope": ElementFault("the token allows only reading", lambda e: e.issue(scope="compute.read")),
    "router-down": ElementFault("the job router has been killed", after_start=_router_down),
    "no-route": ElementFault("no route matches the canaries", _no_route),
    "batch-schedd-down": ElementFault(
        "the batch system's schedd is down", after_start=lambda e: e.pool.access_point.kill()
    ),
    "routed-job-held": ElementFault("the route adds an input file that is not there", _routed_job_held),
    "routed-job-restarts": ElementFault("every worker's starter exits as it starts", _routed_job_restarts),
}
