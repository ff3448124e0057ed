"""Users' jobs as witnesses: restart loops, holds, and nodes that swallow jobs."""

import errno
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Optional

from msgspec import structs

from probe.audit.queues import QueueView
from probe.bindings.records import HELD, Job
from probe.catalogue import Catalogue
from probe.collect.evidence import from_ad
from probe.config import AuditSettings
from probe.model import Evidence, Finding, Severity
from probe.pool.attempts import failed_starts
from probe.pool.survey import Survey
from probe.rules import diagnose
from probe.wording import count, some, span

SAMPLE = 5
QUICK_EXIT_SECONDS = 60.0
MANY_USERS = 3
# No job description can bring these about.
_THE_POOLS_FAULT = {
    "authentication-failed",
    "claim-activation-failed",
    "daemon-unreachable",
    "execute-dir-unusable",
    "missing-library",
    "shadow-connection-lost",
    "slot-broken",
    "starter-crashed",
    "stream-setup-failed",
}
_BROKEN_STORAGE = {errno.EIO, errno.ENOSPC, errno.EROFS, errno.ESTALE}


@dataclass
class Witness:
    job: Job
    schedd: str
    cause: Optional[Finding]
    evidence: list[Evidence]

    @property
    def symptom(self) -> str:
        return self.cause.symptom if self.cause else "unclassified"

    @property
    def pools_fault(self) -> bool:
        job = self.job
        if job.job_status != HELD and (self.symptom == "unclassified" or job.vacate_reason_sub_code <= -1000):
            return True  # HTCondor holds a job for its user's mistakes, and retries it for its own
        if self.symptom == "proxy-delegation-failed":
            return job.hold_reason_code != 4 and not any("expire" in item.text for item in self.evidence)
        storage = job.hold_reason_code in (7, 8, 12, 13, 14) and job.hold_reason_sub_code in _BROKEN_STORAGE
        return storage or self.symptom in _THE_POOLS_FAULT


def findings(
    views: list[QueueView], survey: Survey, settings: AuditSettings, catalogue: Catalogue
) -> list[Finding]:
    causes: dict[object, Optional[Finding]] = {}

    def witness(job: Job, schedd: str) -> Witness:
        evidence = from_ad(job)
        # Thousands of jobs fail in a few ways, which differ only in their numbers.
        key = tuple((re.sub(r"\d+", "", item.text), item.code, item.subcode) for item in evidence)
        if key not in causes:
            causes[key] = next(iter(diagnose(evidence, catalogue)), None)
        return Witness(job, schedd, causes[key], evidence)

    troubled = [
        witness(job, view.queue.name)
        for view in views
        for job in view.troubled
        if job.job_status == HELD or failed_starts(job)
    ]
    looping = [
        w for w in troubled if w.job.job_status != HELD and failed_starts(w.job) >= settings.failed_starts
    ]
    held = [w for w in troubled if w.job.job_status == HELD and w.cause]
    finished = [Witness(job, view.queue.name, None, []) for view in views for job in view.finished]
    return [
        *_black_holes([w for w in troubled if w.pools_fault], finished, settings, catalogue),
        *_loops(looping, catalogue),
        *_holds(held, survey, catalogue),
    ]


def _loops(looping: list[Witness], catalogue: Catalogue) -> list[Finding]:
    groups = defaultdict(list)
    for witness in looping:
        groups[witness.symptom, witness.pools_fault].append(witness)
    found = []
    for (_, pools_fault), group in groups.items():
        worst = max(group, key=lambda witness: failed_starts(witness.job))
        began = min(witness.job.job_start_date or witness.job.job_current_start_date for witness in group)
        subject = f"job {worst.job.id} has" if len(group) == 1 else f"{len(group)} jobs have"
        summary = (
            f"{subject} failed {'up to ' * (len(group) > 1)}{failed_starts(worst.job)} times "
            f"over {span(time.time() - began)}, last on {some(_nodes(group), 2) or 'an unknown node'}"
        )
        counters = worst.job.describe("num_shadow_starts", "num_job_starts", "num_shadow_exceptions")
        finding = _finding(
            "shadow-exception-loop",
            summary + (f": {worst.evidence[0].text[:200]}" if worst.evidence else ""),
            group,
            "WARNING" if pools_fault or len(_owners(group)) >= MANY_USERS else "INFO",
            catalogue,
            blame=pools_fault,
            likely=f"The cause is {worst.symptom}: {catalogue[worst.symptom].title}." if worst.cause else "",
        )
        finding.evidence.append(Evidence(text=counters, source=f"job {worst.job.id}", job=worst.job.id))
        finding.commands += worst.cause.commands if worst.cause and len(group) == 1 else []
        found.append(finding)
    return found


