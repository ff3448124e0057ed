"""Daemons that are missing, silent or overloaded, and slots that call themselves broken."""

from collections.abc import Iterator, Sequence
from typing import Any

from probe.bindings.records import Daemon, Located
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.model import Evidence, Finding, Severity
from probe.pool.survey import Survey
from probe.wording import count, some, span

SAMPLE = 5
SETTLED_SECONDS = 120.0  # a daemon that has just started is busy, and may not be advertised yet
MISSING_NEGOTIATOR = "no negotiator is advertised"


def findings(survey: Survey, settings: AuditSettings, catalogue: Catalogue) -> list[Finding]:
    return [
        *_missing(survey, catalogue),
        *_stale(survey, settings, catalogue),
        *_overloaded(survey, settings, catalogue),
        *_broken(survey, catalogue),
    ]


def _missing(survey: Survey, catalogue: Catalogue) -> Iterator[Finding]:
    severity: Severity = "WARNING" if survey.refilling else "CRITICAL"
    excuse = "; the collector has just restarted, so it may yet be listed" if survey.refilling else ""
    for present, summary in (
        (survey.of_type("Negotiator"), MISSING_NEGOTIATOR),
        (survey.slots, "no startd is advertised, so the pool has no slots"),
    ):
        if not present:
            evidence = [Evidence(text=summary, source="collector", symptom="daemon-unreachable")]
            yield catalogue.finding(
                "daemon-unreachable", summary + excuse, severity=severity, scope="pool", evidence=evidence
            )
    schedd_hosts = {ad.machine for ad in survey.of_type("Scheduler")}
    for role, listed in (("startd", survey.machines), ("schedd", schedd_hosts)):
        attribute = f"{role}_start_time"
        down = [
            ad
            for ad in survey.of_type("DaemonMaster")
            if ad.machine not in listed and _should_be_listed(ad, getattr(ad, attribute))
        ]
        if down and not survey.refilling:
            summary = f"the master on {_hosts(down)} should run a {role}, but none is advertised"
            yield _finding(
                "daemon-unreachable", summary, down, [attribute], catalogue, blame=role == "startd"
            )


def _should_be_listed(master: Daemon, started: Any) -> bool:
    if started is None:
        return False
    if started == 0:  # not running; but a master advertises itself before its first child is up
        return master.my_current_time - master.daemon_start_time > 2
    return bool(master.my_current_time - started > SETTLED_SECONDS)


def _stale(survey: Survey, settings: AuditSettings, catalogue: Catalogue) -> Iterator[Finding]:
    startds = [machine.ad for machine in survey.machines.values() if not machine.ad.offline]
    roles: dict[str, Sequence[Located]] = {
        "startd": startds,
        "schedd": survey.of_type("Scheduler"),
        "negotiator": survey.of_type("Negotiator"),
    }
    for role, ads in roles.items():
        if silent := [ad for ad in ads if survey.clock - ad.last_heard_from > settings.stale_ad]:
            longest = survey.clock - min(ad.last_heard_from for ad in silent)
            summary = f"the {role} on {_hosts(silent)} has not reported for {span(longest)}"
            yield _finding(
                "daemon-unreachable", summary, silent, ["last_heard_from"], catalogue, blame=role == "startd"
            )


def _overloaded(survey: Survey, settings: AuditSettings, catalogue: Catalogue) -> Iterator[Finding]:
    # The negotiator is left out: on a large pool it is meant to work without a pause.
    settling: dict[str, Sequence[Located]] = {
        "collector": survey.of_type("Collector"),
        "startd": [machine.ad for machine in survey.machines.values()],
    }
    roles: dict[str, Sequence[Located]] = {
        role: [ad for ad in ads if not ad.started or ad.my_current_time - ad.started > SETTLED_SECONDS]
        for role, ads in settling.items()
    }
    roles["schedd"] = survey.of_type("Scheduler")
    for role, ads in roles.items():
        if busy := [ad for ad in ads if ad.recent_daemon_core_duty_cycle >= settings.duty_cycle]:
            worst = max(ad.recent_daemon_core_duty_cycle for ad in busy)
            summary = f"the {role} on {_hosts(busy)} is busy {worst:.0%} of the time"
            yield _finding(
                "daemon-overloaded",
                summary,
                busy,
                ["recent_daemon_core_duty_cycle"],
                catalogue,
                blame=role == "startd",
            )
    if dropping := [ad for ad in survey.of_type("Collector") if ad.recent_dropped_queries]:
        summary = f"the collector on {dropping[0].machine} has lately dropped queries"
        yield _finding("daemon-overloaded", summary, dropping, ["recent_dropped_queries"], catalogue)
    for ad in survey.of_type("Scheduler"):
        for direction, files in (("upload", "input"), ("download", "output")):
            attributes = [
                f"transfer_queue_num_waiting_to_{direction}",
                f"transfer_queue_{direction}_wait_time",
            ]
            waiting, wait = (getattr(ad, name) for name in attributes)
            if waiting and wait >= settings.transfer_wait:
                summary = (
                    f"the transfer queue of {ad.name} is backed up: {count(waiting, 'job')} "
                    f"waiting up to {span(wait)} to move {files}"
                )
                yield _finding("daemon-overloaded", summary, [ad], attributes, catalogue)


def _broken(survey: Survey, catalogue: Catalogue) -> Iterator[Finding]:
    ads = [ad for ad in survey.daemons if ad.my_type in ("Machine", "Slot", "StartD")]
    if broken := [ad for ad in ads if ad.slot_broken_reason or ad.broken_reasons or not ad.healthy]:
        first = broken[0]
        reason = (
            first.slot_broken_reason or ", ".join(map(str, first.broken_reasons)) or "its health check fails"
        )
        summary = f"broken slots on {_hosts(broken)}: {reason}"
        yield _finding(
            "slot-broken", summary, broken, ["slot_broken_reason", "broken_reasons"], catalogue, blame=True
        )
    if limited := [ad for ad in ads if ad.offline_universes]:
        universes = ", ".join(dict.fromkeys(str(name) for ad in limited for name in ad.offline_universes))
        summary = f"{_hosts(limited)} has taken universes offline: {universes}"
        yield _finding("slot-broken", summary, limited, ["offline_universes"], catalogue, blame=True)


def _hosts(ads: Sequence[Located]) -> str:
    return some(sorted({ad.machine for ad in ads}), 2)


def _finding(
    symptom: str,
    summary: str,
    ads: Sequence[Located],
    attributes: list[str],
    catalogue: Catalogue,
    *,
    blame: bool = False,
) -> Finding:
    return catalogue.finding(
        symptom,
        summary,
        severity="WARNING",
        count=len(ads),
        nodes=sorted({ad.machine for ad in ads}) if blame else [],
        schedds=[ad.name for ad in ads if getattr(ad, "my_type", "") == "Scheduler"],
        evidence=[Evidence(text=ad.describe("name", *attributes), source="collector") for ad in ads[:SAMPLE]],
    )
