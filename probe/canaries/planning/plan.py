"""Turn canaries, schedds and targets into the trials of one batch."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

from probe.canaries.mechanisms import mechanism_of
from probe.canaries.planning import library
from probe.canaries.planning.placement import Placer
from probe.canaries.planning.targets import (
    changed_nodes,
    find_targets,
    in_rotation_order,
    node_target,
    pool_target,
    record_visits,
    unseen_nodes,
    without_broken,
)
from probe.config.canary import Canary
from probe.deadline import Deadline
from probe.model import Coverage
from probe.pool.availability import has_room
from probe.pool.session import Session
from probe.state.batch import Batch
from probe.state.model import Visit
from probe.wording import count

MAX_SKIPS_LISTED = 1000


class Extra(NamedTuple):
    """One further canary, beside the sweep's own."""

    canary: str
    node: str  # anywhere, if empty
    wait_for_slot: bool = False  # False: it is skipped if the node is full
    schedd: str = ""  # the first, if empty
    only_if_chosen: bool = False  # it is left out if the run's own set does not have it


def plan(
    batch: Batch,
    session: Session,
    canaries: list[Canary],
    visits: dict[str, Visit],
    folder: Path,
    deadline: Optional[Deadline] = None,
    broken: Collection[str] = (),
) -> None:
    """`broken` are the nodes that fail every canary, and get their own."""
    request = session.request
    targets = [without_broken(each, broken) for each in find_targets(request, session.survey, session.skips)]
    if request.nodes and session.behind_element:
        targets = unseen_nodes(request.nodes)
    available = in_rotation_order([target for target in targets if not target.skipped], visits)
    queues = [queue for queue in session.queues if not queue.optional]
    per_target = max(1, len(canaries) * len(queues))
    room = max(1, request.config.canaries.max_per_run // per_target)
    chosen = available if request.command == "validate" else available[:room]
    record_visits(visits, chosen, targets)
    # Canaries that can only wait for a slot must not use up the places in flight.
    chosen.sort(key=lambda target: not any(map(has_room, target.members)))
    skipped = [target for target in targets if target.skipped]
    # The slowest go first. Last goes any with an output list: its starter skips a pause after the input,
    # and a 25.x shadow that is still waiting on a busy schedd then delays the job by five seconds.
    in_order = sorted(canaries, key=lambda canary: (not mechanism_of(canary).slow, canary.lists_outputs))
    placer = Placer(session, folder, deadline or Deadline.after(request.timeout))
    queued = _under_way(batch)
    batch.trials += [
        trial
        for target in (*chosen, *skipped[: max(1, MAX_SKIPS_LISTED // per_target)])
        for queue in queues
        for canary in in_order
        if (canary.name, target.key, queue.name) not in queued
        for trial in placer.trials(canary, queue, target)
    ]
    if changed := changed_nodes(request.baseline, session.survey).values():
        groups = {"pool", *(key for m in changed for key in (m.name, f"{m.version}/{m.os}"))}
        for trial in batch.trials:  # an upgrade does not wait for room on the nodes that it left alone
            trial.wait_for_slot &= trial.result.target in groups
    batch.coverage = Coverage(
        each="node" if request.nodes else request.each,
        targets=len(targets),
        skipped=len(skipped),
        deferred=len(available) - len(chosen),
    )
    if batch.coverage.each != "pool" and session.survey.of_type("Collector") and session.survey.refilling:
        batch.notes.append("the collector has just restarted, so it may not list every node yet")
    if batch.coverage.deferred:
        batch.notes.append(
            f"the cap of {count(request.config.canaries.max_per_run, 'canary', 'canaries')} leaves "
            f"{batch.coverage.deferred} of {len(targets)} targets to later runs"
        )


def add_extras(
    batch: Batch, session: Session, extras: Sequence[Extra], folder: Path, deadline: Deadline
) -> None:
    """Add those that the batch lacks, for nodes that can take them."""
    known = {canary.name: canary for canary in library.all_canaries(session.request.config)}
    extras = [extra for extra in extras if extra.canary in known]
    placer = Placer(session, folder, deadline)
    sent = _under_way(batch)
    room = session.request.config.canaries.max_per_run - sum(t.extra and not t.done for t in batch.trials)
    for extra in extras:
        queue = next((each for each in session.queues if each.name == extra.schedd), session.queues[0])
        machine = session.survey.machine(extra.node) if extra.node else None
        target = (
            node_target(machine, session.skips) if machine else pool_target(session.survey, session.skips)
        )
        key = extra.canary, target.key, queue.name
        if room > 0 and (machine or not extra.node) and not target.skipped and key not in sent:
            sent.add(key)
            trial = placer.trials(known[extra.canary], queue, target, patient=extra.wait_for_slot)[0]
            trial.extra, trial.wait_for_slot = True, extra.wait_for_slot
            batch.trials.append(trial)
            room -= not trial.done


def _under_way(batch: Batch) -> set[tuple[str, str, str]]:
    """The canary, target and schedd of each trial that makes another needless."""
    return {(t.canary.name, t.result.target, t.result.schedd) for t in batch.trials if not t.outdated}
