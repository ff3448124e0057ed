"""What keeps a canary from a slot that suits it: other work, a silent startd or a refused claim."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Optional

from probe.bindings.ads.canaries import GroupAccount
from probe.bindings.client import CondorError
from probe.bindings.daemons import Collector, Queue
from probe.bindings.records import Daemon, Job, Match, machine_of
from probe.canaries.judging.waits import quota_reached
from probe.canaries.running.gatherer import Gatherer
from probe.collect import daemon_logs
from probe.collect.reaching import startd_is_silent
from probe.deadline import Deadline
from probe.investigation.cause import restated
from probe.investigation.network import why_not_negotiated
from probe.model import Evidence, Finding
from probe.pool.session import Session
from probe.state.batch import Batch, Trial
from probe.wording import natural_order

MAX_NODES_ASKED = 3
_STAMP_LENGTH = len("12/31/25 23:59:59")


class Obstacles:
    """One look at one schedd's idle canaries."""

    def __init__(
        self,
        session: Session,
        queue: Queue,
        idle: list[tuple[Trial, Job]],
        batch: Batch,
        gatherer: Gatherer,
        negotiator: Optional[Daemon],
    ) -> None:
        self._session = session
        self._queue = queue
        self._idle = idle
        self._gatherer = gatherer
        self._negotiator = negotiator
        self._started = [trial.result for trial in batch.trials if trial.started]
        self._worked = {result.node for result in self._started}
        self._silent: dict[str, Optional[CondorError]] = {}
        self._groups: Optional[list[GroupAccount]] = None

    def find(self, trial: Trial, job: Job, match: Match, deadline: Deadline) -> Optional[Finding]:
        if match.verdict == "full":
            return self._session.observed("pool-busy", match.explanation, "slot ads")
        if match.verdict != "free":
            return None
        # A cycle gives a partitionable slot to one job and rejects the rest, so a target's canaries
        # are judged together.
        peers = [peer for other, peer in self._idle if other.result.target == trial.result.target]
        matched = min((peer.first_job_match_date for peer in peers if peer.first_job_match_date), default=0)
        # Before 24.2 no ad shows a match. A job that its submitter's cycles never turn down has had one.
        undated = natural_order(self._queue.ad.version) < natural_order("24.2")
        if undated and self._started and not all(peer.last_rej_match_time for peer in peers):
            matched = max(peer.entered_current_status for peer in peers)
        suspects = [node for node in match.machines if node not in self._worked]
        if trial.result.target != trial.result.node:  # the sample of free nodes may not hold the bad one
            suspects += [node for node in self._refusals if node not in self._worked]
        for node in suspects:
            tried = node in self._refusals or (matched and match.machines == [node])
            if tried and (fault := self._silent_startd(node, deadline) or self._refused_claim(node)):
                return fault
        if matched and suspects == match.machines and self._cycles_since(matched):
            return self._session.observed(
                "claim-activation-failed",
                "it is matched to a free slot, cycle after cycle, but no claim follows",
                f"job {job.id}",
                nodes=suspects if len(suspects) == 1 else [],
                likely="The startd refuses the schedd's claim; SchedLog and StartLog say why.",
            )
        served = matched or any(result.target == trial.result.target for result in self._started)
        reason = max(peers, key=lambda peer: peer.last_rej_match_time).last_rej_match_reason.strip()
        if reason and not (served and "no match found" in reason):
            return self._session.observed(
                "pool-busy", f"the negotiator turns it down: {reason}", f"job {job.id}"
            )
        return self._at_the_schedd(job) or (None if served else self._over_quota(job, deadline))

    def _over_quota(self, job: Job, deadline: Deadline) -> Optional[Finding]:
        """The negotiator passes over a group with no quota in silence."""
        if (
            not self._negotiator
            or self._negotiator.last_negotiation_cycle_time0 <= job.entered_current_status
        ):
            return None
        if self._groups is None:
            self._groups = self._session.collector.ads(
                GroupAccount, "Any", deadline, "IsAccountingGroup is true"
            )
        reason = quota_reached(job.accounting_group, self._groups)
        return self._session.observed("pool-busy", reason, "accounting ads") if reason else None

    def _cycles_since(self, moment: float) -> bool:
        """Whether two whole cycles have passed, and any claim has had time to go through."""
        return bool(self._negotiator and self._negotiator.last_negotiation_cycle_time1 > moment + 10)

    @cached_property
    def _refusals(self) -> dict[str, daemon_logs.Excerpt]:
        """By node, SchedLog's lines about failed claims for these canaries."""
        found: dict[str, daemon_logs.Excerpt] = {}
        with suppress(OSError):
            for _, job in self._idle if self._queue.local else ():
                log = self._gatherer.access_point_log("SCHEDD_LOG")
                for slot, lines in daemon_logs.refused_claims(log, job.id).items():
                    found.setdefault(machine_of(slot), {}).update(lines)
        return found

    def _silent_startd(self, node: str, deadline: Deadline) -> Optional[Finding]:
        machine = self._session.survey.machine(node)
        if machine and node not in self._silent and len(self._silent) < MAX_NODES_ASKED:
            startd = Collector(self._session.bindings, machine.ad.my_address)
            self._silent[node] = startd_is_silent(startd, deadline)
        if not self._silent.get(node):
            return None
        summary = f"the startd is advertised but does not answer ({self._silent[node]})"
        return self._session.observed("daemon-unreachable", summary, node, nodes=[node], daemon="startd")

    def _refused_claim(self, node: str) -> Optional[Finding]:
        lines = sorted(self._refusals.get(node, {}).items())
        # A startd also turns a claim down when another took the slot first, but not time after time.
        persistent = len({text[:_STAMP_LENGTH] for _, text in lines}) > 2
        if not lines or not (persistent or re.search("DENIED|AUTHENTICATE", lines[-1][1])):
            return None
        reason = re.split(r"> for [^ :]+: ", lines[-1][1])[-1].strip()
        symptom, source = "claim-activation-failed", self._session.local["SCHEDD_LOG"]
        return self._session.catalogue.finding(
            symptom,
            f"the startd refuses the schedd's claim: {reason}",
            nodes=[node],
            proved="The negotiator made the match, and the claim on the slot failed.",
            evidence=[
                Evidence(text=text, source=source, line=number, kind="SchedLog", node=node, symptom=symptom)
                for number, text in lines[-2:]
            ],
        )

    def _at_the_schedd(self, job: Job) -> Optional[Finding]:
        name = self._queue.name
        failed = self._negotiator.last_negotiation_cycle_submitters_failed0 if self._negotiator else ""
        submitter = (
            f"{job.accounting_group}@{job.user.partition('@')[2]}" if job.accounting_group else job.user
        )
        if job.user and submitter in re.split(r"[,\s]+", failed):
            summary = f"the negotiator cannot negotiate with schedd {name} for {submitter}"
            return self._why_not_negotiated(
                self._session.observed("daemon-unreachable", summary, "negotiator ad", scope="access-point")
            )
        ad = next((ad for ad in self._session.survey.of_type("Scheduler") if ad.name == name), self._queue.ad)
        if ad.max_jobs_running is not None and ad.shadows_running >= ad.max_jobs_running:
            summary = f"schedd {name} is at its MAX_JOBS_RUNNING of {ad.max_jobs_running}"
            return self._session.observed("pool-busy", summary, "schedd ad")
        return None

    def _why_not_negotiated(self, finding: Finding) -> Finding:
        """The schedd answers the probe, so it is up. Its log shows whether the negotiator gets through."""
        if not self._queue.local or not self._negotiator:
            return finding
        try:
            served, refused = daemon_logs.negotiations(self._gatherer.access_point_log("SCHEDD_LOG"))
        except OSError:
            return finding
        ends = self._negotiator.machine, self._queue.ad.machine or self._queue.name
        cause = why_not_negotiated(*ends, served=bool(served), refusal=next(iter(refused.values()), ""))
        catalogue = self._session.catalogue.at(schedd=self._queue.name, job_left=True)
        return restated(finding, cause, catalogue) if cause else finding
