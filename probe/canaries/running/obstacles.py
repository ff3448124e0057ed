"""Read what may keep one schedd's canaries idle. `judging.idle` says what it means."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Optional

from probe.bindings.ads.canaries import SlotPlace
from probe.bindings.ads.waits import MatchmakingAd
from probe.bindings.client import ASK_SECONDS, CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import PARENT_SLOTS, all_of, one_of, quote
from probe.bindings.matching import Fits
from probe.bindings.records import Job, machine_of
from probe.canaries.judging.idle_facts import PoolFacts, ScheddLog
from probe.canaries.judging.matchmaking import last_advertised
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.gatherer import Gatherer
from probe.canaries.running.negotiator import NegotiatorReader
from probe.collect import daemon_logs
from probe.collect.evidence import STAMP_LENGTH, shortened
from probe.deadline import Deadline, OutOfTime
from probe.judge.timers import BLOCKED_SECONDS
from probe.logs.times import epoch_of
from probe.model import Evidence
from probe.pool.availability import has_room
from probe.pool.session import Session
from probe.state.batch import Batch, Trial

SAMPLE_NODES = 50
_FREE = '(State == "Unclaimed" || State == "Backfill") && Cpus > 0 && Memory > 0'
_CONSTRAINTS = "NEGOTIATOR_(SLOT|SUBMITTER|JOB)_CONSTRAINT|COLLECTOR_REQUIREMENTS"
_SCHEDD_START_KNOBS = "START_VANILLA_UNIVERSE"
Canaries = Sequence[tuple[Trial, Job]]


def is_slow(queue: Queue) -> bool:
    return queue.slowest > BLOCKED_SECONDS / 2


class ObstacleReader:
    def __init__(
        self, session: Session, queue: Queue, gatherer: Gatherer, negotiators: NegotiatorReader
    ) -> None:
        self._session = session
        self._queue = queue
        self._gatherer = gatherer
        self._negotiators = negotiators
        self._flocks: Optional[bool] = None
        self._has_settings = False
        self._constraints: dict[str, str] = {}
        self._schedd_start: dict[str, str] = {}
        self._hidden: frozenset[str] = frozenset()
        self._negotiator: Optional[MatchmakingAd] = None  # the pool's only one

    def fits(self, idle: Canaries, batch: Batch, deadline: Deadline) -> Fits:
        """A sample of the nodes nearly always shows that a canary fits, so the rest are seldom fetched."""
        machines, trials = self._session.survey.machines, [trial for trial, _ in idle]
        own = {t.result.node or t.result.target for t in trials if t.pinned or t.result.node}
        pinned = [job.cluster_id for trial, job in idle if trial.pinned]
        searches: list[tuple[str, list[str]]] = [(one_of("Machine", own), [])]
        if len(pinned) < len(idle):
            roomy = [name for name, machine in machines.items() if has_room(machine)]
            spread = list(machines)[:: len(machines) // SAMPLE_NODES + 1]
            sample = one_of("Machine", {*own, *roomy[:SAMPLE_NODES], *spread})
            searches = [(sample, ["free"])] if len(roomy) > SAMPLE_NODES else []
            searches += [(f"{_FREE} || {sample}", ["free", "full"])] if len(machines) > SAMPLE_NODES else []
            searches.append(("", []))
        found = self._queue.call(
            "matching.fits",
            Fits,
            deadline,
            constraint=own_jobs(batch, trials),
            pool=self._session.collector.address,
            searches=[(all_of(PARENT_SLOTS, slots), final) for slots, final in searches],
            pinned=pinned,
        )
        self._session.bindings.load.queries += found.requests
        return found

    def read(self, idle: Canaries, fits: Fits, batch: Batch, deadline: Deadline) -> PoolFacts:
        session, queue, now = self._session, self._queue, time.time()
        survey, timers = session.survey, session.timers
        submitted = min(trial.result.submitted or now for trial, _ in idle)
        verdicts = {fit.verdict for fit in fits.by_cluster.values()}
        broken = {name for fit in fits.by_cluster.values() if fit.broken for name in fit.machines}
        lately = 2 * timers.cycle + BLOCKED_SECONDS
        own = (trial for trial in batch.trials if trial.started and trial.result.schedd == queue.name)
        starts = [(trial, min(trial.marks.values(), default=trial.result.submitted or 0)) for trial in own]
        starts = [(trial, at) for trial, at in starts if at >= submitted - lately]
        dated = (job for _, job in idle if job.server_time)
        ages = [job.server_time - max(job.last_rej_match_time, job.first_job_match_date) for job in dated]
        facts = PoolFacts(
            now,
            timers,
            queue.ad,
            slow_schedd=is_slow(queue),
            started=[trial for trial, _ in starts if all(trial is not other for other, _ in idle)],
            pilots=frozenset(name for name, machine in survey.machines.items() if machine.transient),
            negotiated=any(now - at < lately for _, at in starts) or any(age < lately for age in ages),
            refilling=survey.refilling,
            none_can_start=bool(broken) and broken >= set(survey.machines),
            named=frozenset(m.name for m in map(survey.machine, session.request.nodes) if m),
            constraints=self._constraints,
            schedd_gates=self._schedd_start,
            hidden=self._hidden,
        )
        unmatched = (fits.by_cluster.get(job.cluster_id) for trial, job in idle if not trial.pinned)
        if any(fit and fit.verdict not in ("free", "full") for fit in unmatched):
            left = fits.machines < len(survey.machines) or not survey.machines
            facts.slots_may_come = bool(left or facts.pilots or facts.refilling) or self._may_flock(deadline)
        if "free" in verdicts or ("full" in verdicts and not facts.negotiated):
            facts.log = self._schedd_log(idle, fits, submitted)
            with suppress(OutOfTime):
                self._read_matchmaking(facts, {job.submitter for _, job in idle}, deadline)
        return facts

    def read_settings(self, facts: PoolFacts, free: set[str], deadline: Deadline) -> None:
        """Once in a run, and only for a stall: each setting costs a request."""
        if not self._has_settings:
            self._has_settings, patience = True, deadline.within(2 * ASK_SECONDS)
            with suppress(CondorError, OutOfTime):
                self._schedd_start = self._queue.settings(_SCHEDD_START_KNOBS, patience)
                if self._negotiator:
                    self._constraints = self._queue.settings(_CONSTRAINTS, patience, of=self._negotiator)
                if constraint := self._constraints.get("NEGOTIATOR_SLOT_CONSTRAINT"):
                    wanted = all_of(PARENT_SLOTS, one_of("Machine", free), constraint)
                    seen = self._session.collector.ads(SlotPlace, "Startd", patience, wanted)
                    self._hidden = frozenset(free - {slot.machine for slot in seen})
        facts.constraints, facts.schedd_gates, facts.hidden = (
            self._constraints,
            self._schedd_start,
            self._hidden,
        )

    def _read_matchmaking(self, facts: PoolFacts, submitters: set[str], deadline: Deadline) -> None:
        survey, name = self._session.survey, quote(self._queue.name)
        wanted = (
            f"{one_of('MyType', ['Negotiator', 'Collector'])} || IsAccountingGroup is true"
            f' || (MyType == "Scheduler" && Name == {name})'
            f' || (MyType == "Submitter" && ScheddName == {name})'
        )
        ads = self._session.collector.ads(MatchmakingAd, "Any", deadline, wanted)

        def of_type(my_type: str) -> list[MatchmakingAd]:
            return [ad for ad in ads if ad.my_type == my_type]

        shift = time.time() - survey.now
        facts.listed = next(iter(of_type("Scheduler")), None)
        facts.listed_at = facts.listed.last_heard_from + shift if facts.listed else 0
        advertised = last_advertised(of_type("Submitter"), submitters)
        facts.advertised_at = advertised and advertised + shift
        facts.groups = of_type("Accounting")
        if {ad.started for ad in of_type("Collector")} - {ad.started for ad in survey.of_type("Collector")}:
            facts.refilling |= replace(survey, daemons=[*of_type("Collector")]).refilling
        negotiators = of_type("Negotiator")
        self._negotiator = negotiators[0] if len(negotiators) == 1 else None
        facts.negotiators = self._negotiators.read(negotiators, deadline)

    def _schedd_log(self, idle: Canaries, fits: Fits, submitted: float) -> Optional[ScheddLog]:
        if not self._queue.local:
            return None
        try:
            log = self._gatherer.access_point_log("SCHEDD_LOG")
        except OSError:
            return None
        source = self._session.local["SCHEDD_LOG"]
        since = max(submitted, time.time() - self._session.timers.matching) - 1

        def recent(lines: daemon_logs.Excerpt) -> list[Evidence]:
            stamped = ((number, text, text[:STAMP_LENGTH]) for number, text in sorted(lines.items())[-20:])
            return [
                Evidence(text=shortened(text), source=source, line=number, kind="SchedLog", time=stamp)
                for number, text, stamp in stamped
                if (epoch_of(stamp) or since) >= since
            ]

        by_node: dict[str, daemon_logs.Excerpt] = {}
        for _, job in idle:
            for slot, lines in daemon_logs.refused_claims(log, job.id).items():
                by_node.setdefault(machine_of(slot), {}).update(lines)
        # In a deep queue, users' jobs win such a node in every cycle, and it is their claims that fail.
        free = (fit.machines for fit in fits.by_cluster.values() if fit.verdict == "free")
        for node in {machines[0] for machines in free if len(machines) == 1}:
            by_node.setdefault(node, {}).update(daemon_logs.unanswered_claims(log, node))
        claims = {node: found for node, lines in by_node.items() if (found := recent(lines))}
        visits, refused = map(recent, daemon_logs.negotiations(log))
        limits = recent(log.where("No more jobs can be run|no more can run"))
        return ScheddLog(claims, len(visits), refused, recent(daemon_logs.failed_updates(log)), limits)

    def _may_flock(self, deadline: Deadline) -> bool:
        if self._flocks is None:
            with suppress(CondorError):
                self._flocks = bool(self._queue.settings("FLOCK_(TO|COLLECTOR_HOSTS)", deadline))
        return bool(self._flocks)
