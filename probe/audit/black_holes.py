"""Nodes that swallow jobs. Users' jobs only raise the suspicion, and a canary decides."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Optional

from probe.audit.queues import QueueView
from probe.audit.snapshot import Snapshot
from probe.audit.witnesses import MANY_USERS, Witness, finding_from, jobs_of, owners_of, whose
from probe.bindings.records import Job
from probe.model import Evidence, Finding, Severity
from probe.pool.availability import skip_reason
from probe.wording import some

QUICK_EXIT_SECONDS = 60.0
BY_CHANCE = 0.001  # a run of failures that is likelier than this is the jobs' own


def suspects(snapshot: Snapshot) -> list[str]:
    """Worst first."""
    victims = _victims(snapshot)
    worst_first = sorted(victims, key=lambda node: (-len(victims[node]), node))
    return list(dict.fromkeys([*worst_first, *refusing_input(snapshot)]))


def refusing_input(snapshot: Snapshot) -> list[str]:
    """The one node of many, if there is one, that cannot take several users' input. No mistake does that."""
    group = [
        witness
        for witness in snapshot.witnesses
        if witness.symptom == "input-transfer-failed" and witness.accused and witness.fault is None
    ]
    nodes = {witness.accused for witness in group}
    cleared = {canary.node for canary in snapshot.canaries if canary.outcome == "passed"}
    lone = len(nodes) == 1 < len(snapshot.survey.machines) and len(owners_of(group)) >= MANY_USERS
    return list(nodes & snapshot.survey.machines.keys() - cleared) if lone else []


def black_holes(snapshot: Snapshot) -> Iterator[Finding]:
    victims = _victims(snapshot)
    by_verdict = defaultdict(list)
    for node in sorted(victims):
        by_verdict[_verdict(node, victims[node], snapshot)].append(node)
    pool = ["--pool", snapshot.pool] if snapshot.pool else []
    for (severity, remark), nodes in by_verdict.items():
        group = [witness for node in nodes for witness in victims[node]]
        finding = finding_from(
            group,
            "black-hole-node",
            f"{whose(group)} failed lately on {some(nodes, 2)}, {remark}: {group[0].evidence[0].text[:200]}",
            severity,
            snapshot.catalogue,
            nodes=[] if severity == "INFO" else nodes,
            scope="node",
        )
        if severity:  # nothing is proved, so nothing should be turned off
            finding.fault = "unknown"
            finding.remedy = "Send the node every canary before you act on this."
            check = ["htcondor-probe", "check", *pool, "--profile=full", f"--node={nodes[0]}"]
            finding.commands = [f"{shlex.join(check)}  # on an access point"]
        yield finding


def _verdict(node: str, victims: list[Witness], snapshot: Snapshot) -> tuple[Optional[Severity], str]:
    """A severity, or None for the symptom's own, and the grounds for it."""
    there = [canary for canary in snapshot.canaries if canary.node == node]
    if any(canary.outcome == "passed" for canary in there):
        return "INFO", "but a canary passed there"
    symptoms = [canary.symptom or "" for canary in there if canary.outcome == "failed"]
    catalogue = snapshot.catalogue
    if any(
        name not in catalogue or catalogue[name].side not in ("access-point", "pool") for name in symptoms
    ):
        return None, "and so did a canary"
    # A fast drain or vacate ends starting jobs as a dying starter does, but a black hole then takes more.
    if all(witness.began and witness.lost_at for witness in victims) and _overlap(victims):
        return "INFO", "all at once, as in a drain or a vacate"
    # A node that swallows jobs always has room for one more. This one had none, so it is working.
    if there and not any(witness.pools_fault for witness in victims):
        return "INFO", "where a canary has yet to run"
    return "WARNING", "where no canary has run"


def _overlap(lost: list[Witness]) -> bool:
    return max(witness.began for witness in lost) <= min(witness.lost_at for witness in lost)


def _victims(snapshot: Snapshot) -> dict[str, list[Witness]]:
    survey, enough = snapshot.survey, snapshot.settings.black_hole_jobs
    failed = defaultdict(list)
    for witness in snapshot.witnesses:
        # One pulled cable or one reboot interrupts every job on a node, and swallows none.
        if witness.pools_fault and not witness.interrupted:
            failed[witness.accused].append(witness)
    worked = _last_good_starts(snapshot)
    for node, group in _quick_failures(snapshot, worked).items():
        failed[node] += group
    found = {}
    for node in failed.keys() & survey.machines.keys():
        machine = survey.machines[node]
        # A job that the node has kept for a while shows that it works, or has been mended.
        busy = (s.entered_current_activity - s.clock_offset for s in machine.slots if s.activity == "Busy")
        kept = [began for began in busy if machine.ad.last_heard_from - began > QUICK_EXIT_SECONDS]
        since = max([worked.get(node, 0), *kept])
        group = [witness for witness in failed[node] if not witness.began or witness.began >= since]
        if len(jobs_of(group)) >= enough and not skip_reason(machine, survey, snapshot.settings.stale_ad):
            found[node] = group
    return found


def _succeeded(job: Job) -> bool:
    return not job.exit_code and not job.exit_by_signal


def _last_good_starts(snapshot: Snapshot) -> dict[str, float]:
    latest: dict[str, float] = {}
    for view in snapshot.queues:
        for job in filter(_succeeded, view.finished):
            latest[job.node] = max(latest.get(job.node, 0), job.job_current_start_date - view.clock_offset)
    return latest


def _quick_failures(snapshot: Snapshot, worked: dict[str, float]) -> dict[str, list[Witness]]:
    """By node: jobs that ended badly at once since its last success, while their like did well elsewhere."""
    finished = [_exited(job, view) for view in snapshot.queues for job in view.finished]
    quick = defaultdict(list)
    for witness in finished:
        since_success = witness.node not in worked or witness.began > worked[witness.node]
        if (
            since_success
            and not _succeeded(witness.job)
            and witness.job.remote_wall_clock_time < QUICK_EXIT_SECONDS
        ):
            quick[witness.node].append(witness)
    return {
        node: group
        for node, group in quick.items()
        if len(group) >= snapshot.settings.black_hole_jobs
        and _chance(group, [w for w in finished if w.node != node and w.began >= worked.get(node, 0)])
        < BY_CHANCE
    }


def _chance(failures: list[Witness], elsewhere: list[Witness]) -> float:
    """That all of these fail on a healthy node, going by their clusters elsewhere, or else their owners."""
    ran = Counter(kind for witness in elsewhere for kind in _kinds(witness))
    bad = Counter(kind for witness in elsewhere if not _succeeded(witness.job) for kind in _kinds(witness))
    here = Counter(kind for witness in failures for kind in _kinds(witness))

    def chance(witness: Witness) -> float:
        cluster, owner = _kinds(witness)
        # A whole cluster that ran only here may be one mistake, whatever its owner's other jobs did.
        kind = cluster if ran[cluster] or here[cluster] > 1 else owner
        return (bad[kind] + 1) / (ran[kind] + 1)

    return math.prod(map(chance, failures))


def _kinds(witness: Witness) -> tuple[object, object]:
    return (witness.schedd, witness.job.cluster_id), witness.job.owner


def _exited(job: Job, view: QueueView) -> Witness:
    text = job.describe("last_remote_host", "exit_code", "exit_by_signal", "remote_wall_clock_time")
    evidence = [Evidence(text=text, source=f"history of job {job.id}", job=job.id, node=job.node)]
    began = job.job_current_start_date and job.job_current_start_date - view.clock_offset
    return Witness(job, view.queue.name, None, evidence, node=job.node, fault="user", began=began)
