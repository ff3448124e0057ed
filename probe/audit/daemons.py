"""Daemons that are missing or silent."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from probe.audit.ads import SAMPLE, SETTLED_SECONDS, about, hosts_of, standing_startds
from probe.audit.snapshot import ANY_HOST, Snapshot
from probe.audit.strain import broken_slots, overloaded
from probe.bindings.records import Daemon, Located
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.model import Evidence, Finding, Severity
from probe.pool.survey import Survey
from probe.wording import span

__all__ = ["MISSING_NEGOTIATOR", "SAMPLE", "findings", "missing", "no_negotiator", "no_slots", "stale"]

MISSING_NEGOTIATOR = "no negotiator is advertised"
LAUNCH_SECONDS = 5.0  # a master advertises itself before its first child is up
GONE_SECONDS = 86400.0  # a schedd or negotiator that nobody has brought back by then is off on purpose


def findings(survey: Survey, settings: AuditSettings, catalogue: Catalogue) -> list[Finding]:
    snapshot = Snapshot(survey, settings, catalogue, survey.now)
    rules = no_negotiator, no_slots, missing, stale, overloaded, broken_slots
    return [finding for rule in rules for finding in rule(snapshot)]


def no_negotiator(snapshot: Snapshot) -> Iterator[Finding]:
    survey = snapshot.survey
    if survey.of_type("Negotiator") or ("negotiator", ANY_HOST) in snapshot.returned:
        return
    if not _is_meant_to_negotiate(survey) and not standing_startds(survey):
        yield _absence(
            snapshot, "negotiator", f"{MISSING_NEGOTIATOR}, so jobs can only run elsewhere", "INFO"
        )
    elif survey.refilling:
        excuse = "the collector has just restarted, so it may yet be listed"
        yield _absence(snapshot, "negotiator", f"{MISSING_NEGOTIATOR}; {excuse}", "WARNING")
    else:
        yield _absence(snapshot, "negotiator", MISSING_NEGOTIATOR, "CRITICAL")


def _is_meant_to_negotiate(survey: Survey) -> bool:
    return any(ad.negotiator_start_time is not None for ad in survey.of_type("DaemonMaster"))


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


def advertised(survey: Survey) -> dict[str, Sequence[Located]]:
    """By role, the daemons that a master starts and the pool needs."""
    return {
        "startd": standing_startds(survey),
        "schedd": survey.of_type("Scheduler"),
        "negotiator": survey.of_type("Negotiator"),
    }


def missing(snapshot: Snapshot) -> Iterator[Finding]:
    """Daemons that their master lists and the collector does not."""
    down = defaultdict(list)
    for role, master, alarming in _absent(snapshot):
        down[role, alarming and (role, master.machine) not in snapshot.returned].append(master)
    for (role, alarming), group in down.items():
        yield about(
            "daemon-unreachable",
            f"the master on {hosts_of(group)} should run a {role}, but none is advertised"
            if alarming
            else f"the {role} on {hosts_of(group)} is not running: it may be turned off, or restarting",
            group,
            [f"{role}_start_time"],
            snapshot.catalogue,
            blame=alarming and role == "startd",
            severity="WARNING" if alarming else "INFO",
            daemon=role,
        )


def maybe_restarting(snapshot: Snapshot, off: Collection[str] = ()) -> set[tuple[str, str]]:
    """The role and host of each that the rules would report, but that may be amid a restart."""
    survey = snapshot.survey
    awaited = {
        (role, master.machine)
        for role, master, alarming in (() if "missing-daemons" in off else _absent(snapshot))
        if alarming and not getattr(master, f"{role}_start_time")
    }
    if "negotiator" not in off and not survey.of_type("Negotiator") and _is_meant_to_negotiate(survey):
        awaited.add(("negotiator", ANY_HOST))
    return awaited


def _absent(snapshot: Snapshot) -> Iterator[tuple[str, Daemon, bool]]:
    """Each one's role, its master, and whether that is alarming."""
    survey = snapshot.survey
    if survey.refilling:
        return
    last_seen = {(life[-1].role, life[-1].machine): life[-1].seen for life in snapshot.lives.values()}
    masters = [ad for ad in survey.of_type("DaemonMaster") if ad.name not in survey.transient]
    for role, ads in advertised(survey).items():
        if role == "negotiator" and not ads:
            continue  # that is an outage, which has a rule of its own
        listed = survey.machines.keys() if role == "startd" else {ad.machine for ad in ads}
        for master in masters:
            started = getattr(master, f"{role}_start_time")
            if started is None or master.machine in listed or (not started and _stands_by(master, role, ads)):
                continue
            if (role, master.machine) in last_seen:
                # A known startd's absence is node-vanished, which allows for planned work.
                absent = snapshot.now - last_seen[role, master.machine]
                yield role, master, role != "startd" and snapshot.settings.stale_ad < absent < GONE_SECONDS
            elif started and master.my_current_time - started > SETTLED_SECONDS:
                yield role, master, True
            elif not started and master.my_current_time - master.started > LAUNCH_SECONDS:
                # The master says 0 after condor_off too. Only soon after its own start is that a failure.
                age = snapshot.now - master.started + master.clock_offset
                yield role, master, age < snapshot.settings.window


def _stands_by(master: Daemon, role: str, active: Sequence[Located]) -> bool:
    """Under high availability one host runs the daemon. Such a schedd's name ends in @, for any host."""
    if role == "negotiator":
        return master.had_start_time is not None
    return role == "schedd" and any(ad.name.endswith("@") for ad in active)


def stale(snapshot: Snapshot) -> Iterator[Finding]:
    clock = snapshot.survey.clock
    for role, ads in advertised(snapshot.survey).items():
        if silent := [ad for ad in ads if clock - ad.last_heard_from > snapshot.settings.stale_ad]:
            longest = clock - min(ad.last_heard_from for ad in silent)
            yield about(
                "daemon-unreachable",
                f"the {role} on {hosts_of(silent)} has not reported for {span(longest)}",
                silent,
                ["last_heard_from"],
                snapshot.catalogue,
                blame=role == "startd",
                daemon=role,
            )
