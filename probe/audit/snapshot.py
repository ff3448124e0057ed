"""All that the audit's rules may know. It is plain data, read before any rule runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Optional

from probe.audit.failures import JobFailure, failures_in
from probe.audit.host import HostFacts
from probe.audit.outcomes import EndedAttempt, outcomes_in, running_in
from probe.audit.queues import QueueView
from probe.audit.work import Work
from probe.bindings.records import Slot
from probe.catalogue import Catalogue
from probe.config import AuditSettings
from probe.judge import Attempt, Disruption, Excused, Facts, Place, Timers, judge
from probe.judge.timers import SLACK_SECONDS
from probe.model import CanaryResult, Excuse
from probe.pool.availability import skip_reason
from probe.pool.disruptions import in_survey
from probe.pool.starts import Start
from probe.pool.survey import Machine, Survey
from probe.state.memory.records import PoolState


class JoblessClaim(NamedTuple):
    """A slot for which its schedd had no job, at the first look and at a second."""

    slot: Slot
    seconds: float  # for how long that is proved
    direct: bool  # its startd was asked, and not only the collector


@dataclass
class Snapshot:
    survey: Survey
    settings: AuditSettings
    catalogue: Catalogue
    now: float  # by the collector's clock
    pool: str = ""  # the collector, if commands must name it
    claim_grace: float = 0
    queues: Sequence[QueueView] = ()
    claims: Sequence[JoblessClaim] = ()
    host: HostFacts = field(default_factory=HostFacts)
    starts: Sequence[Start] = ()  # remembered from earlier runs
    canaries: Sequence[CanaryResult] = ()  # this run's, once they have been judged
    timers: Timers = field(default_factory=Timers)
    known: PoolState = field(default_factory=PoolState)  # the memory, before this run's jobs are added
    host_offset: float = 0  # how far this host's clock is ahead of the collector's

    def in_service(self, node: str) -> Optional[Machine]:
        """None for a node that is draining or has gone, and so takes no more jobs."""
        machine = self.survey.machines.get(node)
        return machine if machine and not skip_reason(machine, self.survey, self.settings.stale_ad) else None

    @cached_property
    def facts(self) -> Facts:
        return Facts((*in_survey(self.survey, self.starts), *self._quarantines(), *self._departures()))

    @cached_property
    def _reported(self) -> list[JobFailure]:
        return list(failures_in(self.queues, self.survey, self.catalogue))

    @cached_property
    def failures(self) -> list[JobFailure]:
        """Users' failed attempts, as the judge has answered for them."""
        for failure in self._reported:
            node = failure.attempt.node
            # A lost connection is noticed only when a lease runs out, and its cause may show later still.
            ended = None if failure.interrupted else failure.ended or None
            failure.excuse = self._excuse(
                failure.symptom, failure.job.id, failure.view, node, failure.began, ended
            )
            record = self.known.quarantines.get(node)
            opened = record.opened(self.now + self.host_offset) - self.host_offset if record else 0
            failure.excused = bool(failure.excuse or 0 < failure.ended < opened)
        return self._reported

    @cached_property
    def outcomes(self) -> list[EndedAttempt]:
        def counts(each: EndedAttempt) -> bool:
            if each.ending.passed or each.failure:
                return True
            began, ended = each.ending.began, each.ending.ended
            return not self._excuse("black-hole-node", each.job.id, each.view, each.node, began, ended)

        return list(filter(counts, outcomes_in(self.queues, self.failures)))

    @cached_property
    def work(self) -> Work:
        return self.work_after(self.known)

    def work_after(self, known: PoolState) -> Work:
        context = self.survey, self.settings, self.timers, self.now, self.host_offset
        return Work(known, self.outcomes, lambda: running_in(self.queues, self.now), *context)

    def _excuse(
        self, symptom: str, job: str, view: QueueView, node: str, began: float, ended: Optional[float]
    ) -> Optional[Excuse]:
        schedd = view.queue.ad.machine or view.queue.name
        # Take back the slack that the judge allows: what was over cannot have hurt a job that began later.
        began = began and began + SLACK_SECONDS + 1  # times are whole seconds
        attempt = Attempt(job=job, schedd=schedd, node=node, began=began, ended=ended, symptom=symptom)
        failure = attempt.failure(self.now)
        answer = judge(failure, self.facts, self.timers, self.catalogue, self.now)
        return answer.record(failure) if isinstance(answer, Excused) else None

    def _departures(self) -> Iterator[Disruption]:
        cut_off = {failure.attempt.node for failure in self._reported if failure.interrupted}
        for node in cut_off - self.survey.machines.keys() - {""}:
            yield Disruption("reset", Place(node, "startd"), self.now, None, "the node has left the pool")

    def _quarantines(self) -> Iterator[Disruption]:
        for node, record in self.known.quarantines.items():
            if record.since:
                start, end = record.since - self.host_offset, record.until - self.host_offset
                yield Disruption("closed", Place(node, "startd"), start, end, "the node was in quarantine")
