"""Nodes on which jobs fail or end at once, while similar jobs run well elsewhere."""

from collections import Counter
from collections.abc import Iterator

from probe.audit.jobs import SAMPLE, refusing_input
from probe.audit.lost_jobs import lost_jobs_commands
from probe.audit.queues import keeps_epochs
from probe.audit.snapshot import Snapshot
from probe.audit.streaks import is_slow
from probe.model import Evidence, Finding
from probe.state.memory.work import Streak
from probe.wording import count, some, span

SYMPTOM = "black-hole-node"


def suspects(snapshot: Snapshot) -> list[str]:
    """The nodes that should get every canary, worst first."""

    def is_suspect(node: str, streaks: list[Streak]) -> bool:
        """Without proof, a node is cleared by canaries that passed after its last lost job."""
        known = snapshot.known.nodes.get(node)
        passed = known.proved - snapshot.host_offset if known else 0
        return any(streak.proof or streak.last_ended >= passed for streak in streaks)

    losing = (node for node, streaks in _in_service(snapshot).items() if is_suspect(node, streaks))
    return list(dict.fromkeys([*losing, *refusing_input(snapshot)]))


def black_holes(snapshot: Snapshot) -> Iterator[Finding]:
    for node, streaks in _in_service(snapshot).items():
        failed = _failed_canaries(node, snapshot)
        proved = any(streak.proof for streak in streaks)
        if proved or (failed and len(snapshot.survey.machines) > 1):
            yield _finding(node, streaks, failed, snapshot)


def _in_service(snapshot: Snapshot) -> dict[str, list[Streak]]:
    found = snapshot.work.suspects
    worst_first = sorted(found, key=lambda node: (-sum(each.count for each in found[node]), node))
    return {node: found[node] for node in worst_first if snapshot.in_service(node)}


def _failed_canaries(node: str, snapshot: Snapshot) -> list[str]:
    """Those that have failed there, in this run or an earlier one, and have not passed since.

    One that fails wherever it goes says nothing of this node.
    """
    here = [canary for canary in snapshot.canaries if canary.node == node]
    passed = {canary.name for canary in here if canary.outcome == "passed"}
    earlier = (each for each in snapshot.known.failures.values() if each.node == node and each.blamed)
    symptoms = {each.canary: each.symptom for each in earlier if each.canary not in passed}
    others = [canary for canary in snapshot.canaries if canary.node != node]
    everywhere = {c.name for c in others if c.outcome == "failed"} - {
        c.name for c in others if c.outcome == "passed"
    }
    symptoms.update(
        (c.name, c.symptom or "") for c in here if c.outcome == "failed" and c.name not in everywhere
    )
    catalogue = snapshot.catalogue
    return sorted(
        name
        for name, symptom in symptoms.items()
        if symptom not in catalogue or catalogue[symptom].side not in ("access-point", "pool")
    )


def _finding(node: str, streaks: list[Streak], failed: list[str], snapshot: Snapshot) -> Finding:
    streaks = sorted(streaks, key=lambda streak: -streak.count)
    lost = sum(streak.count for streak in streaks)
    users = list(dict.fromkeys(streak.owner for streak in streaks))
    schedds = sorted({streak.schedd for streak in streaks})
    first, last = min(each.first for each in streaks), max(each.last_ended for each in streaks)
    endings = sum((Counter(streak.endings) for streak in streaks), Counter[str]())
    proofs = {streak.proof for streak in streaks}
    grounds = ", while similar jobs run well elsewhere" if "siblings" in proofs else ""
    grounds += f", and the canary {some(failed, 2)} failed there" if failed else ""
    seconds = sum(streak.seconds for streak in streaks) / lost
    ended = "failed" if all(map(is_slow, streaks)) else "ended at once"
    offset = snapshot.work.host_offset
    finding = snapshot.catalogue.finding(
        SYMPTOM,
        f"{count(lost, 'job')} of {some(users, 2)} {ended} on {node} "
        f"in the last {span(snapshot.now - first)}{grounds}: {endings.most_common(1)[0][0]}",
        severity="CRITICAL" if failed or len(users) > 1 else "WARNING",
        nodes=[node],
        versions=[snapshot.survey.machines[node].version],
        scope="node",
        count=lost,
        jobs=[job for streak in streaks for job in streak.jobs][:SAMPLE],
        schedds=schedds,
        jobs_lost={node: lost},
        users=sorted(users),
        first_seen=first + offset,
        last_seen=last + offset,
        proved=f"They ran for {span(seconds)} on average, and no similar job has run well there since. "
        f"The last ended {span(snapshot.now - last)} ago.",
        evidence=[
            Evidence(
                text=how,
                source=f"job {streak.jobs[0]} of {streak.owner}",
                job=streak.jobs[0],
                node=node,
                repeats=times - 1,
            )
            for streak in streaks[:SAMPLE]
            for how, times in streak.endings.items()
        ],
    )
    for view in snapshot.queues:
        if own := [streak for streak in streaks if streak.schedd == view.queue.name]:
            queued = any(streak.held_or_retried for streak in own)
            commands = lost_jobs_commands(
                view.queue.name,
                [node],
                min(streak.first for streak in own) + view.clock_offset,
                snapshot.pool,
                owners=sorted({streak.owner for streak in own}),
                queued=queued,
                failed_only=all(streak.failed for streak in own),
                epochs=queued and keeps_epochs(view.queue.ad),
            )
            finding.commands += commands
            finding.listings += commands[:1]
    return finding
