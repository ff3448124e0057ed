"""Turn canaries, schedds and targets into the trials of one batch."""

from pathlib import Path
from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.expressions import all_of, one_of
from probe.canaries.planning.targets import Target, find_targets, in_rotation_order, record_visits
from probe.config.canary import Canary
from probe.model import CanaryResult, Coverage
from probe.pool.session import Session
from probe.pool.survey import Machine
from probe.state.batch import Batch, Trial
from probe.state.model import Visit
from probe.wording import count

MAX_NAMED_NODES = 50
MAX_SKIPS_LISTED = 1000
_NOT_WHEN_SPOOLED = {
    "shared-fs": "a spooled job cannot run in the probe's folder",
    "live-stream": "the stream lands on the remote access point, where its timing cannot be seen",
    "stream-input": "a spooled job's input is not streamed from the probe",
    "append": "the sparse file would have to lie on the remote access point",
}


def plan(
    batch: Batch, session: Session, canaries: list[Canary], visits: dict[str, Visit], folder: Path
) -> None:
    request = session.request
    targets = find_targets(request, session.survey, session.skips)
    available = in_rotation_order([target for target in targets if not target.skipped], visits)
    per_target = max(1, len(canaries) * len(session.queues))
    room = max(1, request.config.canaries.max_per_run // per_target)
    chosen = available if request.command == "validate" else available[:room]
    record_visits(visits, chosen, targets)
    # Canaries that can only wait for a slot must not use up the places in flight.
    chosen.sort(key=lambda target: not _has_room(target))
    skipped = [target for target in targets if target.skipped]
    # The slowest go first. Last goes any with an output list: its starter skips a pause after the input,
    # and a 25.x shadow that is still waiting on a busy schedd then delays the job by five seconds.
    in_order = sorted(canaries, key=lambda c: (c.mechanism not in ("live-stream", "spool"), c.lists_outputs))
    batch.trials = [
        _trial(canary, queue, target, session, folder)
        for target in (*chosen, *skipped[: max(1, MAX_SKIPS_LISTED // per_target)])
        for queue in session.queues
        for canary in in_order
    ]
    batch.coverage = Coverage(
        each="node" if request.nodes else request.each,
        targets=len(targets),
        skipped=len(skipped),
        deferred=len(available) - len(chosen),
    )
    if batch.coverage.deferred:
        batch.notes.append(
            f"the cap of {count(request.config.canaries.max_per_run, 'canary', 'canaries')} leaves "
            f"{batch.coverage.deferred} of {len(targets)} targets to later runs"
        )


def _has_room(target: Target) -> bool:
    return any(s.state == "Unclaimed" and s.cpus > 0 for machine in target.members for s in machine.slots)


def _trial(canary: Canary, queue: Queue, target: Target, session: Session, folder: Path) -> Trial:
    result = CanaryResult(
        name=canary.name,
        node=target.node or None,
        version=target.version or None,
        os=target.os or None,
        schedd=queue.name,
        target=target.key,
    )
    spooled = canary.mechanism == "spool" or not queue.local
    trial = Trial(canary=canary, result=result, constraint=target.constraint, spooled=spooled)
    reason = target.skipped or (_NOT_WHEN_SPOOLED.get(canary.mechanism or "") if spooled else None)
    if not reason and canary.mechanism in ("shared-fs", "url") and not spooled:
        obstacles = {machine.name: _sharing_obstacle(machine, session, folder) for machine in target.members}
        sharing = [name for name, obstacle in obstacles.items() if not obstacle]
        trial.shares_files = len(sharing) == len(obstacles)
        if canary.mechanism == "shared-fs":
            reason = _container(session) or (None if sharing else next(iter(obstacles.values())))
            if not trial.shares_files:
                among = one_of("TARGET.Machine", sharing[:MAX_NAMED_NODES])
                trial.constraint, trial.shares_files = all_of(target.constraint, among), True
    if reason:
        result.outcome, result.reason, trial.done = "skipped", reason, True
    return trial


def _sharing_obstacle(machine: Machine, session: Session, folder: Path) -> Optional[str]:
    for knob, theirs in (
        ("FILESYSTEM_DOMAIN", machine.ad.file_system_domain),
        ("UID_DOMAIN", machine.ad.uid_domain),
    ):
        if theirs.lower() != session.local[knob].lower():
            return f"the node does not share the probe's files: its {knob} is {theirs or 'not set'}"
    if session.request.config.canaries.shared_dir:
        return None
    # By default, daemons that run as root give each job a /tmp and a /var/tmp of its own.
    hidden = folder.is_relative_to("/tmp") or folder.is_relative_to("/var/tmp")
    masters = (ad for ad in session.survey.of_type("DaemonMaster") if ad.machine == machine.name)
    if not machine.is_this_host or (hidden and any(ad.real_uid == 0 for ad in masters)):
        return "no folder is known to be shared with the node; set canaries.shared_dir"
    return None


def _container(session: Session) -> Optional[str]:
    keys = {key.lower() for key in session.request.config.submit}
    return "canaries run in a container here" if keys & {"container_image", "docker_image"} else None
