"""Take canaries out of the queue. Every removal names the probe's tag and exact job numbers."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.expressions import IS_CANARY, all_of, of_sandbox, one_of, quote
from probe.bindings.records import REMOVED, Job
from probe.canaries.running.workspace import Workspace
from probe.deadline import Deadline
from probe.judge import Timers
from probe.state.batch import Batch, Trial

LEAVE_SECONDS = 1.5


def of_batch(batch: Batch) -> str:
    return f"HTCondorProbeRun == {quote(batch.id)}"


def own_jobs(batch: Batch, trials: Iterable[Trial]) -> str:
    """The trials' jobs, with the nodes of any that is a DAG."""
    clusters = [trial.cluster for trial in trials if trial.cluster]
    return all_of(of_batch(batch), f"{_clusters(clusters)} || {_clusters(clusters, 'DAGManJobId')} is true")


def sweep_orphans(
    queue: Queue, workspace: Workspace, owners: list[str], deadline: Deadline, resumed: Optional[Batch] = None
) -> int:
    """Remove this user's canaries whose run is dead, even those in a batch that goes on. Returns how many."""
    whose = one_of("Owner", owners)
    if queue.element:  # it maps a token to an account of its own, which a killed run may not have noted
        whose += f" || HTCondorProbeHome is {quote(workspace.home)}"
    mine = all_of(IS_CANARY, whose)

    stored = {Path(trial.sandbox).name for trial in resumed.trials} if resumed else set()

    def orphaned(job: Job) -> bool:
        if resumed and job.probe_run == resumed.id:
            return job.probe_sandbox not in stored
        if job.probe_home == workspace.home:
            return not workspace.is_live(job.probe_run)
        return 0 < job.probe_expires < time.time()  # another folder's, but past its time

    orphans = [job for job in queue.jobs(mine, deadline) if job.job_status != REMOVED and orphaned(job)]
    if orphans:
        queue.remove(
            all_of(mine, _clusters(job.cluster_id for job in orphans)), "its run has ended", deadline
        )
    return len(orphans)


def clear_batch(
    queue: Queue,
    batch: Batch,
    owners: list[str],
    deadline: Deadline,
    kept: Iterable[Trial] = (),
    timers: Timers = Timers(),
) -> None:
    """Remove what is left of a batch, but for the kept trials, and give it a moment to leave."""
    trials = [trial for trial in batch.trials if trial.result.schedd == queue.name]
    known = {trial.cluster for trial in trials}
    leaving = {trial.cluster for trial in trials if trial.result.outcome == "passed" and not trial.spooled}
    rest = all_of(of_batch(batch), *(f"!({of_sandbox(trial.sandbox)})" for trial in kept))
    # A routed job leaves at the router's next pass.
    seconds = LEAVE_SECONDS + (timers.job_router_polling_period + 1) * queue.element
    patience = deadline.within(seconds)
    while True:
        # Matching by owner also finds a job whose submission timed out before it gave a cluster number.
        jobs = [j for j in queue.jobs(rest, deadline) if j.cluster_id in known or j.owner in owners]
        last = patience.remaining < 0.5
        staying = [
            j.cluster_id for j in jobs if j.job_status != REMOVED and (last or j.cluster_id not in leaving)
        ]
        if staying:
            queue.remove(all_of(of_batch(batch), _clusters(staying)), "the run is over", deadline)
        if not jobs or patience.remaining < 0.2:
            return
        patience.sleep(
            min(seconds / 6, patience.remaining / 2 + 0.1, max(0.03, seconds - patience.remaining))
        )


def _clusters(clusters: Iterable[int], attribute: str = "ClusterId") -> str:
    return f"member({attribute}, {{{', '.join(map(str, clusters))}}})"
