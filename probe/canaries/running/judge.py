"""Follow each canary's events, ad and files, name its failure, and act on what the judge says of that."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Optional, Union

from msgspec import structs

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import COMPLETED, HELD, IDLE, REMOVED, RUNNING, Event, Job, machine_of
from probe.canaries.judging import preemption, rulings
from probe.canaries.judging.disruptions import NodeLook, disruptions_in
from probe.canaries.judging.events import Story, ad_tells_of_failure, end_in_ad, stage_in_ad
from probe.canaries.judging.second_tries import MAX_INTERRUPTIONS, is_repeated
from probe.canaries.judging.verify import examine, renamed
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.sandbox import EVENTS
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.follow_up import PREEMPTED_EARLY
from probe.canaries.running.gatherer import Gatherer
from probe.canaries.running.progress import Progress
from probe.canaries.running.second_look import SecondLook
from probe.catalogue import Catalogue
from probe.catalogue.codes import SPOOLING, SUBMITTED_ON_HOLD
from probe.deadline import Deadline
from probe.judge import Answer, Attempt, Contact, Disruption, Excused, Facts, LookAgain, Place, judge
from probe.judge.timers import SLACK_SECONDS, Wait
from probe.model import POOL_WIDE, Evidence, Finding, Outcome
from probe.pool.disruptions import in_survey
from probe.pool.session import Session
from probe.state.batch import Batch, Setback, Trial

# After a failure's first event, the other daemons need a moment to log their side of it.
SETTLE_SECONDS = 0.3
SETTLE_OPEN_SECONDS = 1.0
_RESTARTED = "the schedd was restarted"
_CENTRAL = tuple(Place(daemon=role) for role in POOL_WIDE)


class Judge:
    def __init__(self, session: Session, batch: Batch, deadline: Deadline) -> None:
        self.gatherer = Gatherer(session, batch, deadline)
        self.second_look = SecondLook(session, deadline)
        self.look_again: dict[str, float] = {}  # by sandbox, when the judge wants to be asked again
        self.session, self.batch, self.deadline = session, batch, deadline
        self._catalogue = session.catalogue.at(job_left=True)
        self._progress = Progress(session, deadline)
        self._failed_ads: dict[str, Job] = {}

    def follow_events(self, trial: Trial, queue: Queue) -> None:
        story = self._progress.story(trial)
        if story.failure or trial.state == "failing":
            self._begin_to_fail(trial)
            settling = SETTLE_SECONDS if story.closed or not story.failure else SETTLE_OPEN_SECONDS
            due = time.time() >= self.look_again.get(trial.sandbox, 0)
            if due and abs(time.time() - trial.failing_since) >= settling:
                self._judge_failure(trial, queue, story, patient=True)
        elif story.end:
            self.finish(trial, queue, story.end)
        elif story.removal:
            self.removed(trial, story.removal.text)

    def follow_ad(self, trial: Trial, queue: Queue, job: Optional[Job]) -> None:
        """Call with a fresh ad, or None if the queue no longer has the job."""
        if job and trial.state == "failing" and ad_tells_of_failure(job, 0):
            self._failed_ads.setdefault(trial.sandbox, job)  # an earlier run may have seen it fail
        self.follow_events(trial, queue)  # events say more, and may have come since
        if trial.done or trial.state == "failing":
            return
        if job is None:
            expired = time.time() > (trial.expires or self.batch.expires)
            reason = "it expired unfinished" if expired else "it vanished from the queue"
            self.conclude(trial, "pending", reason)
            return
        story = self._progress.story(trial)
        failing = job.job_status != REMOVED and ad_tells_of_failure(job, story.preemptions)
        # RemoteHost is the present attempt's, while the reasons in an ad are those of the one before.
        node = machine_of(job.last_remote_host) if failing and job.last_remote_host else job.node
        self._progress.place(trial, node)
        if job.num_shadow_starts:
            trial.advance("started")
        if job.job_status in (IDLE, RUNNING) and not story.stages:
            trial.stage = stage_in_ad(job, spooled=trial.spooled)
            trial.marks = {trial.stage: trial.marks.get(trial.stage, time.time())} if trial.stage else {}
        if job.job_status == COMPLETED and trial.spooled:
            if self.retrieve(trial, queue):
                self.follow_events(trial, queue)
            if trial.state in ("queued", "started"):  # the event log did not come back
                self.finish(trial, queue, end_in_ad(job))
        elif job.job_status == REMOVED and trial.spooled:
            self.removed(trial, job.remove_reason)
        elif failing:
            self._failed_ads[trial.sandbox] = job
            self._begin_to_fail(trial)
        elif job.job_status == HELD and job.hold_reason_code not in (SUBMITTED_ON_HOLD, SPOOLING):
            trial.setback, trial.result.reason = "held", f"it is held: {job.hold_reason}"
        else:
            if trial.setback == "held" or (trial.setback == "unmatched" and trial.started):
                trial.setback, trial.result.reason = "", ""
            mechanism_of(trial.canary).while_queued(trial, job, queue, self.deadline)

    def settle_now(self, trial: Trial, queue: Queue) -> None:
        """The run is ending: a failure that was seen is judged on what is known, unless a run follows."""
        if trial.state == "failing":
            story = self._progress.last_story(trial)
            self._judge_failure(trial, queue, story, patient=bool(self.session.request.carry_over))

    def weigh(
        self,
        trial: Trial,
        queue: Queue,
        symptom: str,
        node: Union[str, NodeLook] = "",
        *,
        since: Optional[float] = None,
        outlasts: Wait = "none",
        seen: Optional[float] = None,
        contacts: Sequence[Contact] = (),
        also: Sequence[Disruption] = (),
        ran_to_its_end: bool = False,
    ) -> Answer:
        """Ask the judge, after a look at the node and the schedd. A trial that is excused is set aside."""
        look = self.second_look.at(node, trial, queue) if isinstance(node, str) else node
        result, timers, now = trial.result, self.session.timers, time.time()
        submitted = result.submitted or now
        steps = [at for stage, at in trial.marks.items() if stage not in ("failure", "end")]
        attempt = Attempt(
            job=result.job,
            schedd=look.schedd.machine if look.schedd else queue.ad.machine,
            node=look.node,
            began=since or min(steps, default=submitted),
            ended=trial.marks.get("failure") or trial.failing_since or seen,
            symptom=symptom,
        )
        failure = structs.replace(attempt.failure(now, trial.interruptions), outlasts=outlasts)
        found = [*also, *disruptions_in(look, result.job, submitted, failure.seen, timers)]
        if not trial.started or outlasts != "none":  # a job that waits needs the central daemons too
            failure = structs.replace(failure, places=(*failure.places, *_CENTRAL))
            found += self._central_disruptions
        if ran_to_its_end:  # a drain or a vacate would have stopped it
            found = [each for each in found if each.kind not in ("drain", "vacate")]
        facts = Facts(
            tuple(found), (*self.second_look.contacts, *self.second_look.schedd_contacts, *contacts)
        )
        answer = judge(failure, facts, timers, self._catalogue, now)
        self.look_again.pop(trial.sandbox, None)
        if isinstance(answer, Excused):
            self.session.excuses.append(answer.record(failure))
            still_away = answer.by.end is None and answer.by.place.daemon == "startd"
            trial.avoid = look.node if still_away and look.transient else ""
            self.set_aside(trial, answer.by.reason, still_away=still_away)
        elif isinstance(answer, LookAgain):
            self.look_again[trial.sandbox] = answer.at
        return answer

    def finish(self, trial: Trial, queue: Queue, end: Event) -> None:
        """Judge a canary that has run to its end, by its files."""
        result = trial.result
        with self.session.request.account.files():
            problem, remark = examine(trial, end, self.deadline)
        if problem:
            cause = rulings.wrong_result(trial, *problem, self._catalogue_for(trial))
            answer = self.weigh(trial, queue, cause.symptom, result.node or "", ran_to_its_end=True)
            if not isinstance(answer, Excused):
                self.fail(trial, cause, doubted=isinstance(answer, LookAgain))
        elif trial.pinned and (result.node or "").lower() != result.target.lower():
            elsewhere, result.node, result.version, result.os = result.node, result.target, None, None
            self.conclude(trial, "skipped", f"the site's policy sent it to {elsewhere} instead", "unmatched")
        else:
            self.conclude(trial, "passed", remark)

    def retrieve(self, trial: Trial, queue: Queue) -> bool:
        """Fetch a spooled canary's output, or else give the trial its outcome."""
        try:
            queue.read("retrieve", type(None), self.deadline, constraint=own_jobs(self.batch, [trial]))
            trial.retrieved = True
        except CondorError as error:
            queue.jobs_once("false", self.deadline)  # if this fails too, the trouble is the schedd's
            text = f"the spooled output cannot be retrieved: {error}"
            self.fail_at_schedd(trial, queue, "output-transfer-failed", text)
        return trial.retrieved

    def fail(self, trial: Trial, cause: Finding, *, doubted: bool = False) -> None:
        """For a failure that nothing excuses. If it is in doubt, only a second try's failure counts."""
        cause, result = renamed(cause, trial, self._catalogue_for(trial)), trial.result
        result.symptom, result.reason = cause.symptom, cause.summary
        mechanism, settings = mechanism_of(trial.canary), self.session.request.config.canaries
        reason = mechanism.why_not_applicable(trial, settings)
        if not trial.cluster and any(q.optional for q in self.session.queues if q.name == result.schedd):
            # Nobody named this schedd, so its refusing the probe is no outage.
            reason = cause.summary if cause.symptom == "authentication-failed" else reason
            cause = structs.replace(cause, severity=self._catalogue.severity(cause.symptom, "WARNING"))
        if reason:
            result.symptom = None
            self.conclude(trial, "skipped", reason)
        elif (doubted or mechanism.needs_second_try(trial, settings)) and not is_repeated(trial):
            result.symptom, trial.doubtful = None, True
            self.set_aside(trial, f"it is sent again, to rule out chance: {cause.summary}")
        else:
            self.conclude(trial, "failed", cause.summary, cause=cause)

    def fail_with(self, trial: Trial, symptom: str, text: str, source: str) -> None:
        """Fail on something that the probe saw for itself."""
        self.fail(trial, rulings.observed(trial, symptom, text, source, self._catalogue_for(trial)))

    def fail_at_schedd(self, trial: Trial, queue: Queue, symptom: str, text: str) -> None:
        """For a transfer between the probe and the schedd, which that daemon's restart excuses."""
        if not isinstance(self.weigh(trial, queue, symptom), Excused):
            self.fail_with(trial, symptom, text, queue.name)

    def set_aside(self, trial: Trial, reason: str, *, still_away: bool = False) -> None:
        """It is sent again, unless its only node is away or it has been cut short too often."""
        hopeless = (still_away and trial.pinned) or trial.interruptions + 1 >= MAX_INTERRUPTIONS
        self.conclude(trial, "skipped" if hopeless else "pending", reason, "interrupted")

    def removed(self, trial: Trial, text: str) -> None:
        story, catalogue = self._progress.last_story(trial), self._catalogue_for(trial)
        self.conclude(trial, *rulings.removal(trial, text, story, catalogue, sent_on_hold=trial.sent_on_hold))

    def conclude(
        self,
        trial: Trial,
        outcome: Outcome,
        reason: str = "",
        setback: Setback = "",
        cause: Optional[Finding] = None,
    ) -> None:
        """The one place where a trial that was to be sent gets its outcome."""
        result = trial.result
        result.outcome, result.reason = outcome, reason
        trial.cause, trial.setback, trial.waiting_on = cause, setback, None
        trial.advance("judged")
        if cause:
            result.symptom = cause.symptom
            own = [item for item in cause.evidence if item.symptom and item not in result.evidence]
            result.evidence = [*own, *result.evidence] if result.evidence else cause.evidence
        if result.submitted is not None and outcome in ("passed", "failed"):
            ended = trial.marks.get("end") or trial.marks.get("failure") or time.time()
            result.turnaround = round(max(0.0, ended - result.submitted), 2)

    @cached_property
    def _central_disruptions(self) -> list[Disruption]:
        survey = self.session.survey
        shift = time.time() - survey.now
        central = (each for each in in_survey(survey) if each.place.daemon in POOL_WIDE)
        return [structs.replace(d, start=d.start + shift, end=d.end and d.end + shift) for d in central]

    def _catalogue_for(self, trial: Trial) -> Catalogue:
        return self._catalogue.at(schedd=trial.result.schedd)

    def _begin_to_fail(self, trial: Trial) -> None:
        if trial.state != "failing":
            trial.failing_since = time.time()
            self.look_again.pop(trial.sandbox, None)  # it was set for the wait, which is over
            trial.advance("failing")

    def _judge_failure(self, trial: Trial, queue: Queue, story: Story, *, patient: bool = False) -> None:
        result, job, now = trial.result, self._failed_ads.get(trial.sandbox), time.time()
        slot = story.slot or (job.last_remote_host or job.remote_host if job else "")
        if story.preemptions and not (story.node or job or trial.pinned):  # that was another attempt's node
            result.node = result.version = result.os = None
        look = self.second_look.at(result.node or "", trial, queue, slot) if trial.started else NodeLook()
        early, also = preemption.looks_like_one(story, job), []
        if early and not (look.runs or trial.interruptions) and self.gatherer.shows_preemption(trial, slot):
            place = Place(job=result.job)
            also = [Disruption("vacate", place, result.submitted or now, now, PREEMPTED_EARLY)]
        if story.schedd_restart:
            proof = Evidence(text=" ".join(story.schedd_restart.text.split()), source=EVENTS, job=result.job)
            moment = trial.marks.get("failure", trial.failing_since)
            also.append(Disruption("restart", Place(job=result.job), moment, moment, _RESTARTED, proof))
        result.unread = []
        self.gatherer.gather(trial, job, slot, logs_here=queue.local, look=look)
        cause = rulings.failure_in(result.evidence, trial, story, job, self._catalogue_for(trial))
        # A node that is away now has been so since the failure, which an earlier run may have seen.
        away = [each for each in self.second_look.contacts[-1:] if look.away and each.place.host == look.node]
        contacts = [structs.replace(each, time=trial.failing_since) for each in away]
        answer = self.weigh(trial, queue, cause.symptom, look, contacts=contacts, also=also)
        if isinstance(answer, LookAgain) and patient:
            pause = max(2 * SLACK_SECONDS, (now - trial.failing_since) / 2)  # it may be back sooner
            self.look_again[trial.sandbox] = min(answer.at, now + pause)
            silent = look.node if look.away else "the schedd"
            result.reason = f"{silent} does not answer, and may be restarting: {cause.summary}"
        elif not isinstance(answer, Excused):
            self.fail(trial, cause, doubted=early and look.may_have_been_told_to_stop)