def _holds(held: list[Witness], survey: Survey, catalogue: Catalogue) -> list[Finding]:
    groups = defaultdict(list)
    for witness in held:
        groups[witness.symptom, witness.pools_fault].append(witness)
    found = []
    for (symptom, pools_fault), group in groups.items():
        owners, nodes = _owners(group), _nodes(group)
        # Several users' mistakes would not all land on one node of many.
        one_node = len(owners) > 1 and len(group) >= MANY_USERS and len(nodes) == 1 < len(survey.machines)
        shared_service = len(owners) >= MANY_USERS and symptom in (
            "transfer-plugin-failed",
            "container-failed",
        )
        alarming = pools_fault or one_node or shared_service
        summary = f"{_whose(group)} held lately"
        found.append(
            _finding(
                symptom,
                f"{summary}: {group[0].evidence[0].text[:300]}",
                group,
                "WARNING" if alarming else "INFO",
                catalogue,
                blame=one_node or (pools_fault and not _on_access_point(group[0])),
                likely="" if alarming else "The jobs' own mistake, not the pool's.",
            )
        )
    return found


def _on_access_point(witness: Witness) -> bool:
    return witness.symptom == "stream-setup-failed" or "at access point" in witness.job.hold_reason


def _black_holes(
    failing: list[Witness], finished: list[Witness], settings: AuditSettings, catalogue: Catalogue
) -> list[Finding]:
    victims = defaultdict(list)
    for witness in failing:
        if witness.job.node and not _on_access_point(witness):
            victims[witness.job.node].append(witness)
    for node, witnesses in _quick_failures(finished).items():
        victims[node] += witnesses
    holes = sorted(node for node, witnesses in victims.items() if len(witnesses) >= settings.black_hole_jobs)
    if not holes:
        return []
    group = [witness for node in holes for witness in victims[node]]
    summary = f"{_whose(group)} failed lately on {some(holes, 2)}"
    severity: Optional[Severity] = None if len(_owners(group)) > 1 else "WARNING"
    return [
        _finding(
            "black-hole-node", f"{summary}: {group[0].evidence[0].text[:200]}", group, severity, catalogue
        )
    ]


def _quick_failures(finished: list[Witness]) -> dict[str, list[Witness]]:
    """By node: jobs that ended badly at once where none succeeds, though their kind does well elsewhere."""
    failed = defaultdict(list)
    good_nodes, good_clusters = set(), set()
    for witness in finished:
        job = witness.job
        if not job.exit_code and not job.exit_by_signal:
            good_nodes.add(job.node)
            good_clusters.add((witness.schedd, job.cluster_id))
        elif job.node and job.remote_wall_clock_time < QUICK_EXIT_SECONDS:
            text = job.describe("last_remote_host", "exit_code", "exit_by_signal", "remote_wall_clock_time")
            witness.evidence = [
                Evidence(text=text, source=f"history of job {job.id}", job=job.id, node=job.node)
            ]
            failed[job.node].append(witness)
    return {
        node: [
            w
            for w in group
            if len(_owners(group)) >= MANY_USERS or (w.schedd, w.job.cluster_id) in good_clusters
        ]
        for node, group in failed.items()
        if node not in good_nodes
    }


def _finding(
    symptom: str,
    summary: str,
    group: list[Witness],
    severity: Optional[Severity],
    catalogue: Catalogue,
    *,
    blame: bool = True,
    **fields: Any,
) -> Finding:
    finding = catalogue.finding(
        symptom,
        summary,
        severity=severity,
        count=len(group),
        nodes=_nodes(group) if blame else [],
        jobs=[witness.job.id for witness in group[:SAMPLE]],
        schedds=sorted({witness.schedd for witness in group}),
        evidence=[item for witness in group[:SAMPLE] for item in witness.evidence],
        **fields,
    )
    # A site that raises a symptom's severity means the pool's faults, not its users' mistakes.
    return structs.replace(finding, severity="INFO") if severity == "INFO" else finding


def _whose(group: list[Witness]) -> str:
    return f"{count(len(group), 'job')} of {count(len(_owners(group)), 'user')}"


def _nodes(group: list[Witness]) -> list[str]:
    return sorted({witness.job.node for witness in group} - {""})


def _owners(group: list[Witness]) -> set[str]:
    return {witness.job.owner for witness in group}
