"""Daemons that are missing or silent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from probe.audit.ads import about, advertised, hosts_of, standing_startds
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Daemon, Located
from probe.judge import Place
from probe.model import Evidence, Finding, Severity
from probe.pool.absences import Absences
from probe.pool.survey import Survey
from probe.wording import span

MISSING_NEGOTIATOR = "no negotiator is advertised"
GONE_SECONDS = 86400.0  # a schedd or negotiator that nobody has brought back by then is off on purpose


def no_negotiator(snapshot: Snapshot) -> Iterator[Finding]:
    survey = snapshot.survey
    if survey.of_type("Negotiator"):
        return
    meant_to = any(ad.negotiator_start_time is not None for ad in survey.of_type("DaemonMaster"))
    if not meant_to and not standing_startds(survey):
        summary = f"{MISSING_NEGOTIATOR}, so jobs can only run elsewhere"
        yield _absence(snapshot, "negotiator", summary, "INFO")
    elif restart := Absences(survey, snapshot.starts).restart_behind(Place(daemon="negotiator")):
        summary = f"{MISSING_NEGOTIATOR}; {restart.by.reason}, so it may yet be listed"
        yield _absence(snapshot, "negotiator", summary, "WARNING")
    else:
        yield _absence(snapshot, "negotiator", MISSING_NEGOTIATOR, "CRITICAL")


def no_slots(snapshot: Snapshot) -> Iterator[Finding]:
    """No outage in itself: pilots come on demand, and jobs flock. Nodes that were here are missed by name."""
    if not snapshot.survey.slots:
        yield _absence(snapshot, "startd", "no startd is advertised, so the pool has no slots now", "INFO")


def _absence(snapshot: Snapshot, role: str, summary: str, severity: Severity) -> Finding:
    symptom = "daemon-unreachable"
    evidence = [Evidence(text=summary, source="collector", kind=f"no-{role}", symptom=symptom)]
    finding = snapshot.catalogue.finding(
        symptom, summary, severity=severity, scope="pool", evidence=evidence, daemon=role
    )
    if severity == "INFO":
        finding.severity = severity
    return finding


def missing(snapshot: Snapshot) -> Iterator[Finding]:
    """Daemons that their master lists and the collector does not."""
    absences = Absences(snapshot.survey, snapshot.starts)
    for role, ads in advertised(snapshot.survey).items():
        if role == "negotiator" and not ads:
            continue  # that is an outage, which has a rule of its own
        down = defaultdict(list)
        for master in _masters_without(role, ads, snapshot.survey):
            place = Place(master.machine, role)
            if not absences.restart_behind(place) and not absences.death_of(place):
                down[_is_alarming(role, master, absences, snapshot)].append(master)
        for alarming, masters in down.items():
            yield from about(
                "daemon-unreachable",
                partial(_not_listed, role, alarming),
                masters,
                [f"{role}_start_time"],
                snapshot,
                blame=alarming and role == "startd",
                severity="WARNING" if alarming else "INFO",
                daemon=role,
            )


def _not_listed(role: str, alarming: bool, masters: Sequence[Daemon]) -> str:
    if alarming:
        return f"the master on {hosts_of(masters)} should run a {role}, but none is advertised"
    return f"the {role} on {hosts_of(masters)} is not running: it may be turned off, or restarting"


def _masters_without(role: str, ads: Sequence[Located], survey: Survey) -> Iterator[Daemon]:
    listed = survey.machines.keys() if role == "startd" else {ad.machine for ad in ads}
    for master in survey.of_type("DaemonMaster"):
        started = getattr(master, f"{role}_start_time")
        if started is None or master.machine in listed or master.name in survey.transient:
            continue
        # Under high availability one host runs the daemon. Such a schedd's name ends in @, for any host.
        if role == "negotiator":
            stands_by = master.had_start_time is not None
        else:
            stands_by = role == "schedd" and any(ad.name.endswith("@") for ad in ads)
        if started or not stands_by:
            yield master


def _is_alarming(role: str, master: Daemon, absences: Absences, snapshot: Snapshot) -> bool:
    if known := absences.last_start(Place(master.machine, role)):
        # A known startd's absence is node-vanished, which allows for planned work.
        return role != "startd" and _stale_after(role, snapshot) < snapshot.now - known.seen < GONE_SECONDS
    if getattr(master, f"{role}_start_time"):
        return True
    # The master says 0 after condor_off too. Only soon after its own start is that a failure.
    age = snapshot.now - master.started + master.clock_offset
    return snapshot.survey.timers.restart < age < snapshot.settings.window


def stale(snapshot: Snapshot) -> Iterator[Finding]:
    survey = snapshot.survey
    absences = Absences(survey, snapshot.starts)

    def summary(role: str, silent: Sequence[Located]) -> str:
        longest = snapshot.now - min(ad.last_heard_from for ad in silent)
        return f"the {role} on {hosts_of(silent)} has not reported for {span(longest)}"

    unanswered = {view.queue.name for view in snapshot.queues if view.outage}  # reported already
    for role, listed in advertised(survey).items():
        ads = [ad for ad in listed if role != "schedd" or ad.name not in unanswered]
        since = snapshot.now - _stale_after(role, snapshot)
        silent = [
            ad for ad in ads if ad.last_heard_from < since and not absences.death_of(Place(ad.machine, role))
        ]
        yield from about(
            "daemon-unreachable",
            partial(summary, role),
            silent,
            ["last_heard_from"],
            snapshot,
            blame=role == "startd",
            daemon=role,
            first_seen=min((ad.last_heard_from for ad in silent), default=None),
        )


def _stale_after(role: str, snapshot: Snapshot) -> float:
    """UPDATE_INTERVAL is read only from workers, so other daemons get at least HTCondor's default."""
    surveys = [snapshot.survey] if role == "startd" else [snapshot.survey, Survey([], [])]
    return max(survey.stale_after(snapshot.settings.stale_ad) for survey in surveys)
