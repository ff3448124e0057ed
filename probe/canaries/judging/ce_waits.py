"""Why a canary waits in a compute element."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from probe.bindings.ads.ce_ads import RoutedJob
from probe.bindings.records import IDLE
from probe.canaries.judging.ce_jobs import is_routed
from probe.catalogue import Catalogue
from probe.judge import Failure, Place
from probe.judge.timers import Wait
from probe.model import Evidence, Finding
from probe.pool.ce_router import RouterLook
from probe.state.batch import Trial
from probe.wording import count, some, span

ROUTER = "job router"
_START_ROUTER = "Read MasterLog and JobRouterLog on the compute element, and start the router."
_REMEDIES = {
    "router-down": _START_ROUTER,
    "router-unlisted": _START_ROUTER,
    "batch-schedd": "Check that the batch schedd runs, and read its answer in the element's JobRouterLog.",
    "batch-queue": "Delay longer with --carry-over. If it lasts, ask the batch system why the job is idle.",
}
# By a route's own limit: the knob that gives its default, and that knob's default.
_LIMITS = {
    "MaxJobs": ("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE", "100"),
    "MaxIdleJobs": ("JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE", "50"),
}


class Delay(NamedTuple):
    kind: str
    symptom: str
    summary: str
    outlasts: Optional[Wait] = None  # the wait after which it is a failure; None: never
    shown: bool = True  # as a warning, before it counts. False: a healthy element does this for a moment
    daemon: str = ""
    likely: str = ""
    detail: str = ""  # what a daemon said

    def finding(self, job: RoutedJob, catalogue: Catalogue) -> Finding:
        seen = job.describe("job_status", "managed", "routed_to_job_id")
        evidence = [Evidence(text=seen, source=f"job {job.id}", job=job.id, symptom=self.symptom)]
        evidence += [Evidence(text=self.detail, source=self.daemon, kind="reply")] if self.detail else []
        return catalogue.finding(
            self.symptom,
            self.summary,
            evidence=evidence,
            scope="pool" if self.outlasts is None else "access-point",
            daemon=self.daemon,
            likely=self.likely,
            remedy=_REMEDIES.get(self.kind, catalogue[self.symptom].remedy),
            # Those for a busy pool or a dead daemon would ask the element's collector about slots.
            commands=[] if self.kind == "batch-queue" else catalogue.next_steps("job-not-routed"),
        )

    def failure(self, host: str, since: float, now: float) -> Failure:
        """The question for the judge. A collector that has restarted may not have heard from the router."""
        places = [Place(host, "job_router")]
        places += [Place(daemon="collector")] if self.kind == "router-unlisted" else []
        return Failure(self.symptom, tuple(places), since, now, self.outlasts or "none")


class RouterLoad(NamedTuple):
    """The jobs that the router has now, whoever owns them."""

    jobs: int = 0
    idle: int = 0


def why_it_waits(
    job: RoutedJob, peers: Sequence[RoutedJob], router: RouterLook, load: RouterLoad
) -> Optional[Delay]:
    """`peers` are all the waiting canaries."""
    if router.ad is None:
        summary = "the job router is down: the element's collector does not list it"
        return Delay("router-unlisted", "daemon-unreachable", summary, "restart", daemon=ROUTER)
    if router.error and not router.silent:
        summary = "the job router is down: it is still advertised, but cannot be reached"
        return Delay(
            "router-down", "daemon-unreachable", summary, "restart", daemon=ROUTER, detail=router.error
        )
    # A batch schedd that hangs holds the router up at the first job, before it takes the others.
    held_up = router.silent and any(peer.managed and not is_routed(peer) for peer in peers)
    if not is_routed(job) and (job.managed or held_up):
        given_back = job.managed == "Schedd"  # else the router is still trying
        return _not_passed_on(router, "routing" if given_back else "policy")
    if router.silent:  # it answers nobody while it waits for a schedd, which may be going through its queue
        summary = f"the job router hangs: {router.error}"
        return Delay("router-silent", "daemon-unreachable", summary, "policy", False, ROUTER)
    if is_routed(job):
        summary = f"it was routed, and waits for a slot in the batch system as job {job.routed_to_job_id}"
        likely = "The batch system is busy. From outside, a job that no slot matches looks the same."
        return Delay("batch-queue", "pool-busy", summary, likely=likely) if job.job_status == IDLE else None
    if limit := limit_reached(router.settings, load):
        return Delay("route-full", "pool-busy", f"the job router has {count(load.jobs, 'job')}, and {limit}")
    return _no_route(router)


def pending_reason(trial: Trial, now: float) -> str:
    """For a queued canary with no known cause to wait, if there is more to say than that it waits."""
    if trial.waiting_on or trial.started or trial.result.submitted is None:
        return ""
    if "routed" in trial.marks:
        return "it was routed, and has not started in the batch system"
    return f"the job router has not passed it on in {span(now - trial.result.submitted)}"


def _not_passed_on(router: RouterLook, outlasts: Wait) -> Delay:
    name = router.settings.get("JOB_ROUTER_SCHEDD2_NAME", "")
    schedd = f"the batch schedd {name}".strip()
    summary = f"{schedd} is down or refuses the job: the router has a route for it, and cannot pass it on"
    likely = "The batch schedd is down. A route whose transform fails looks the same from outside."
    return Delay("batch-schedd", "job-not-routed", summary, outlasts, False, "batch schedd", likely)


def _no_route(router: RouterLook) -> Delay:
    names = router.settings.get("JOB_ROUTER_ROUTE_NAMES", "").replace(",", " ").split()
    routes = f" (its routes: {some(names, 5)})" if names else ""
    summary = f"no route matches the job: the job router is up, and does not take it{routes}"
    likely = "The routes' requirements leave this job out, or its route is throttled after many failures."
    return Delay("no-route", "job-not-routed", summary, "routing", False, likely=likely)


def limit_reached(settings: Mapping[str, str], load: RouterLoad) -> str:
    """A limit that may be what keeps a job out. A job does not name its route, so any route's counts."""
    if not settings:
        return "its limits cannot be read" if load.jobs else ""
    if 0 <= _number(settings.get("JOB_ROUTER_MAX_JOBS", ""), -1) <= load.jobs:
        return f"is at its JOB_ROUTER_MAX_JOBS of {settings['JOB_ROUTER_MAX_JOBS']}"
    routes = "\n".join(settings.values())
    for (name, (knob, default)), used in zip(_LIMITS.items(), load):
        written = re.findall(rf"(?im)(?:^|[;\[])\s*{name}\s*=\s*([^;\]\n]+)", routes)
        for limit in (*written, settings.get(knob) or default):
            # A limit that is an expression may be any, so one job can reach it.
            if 0 <= _number(limit, 1) <= used:
                return f"a route may be at its {name} of {limit.strip()}"
    return ""


def _number(text: str, otherwise: float) -> float:
    return float(text) if re.fullmatch(r"\s*-?[0-9]+\s*", text) else otherwise
