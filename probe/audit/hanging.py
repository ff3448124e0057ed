"""Nodes on which users' jobs hang, while similar jobs finish elsewhere."""

from collections.abc import Iterator

from probe.audit.snapshot import Snapshot
from probe.judge.timers import SLACK_SECONDS
from probe.model import Evidence, Finding
from probe.wording import count, span


def hanging_jobs(snapshot: Snapshot) -> Iterator[Finding]:
    for node, (jobs, usual) in snapshot.work.hanging.items():
        machine, began = snapshot.in_service(node), min(job.began for job in jobs)
        if not machine or machine.transient:
            continue
        ad = machine.ad
        # A schedd goes on listing the jobs of a host that was reset or has gone silent.
        still_there = ad.started - ad.clock_offset < began + SLACK_SECONDS
        still_there &= ad.last_heard_from > snapshot.now - snapshot.timers.reboot
        if not still_there or any(slot.activity == "Suspended" for slot in machine.slots):
            continue
        summary = (
            f"{count(len(jobs), 'job')} of users have run on {node} for {span(min(j.seconds for j in jobs))} "
            f"or more, while similar jobs finish elsewhere within {span(usual + 1)}"
        )
        yield snapshot.catalogue.finding(
            "job-stalled",
            summary,
            severity="WARNING",
            nodes=[node],
            versions=[machine.version],
            scope="node",
            count=len(jobs),
            first_seen=began + snapshot.host_offset,
            proved="No such job has finished there since these began.",
            evidence=[Evidence(text=summary, source="users' jobs", node=node, symptom="job-stalled")],
        )
