"""Follow canaries through a compute element, where only the job's ad can be seen."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

from msgspec import structs

from probe.bindings.ads.ce_ads import RoutedJob, RouteLoad
from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.expressions import of_sandbox
from probe.bindings.records import COMPLETED, HELD, IDLE, REMOVED, Job
from probe.canaries.judging import ce_jobs, rulings
from probe.canaries.judging.ce_jobs import Worker
from probe.canaries.judging.ce_waits import RouterLoad, why_it_waits
from probe.canaries.judging.events import Story, ad_tells_of_failure, end_in_ad
from probe.canaries.judging.verify import reported
from probe.canaries.judging.waits import as_warning
from probe.canaries.running.judge import Judge
from probe.canaries.running.sandbox import NO_DIRECTORIES
from probe.catalogue.codes import SPOOLING, USER_HOLD
from probe.collect.evidence import from_ad
from probe.deadline import Deadline
from probe.judge import Answer, Counts, Excused, Facts, Failure, LookAgain, Place, Timers, judge
from probe.judge.timers import SLACK_SECONDS
from probe.model import Finding
from probe.pool.ce_router import look_at_router
from probe.pool.disruptions import in_survey
from probe.state.batch import Trial
from probe.wording import count

_LOOPS = "shadow-exception-loop"


class Routing:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._session, self._batch, self._deadline = judge.session, judge.batch, judge.deadline
        self._began = time.time()
        self._waiting: dict[str, RoutedJob] = {}  # the last ad of each unfinished canary, by sandbox
        self._seen_untaken: set[str] = set()

    def follow(self, trial: Trial, queue: Queue, job: Optional[Job]) -> None:
        """Call with a fresh ad, or None if the queue no longer has the job."""
        job = job or self._removed_unseen(trial, queue)
        if not isinstance(job, RoutedJob):
            self._judge.follow_ad(trial, queue, job)
            return
        self._note_progress(trial, job)
        if job.job_status == COMPLETED and job.managed != "External":  # until then, output may be missing
            self._finished(trial, queue, job)
        elif noted := ce_jobs.from_note(job):
            self._restarted(trial, *noted)
        elif job.job_status == HELD and job.hold_reason_code != SPOOLING:
            self._held(trial, job)
        elif job.job_status == REMOVED and ce_jobs.keeps_restarting(job):
            self._restarted(trial, job, Worker())
        elif job.job_status == REMOVED:
            self._removed(trial, job)
        elif ce_jobs.keeps_restarting(job):
            self._await_note(trial, queue, job)
        else:
            self._waiting[trial.sandbox] = job

    def examine(self, queue: Queue, trials: list[Trial], deadline: Deadline) -> None:
        """Say why these canaries wait, and fail those whose reason has lasted."""
        waiting = [(t, self._waiting[t.sandbox]) for t in trials if t.sandbox in self._waiting]
        if not waiting:
            return
        jobs, load = [job for _, job in waiting], RouterLoad()
        router = look_at_router(queue, deadline)
        if not all(job.managed for job in jobs):
            # A grid route's copy of a job is in the same queue, and is managed too.
            held = 'Managed is "External" && RoutedFromJobId is undefined'
            taken = queue.records("jobs", RouteLoad, deadline, constraint=held)
            load = RouterLoad(len(taken), sum(job.job_status == IDLE for job in taken))
        timers = router.timers(self._session.timers)
        for trial, job in waiting:
            spooling = job.job_status == HELD
            delay = None if spooling else why_it_waits(job, jobs, router, load)
            now, trial.waiting_on = time.time(), None
            trial.suspected = {delay.kind: trial.suspected.get(delay.kind, now)} if delay else {}
            if delay:
                failure = delay.failure(queue.ad.machine, trial.suspected[delay.kind], now)
                answer = self._ask(trial, failure, timers) if delay.outlasts else None
                finding = delay.finding(job, self._session.catalogue)
                if isinstance(answer, Counts):
                    self._judge.fail(trial, finding)
                # The runner drops a retry that has `waiting_on`, so a retry gets none.
                elif delay.shown and not trial.optional and not isinstance(answer, Excused):
                    trial.waiting_on = as_warning(finding)

    def _removed_unseen(self, trial: Trial, queue: Queue) -> Optional[RoutedJob]:
        """A job that the element's policy removes can leave the queue between two looks."""
        age = int(time.time() - (trial.result.submitted or 0) + SLACK_SECONDS)
        # Only a removed job ends the scan, as a completed one may enter the history days late.
        older = f"JobStatus == {REMOVED} && EnteredCurrentStatus < time() - {age}"
        question = {"constraint": of_sandbox(trial.sandbox), "since": older}
        with suppress(CondorError):
            gone = queue.records("history", RoutedJob, self._deadline, limit=1, **question)
            return next((job for job in gone if job.job_status == REMOVED), None)
        return None

    def _note_progress(self, trial: Trial, job: RoutedJob) -> None:
        now, submitted = time.time(), trial.result.submitted or 0
        self._waiting.pop(trial.sandbox, None)
        if not job.managed:
            self._seen_untaken.add(trial.sandbox)
        elif trial.sandbox in self._seen_untaken or submitted >= self._began:
            trial.marks.setdefault("taken", now)
        if ce_jobs.is_routed(job):
            trial.marks.setdefault("routed", now)
        if job.num_shadow_starts or job.job_current_start_date or job.job_status not in (IDLE, HELD, REMOVED):
            trial.advance("started")
        trial.result.phases = ce_jobs.phases(job, submitted, trial.marks.get("taken"), now)

    def _ask(self, trial: Trial, failure: Failure, timers: Timers) -> Answer:
        session = self._session
        facts = Facts(tuple(in_survey(session.survey)))
        answer = judge(failure, facts, timers, session.catalogue, failure.seen)
        if isinstance(answer, LookAgain):
            self._judge.look_again[trial.sandbox] = answer.at
        elif isinstance(answer, Excused) and (excuse := answer.record(failure)) not in session.excuses:
            session.excuses.append(excuse)
        return answer

    def _await_note(self, trial: Trial, queue: Queue, job: RoutedJob) -> None:
        """The batch job is about to hold itself, and so to say where and why it restarts."""
        now, place = time.time(), Place(queue.ad.machine, "job_router")
        failure = Failure(_LOOPS, (place,), trial.marks.setdefault("restarting", now), now, "policy")
        last_look = self._deadline.remaining < SLACK_SECONDS and not self._session.request.carry_over
        if last_look or isinstance(self._ask(trial, failure, self._session.timers), Counts):
            self._restarted(trial, job, Worker())

    def _finished(self, trial: Trial, queue: Queue, job: RoutedJob) -> None:
        assert trial.manifest
        if not self._judge.retrieve(trial, queue):
            return
        submitted = trial.result.submitted or 0
        if submitted < self._began:  # the wait for this run to collect it is no part of its turnaround
            ended = ce_jobs.on_this_clock(job.completion_date, job, submitted, time.time())
            trial.marks["end"] = ended or time.time()
        with self._session.request.account.files():
            where = reported(Path(trial.sandbox), trial.manifest).get("where", "")
        self._place(trial, ce_jobs.place_reported(where))
        self._judge.finish(trial, queue, end_in_ad(job, job.exit_signal))
        left_out = trial.canary.has_directories and queue.batch_system != "htcondor"
        if left_out and trial.result.outcome == "passed":
            trial.result.reason = f"only plain files were tried, as {NO_DIRECTORIES}"

    def _held(self, trial: Trial, job: RoutedJob) -> None:
        which = f"routed job {job.routed_to_job_id}" if job.hold_copied_from_target_job else "job"
        if job.hold_reason_code == USER_HOLD:
            summary = f"someone has held the {which}: {job.hold_reason}"
            trial.waiting_on = self._session.observed("policy-hold", summary, f"job {job.id}", "WARNING")
        elif not job.managed and "route-full" in trial.suspected:
            reason = f"the element held it while its route was full: {job.hold_reason}"
            self._judge.conclude(trial, "pending", reason)
            trial.waiting_on = self._session.observed("pool-busy", reason, f"job {job.id}")
        else:
            self._place(trial, ce_jobs.place_in_reason(job.hold_reason))
            self._fail(trial, self._cause(trial, job), f"the {which} is held")

    def _restarted(self, trial: Trial, job: RoutedJob, place: Worker) -> None:
        if job.vacate_reason_code and not ad_tells_of_failure(job, 0):
            self._judge.set_aside(trial, f"the batch system sent it away: {job.vacate_reason}")
            return
        self._place(trial, place)
        starts = count(job.num_shadow_starts, "time")
        if from_ad(job):
            cause = self._cause(trial, job)
        else:
            text = f"it was sent to a slot {starts}, and the batch system does not say why it ended"
            cause = rulings.observed(trial, _LOOPS, text, f"job {job.id}", self._session.catalogue)
        self._fail(trial, cause, f"the routed job {job.routed_to_job_id} keeps restarting")

    def _removed(self, trial: Trial, job: RoutedJob) -> None:
        """HTCondor-CE removes a job that has lost its slot, whether it was preempted or its starter died."""
        if not job.num_job_starts or "SYSTEM_PERIODIC_REMOVE" not in job.remove_reason:
            self._judge.removed(trial, job.remove_reason)
            return
        others = (t for t in self._batch.trials if t.result.schedd == trial.result.schedd)
        others_pass = any(other.result.outcome == "passed" for other in others)
        losses = trial.interruptions + 1
        if ce_jobs.keeps_dying(job, losses, others_pass=others_pass):
            text = f"it lost its slot after starting, {count(losses, 'time')} in a row: {job.remove_reason}"
            self._judge.fail_with(trial, _LOOPS, text, f"job {job.id}")
        else:
            self._judge.set_aside(trial, f"it was removed after it had started: {job.remove_reason}")

    def _cause(self, trial: Trial, job: RoutedJob) -> Finding:
        evidence = [structs.replace(item, node=trial.result.node or "") for item in from_ad(job)]
        catalogue = self._session.catalogue.at(schedd=trial.result.schedd, job_left=True)
        return rulings.failure_in(evidence, trial, Story(), job, catalogue)

    def _fail(self, trial: Trial, cause: Finding, what: str) -> None:
        self._judge.fail(trial, structs.replace(cause, summary=f"{what}: {cause.summary}"))

    def _place(self, trial: Trial, place: Worker) -> None:
        """A hold reason gives only the node, whose version another canary may have learnt."""
        if not place.node:
            return
        own = trial.result
        own.node, own.version, own.os = place.node, place.version or None, place.os or None
        same = [other.result for other in self._batch.trials if other.result.node == place.node]
        known = next((result for result in same if result.version), own)
        for result in same:
            if known.version and not result.version:
                result.version, result.os = known.version, known.os
