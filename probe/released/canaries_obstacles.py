"""`Obstacles`, on top of the reader and the rules that have replaced it."""

from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.matching import Fit, Fits
from probe.bindings.records import Daemon, Job, Match
from probe.canaries.judging.idle import reason_for
from probe.canaries.judging.idle_facts import Idle
from probe.canaries.running.gatherer import Gatherer
from probe.canaries.running.negotiator import NegotiatorReader
from probe.canaries.running.obstacles import ObstacleReader
from probe.deadline import Deadline
from probe.model import Finding
from probe.pool.session import Session
from probe.state.batch import Batch, Trial

MAX_NODES_ASKED = 3


class Obstacles:
    def __init__(
        self,
        session: Session,
        queue: Queue,
        idle: list[tuple[Trial, Job]],
        batch: Batch,
        gatherer: Gatherer,
        negotiator: Optional[Daemon],
    ) -> None:
        self._reader = ObstacleReader(session, queue, gatherer, NegotiatorReader(session))
        self._catalogue = session.catalogue
        self._idle = idle
        self._batch = batch

    def find(self, trial: Trial, job: Job, match: Match, deadline: Deadline) -> Optional[Finding]:
        if match.verdict not in ("free", "full"):
            return None
        fit = Fit(verdict=match.verdict, machines=match.machines)
        facts = self._reader.read(self._idle, Fits({job.cluster_id: fit}), self._batch, deadline)
        peers = [job, *(peer for other, peer in self._idle if other.result.target == trial.result.target)]
        reason = reason_for(Idle(trial, job, fit, peers, facts, self._catalogue))
        return reason.finding if reason and reason.shown else None
