"""Follow each canary's events, ad and files to its outcome. The deciding is in `judging`."""

import time
from pathlib import Path
from typing import Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import COMPLETED, HELD, REMOVED, Event, Job, machine_of
from probe.canaries.judging import interruptions, preemption, rulings
from probe.canaries.judging.events import TERMINATED, Story, ad_tells_of_failure, phases, read_story
from probe.canaries.judging.interruptions import MAX_INTERRUPTIONS, Interruption, NodeLook
from probe.canaries.judging.rulings import Ruling
from probe.canaries.judging.verify import examine, renamed
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.sandbox import EVENTS
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.follow_up import PREEMPTED_EARLY
from probe.canaries.running.gatherer import Gatherer
from probe.canaries.running.second_look import SecondLook
from probe.catalogue import Catalogue
from probe.catalogue.codes import SPOOLING, SUBMITTED_ON_HOLD
from probe.deadline import Deadline
from probe.model import Finding, Outcome, Unread
from probe.pool.session import Session
from probe.state.batch import Batch, Trial
from probe.system.untrusted import MAX_TEXT_BYTES, stat_inside
from probe.wording import count

# After a failure's first event, the other daemons need a moment to log their side of it.
SETTLE_SECONDS = 0.3
SETTLE_OPEN_SECONDS = 1.0
REBOOT_SECONDS = 15.0


class Judge:
    def __init__(self, session: Session, batch: Batch, deadline: Deadline) -> None:
        self.gatherer = Gatherer(session, batch, deadline)
        self.second_look = SecondLook(session, deadline)
        self._session = session
        self._catalogue = session.catalogue.at(job_left=True)
        self._batch = batch
        self._deadline = deadline
        self._stories: dict[str, tuple[int, Story]] = {}  # by sandbox, with the log's size
        self._next_look: dict[str, float] = {}
        self._failed_ads: dict[str, Job] = {}

    def follow_events(self, trial: Trial, queue: Queue) -> None:
        story = self._story(trial)
        if story.failure or trial.state == "failing":
            self._begin_to_fail(trial)
            settling = SETTLE_SECONDS if story.closed or not story.failure else SETTLE_OPEN_SECONDS
            due = time.monotonic() >= self._next_look.get(trial.sandbox, 0)
            if due and abs(time.time() - trial.failing_since) >= settling:
                self._judge_failure(trial, queue, story, patient=True)
        elif story.end:
            self._finished(trial, queue, story.end)
        elif story.removal:
            self._removed(trial, story.removal.text, story)

    def follow_ad(self, trial: Trial, queue: Queue, job: Optional[Job]) -> None:
        """Call with a fresh ad, or None if the queue no longer has the job."""
        self.follow_events(trial, queue)  # events say more, and may have come since
        if trial.done or trial.state == "failing":
            return
        if job is None:
            expired = time.time() > self._batch.expires
            self.conclude(
                trial, "pending", "it expired unfinished" if expired else "it vanished from the queue"
            )
            return
        story = self._story(trial)
        failing = job.job_status != REMOVED and ad_tells_of_failure(job, story.preemptions)
        # RemoteHost is the present attempt's, while the reasons in an ad are those of the one before.
        self._place(trial, machine_of(job.last_remote_host) if failing and job.last_remote_host else job.node)
        if job.num_shadow_starts:
            trial.advance("started")
        if job.job_status == COMPLETED and trial.spooled:
            self._retrieve(trial, queue, job)
        elif job.job_status == REMOVED and trial.spooled:
            self._removed(trial, job.remove_reason, story)
        elif failing:
            self._failed_ads[trial.sandbox] = job
            self._begin_to_fail(trial)
        elif job.job_status == HELD and job.hold_reason_code not in (SUBMITTED_ON_HOLD, SPOOLING):
            trial.setback, trial.result.reason = "held", f"it is held: {job.hold_reason}"
        else:
            if trial.setback == "held" or (trial.setback == "unmatched" and trial.started):
                trial.setback, trial.result.reason = "", ""
            mechanism_of(trial.canary).while_queued(trial, job, queue, self._deadline)

    def settle_now(self, trial: Trial, queue: Queue) -> None:
        """The run is ending: a failure that was seen counts, whatever its logs have said so far."""
        if trial.state == "failing":
            self._judge_failure(trial, queue, self._stories.get(trial.sandbox, (0, Story()))[1])

    def excused(self, trial: Trial, queue: Queue, node: str) -> bool:
        """Look at the node again, and set the trial aside if work on it explains the trouble."""
        return self._excused(trial, self.second_look.at(node, trial, queue))

    def fail(self, trial: Trial, cause: Finding) -> None:
        self.rule(trial, rulings.failed(renamed(cause, trial, self._for(trial))))

    def fail_with(self, trial: Trial, symptom: str, text: str, source: str) -> None:
        """Fail on something that the probe saw for itself."""
        self.fail(trial, rulings.observed(trial, symptom, text, source, self._for(trial)))

    def conclude(self, trial: Trial, outcome: Outcome, reason: str = "") -> None:
        self.rule(trial, Ruling(outcome, reason))

    def rule(self, trial: Trial, ruling: Ruling) -> None:
        """The one place where a trial gets its outcome."""
        result = trial.result
        result.outcome, result.reason = ruling.outcome, ruling.reason
        trial.cause, trial.setback, trial.waiting_on = ruling.cause, ruling.setback, None
        trial.advance("judged")
        if ruling.cause:
            result.symptom = ruling.cause.symptom
            own = [item for item in ruling.cause.evidence if item.symptom and item not in result.evidence]
            result.evidence = [*own, *result.evidence] if result.evidence else ruling.cause.evidence
        if result.submitted is not None and ruling.outcome in ("passed", "failed"):
            ended = trial.marks.get("end") or trial.marks.get("failure") or time.time()
            result.turnaround = round(max(0.0, ended - result.submitted), 2)

    def _for(self, trial: Trial) -> Catalogue:
        return self._catalogue.at(schedd=trial.result.schedd)

    def _story(self, trial: Trial) -> Story:
        size, story = self._stories.get(trial.sandbox, (0, Story()))
        try:
            with self._session.request.account.files():
                new_size = stat_inside(Path(trial.sandbox), EVENTS).st_size
            if new_size == size or size > MAX_TEXT_BYTES:
                return story
            path = str(Path(trial.sandbox) / EVENTS)
            events = self._session.bindings.local("events", list[Event], self._deadline, path=path)
        except FileNotFoundError:
            return story  # the job's ad will tell
        except (OSError, CondorError) as error:
            trial.result.unread = [Unread("the event log", str(error))]
            return story
        story = read_story(mechanism_of(trial.canary).own_events(trial, events))
        self._stories[trial.sandbox] = (new_size, story)
        if events:
            self._note_progress(trial, story, events[0].time)
        return story

    def _note_progress(self, trial: Trial, story: Story, submit_event: float) -> None:
        now, submitted = time.time(), trial.result.submitted or submit_event
        # Events carry whole seconds of the schedd's clock, in its time zone.
        shift = 0 if abs(submitted - submit_event) < 2 else submitted - submit_event
        stages = {**story.stages, **({"failure": story.failure.time} if story.failure else {})}
        earlier, trial.marks = trial.marks, {}
        for stage, second in stages.items():
            second += shift
            seen = earlier.get(stage, now)
            trial.marks[stage] = seen if second <= seen < second + 1.2 else min(now, second + 0.5)
        trial.stage = next(reversed(story.stages), "")
        if stages or story.preemptions:
            trial.advance("started")
        trial.result.phases = phases(submitted, trial.marks)
        if story.preemptions:
            trial.setback = "preempted"
            trial.result.reason = f"it was preempted {count(story.preemptions, 'time')}"
        self._place(trial, story.node)

    def _place(self, trial: Trial, node: str) -> None:
        """Note where it really ran, even if it was pinned: a transform may have changed its requirements."""
        machine = self._session.survey.machine(node) if node else None
        if machine:
            trial.result.node, trial.result.version, trial.result.os = (
                machine.name,
                machine.version,
                machine.os,
            )
        elif node and not trial.pinned:
            trial.result.node, trial.result.version, trial.result.os = node, None, None

    def _begin_to_fail(self, trial: Trial) -> None:
        if trial.state != "failing":
            trial.failing_since = time.time()
            trial.advance("failing")

    def _excused(self, trial: Trial, look: NodeLook) -> bool:
        found = interruptions.interruption(look, time.time() - (trial.result.submitted or time.time()))
        if found and interruptions.excuses(found, trial.interruptions):
            self._set_aside(trial, found)
        return trial.done

    def _set_aside(self, trial: Trial, found: Interruption) -> None:
        hopeless = (found.lasting and trial.pinned) or trial.interruptions + 1 >= MAX_INTERRUPTIONS
        self.rule(trial, Ruling("skipped" if hopeless else "pending", found.reason, setback="interrupted"))

    def _judge_failure(self, trial: Trial, queue: Queue, story: Story, *, patient: bool = False) -> None:
        job = self._failed_ads.get(trial.sandbox)
        slot = story.slot or (job.last_remote_host or job.remote_host if job else "")
        if story.preemptions and not (story.node or job or trial.pinned):  # that was another attempt's node
            trial.result.node = trial.result.version = trial.result.os = None
        look = self.second_look.at(trial.result.node or "", trial, queue) if trial.started else NodeLook()
        if self._excused(trial, look):
            return
        silent = bool(look.listed) and look.own is None  # it may be rebooting, and would then say so
        if (
            patient
            and silent
            and abs(time.time() - trial.failing_since) < REBOOT_SECONDS < self._deadline.remaining
        ):
            self._next_look[trial.sandbox] = time.monotonic() + REBOOT_SECONDS / 4
            return
        if preemption.looks_like_one(story, job):
            if not look.runs and not trial.interruptions and self.gatherer.shows_preemption(trial, slot):
                self._set_aside(trial, Interruption(PREEMPTED_EARLY))
                return
            trial.doubtful = interruptions.may_have_been_told_to_stop(look)
        self.gatherer.gather(trial, job, slot, logs_here=queue.local, look=look)
        cause = rulings.failure_in(trial.result.evidence, trial, story, job, self._for(trial))
        unexplained = self._catalogue[cause.symptom].vague or interruptions.left_in_good_order(look)
        if trial.doubtful and unexplained and not (trial.interruptions or trial.earlier):
            self._set_aside(trial, Interruption("its starter left before the job began, and gave no reason"))
        else:
            self.fail(trial, cause)

    def _finished(self, trial: Trial, queue: Queue, end: Event) -> None:
        result = trial.result
        with self._session.request.account.files():
            problem, remark = examine(trial, end, self._deadline)
        if problem:
            if not self.excused(trial, queue, result.node or ""):
                self.fail(trial, rulings.wrong_result(trial, *problem, self._for(trial)))
        elif trial.pinned and result.node != result.target:
            elsewhere, result.node = result.node, result.target
            self.conclude(trial, "skipped", f"the site's policy sent it to {elsewhere} instead")
        else:
            self.conclude(trial, "passed", remark)

    def _retrieve(self, trial: Trial, queue: Queue, job: Job) -> None:
        try:
            queue.read("retrieve", type(None), self._deadline, constraint=own_jobs(self._batch, [trial]))
        except CondorError as error:
            queue.jobs_once("false", self._deadline)  # if this fails too, the trouble is the schedd's
            if not self.excused(trial, queue, ""):
                text = f"the spooled output cannot be retrieved: {error}"
                self.fail_with(trial, "output-transfer-failed", text, queue.name)
            return
        trial.retrieved = True
        self.follow_events(trial, queue)
        if not trial.done and trial.state != "failing":  # the event log did not come back
            signal = 0 if job.exit_by_signal else None
            end = Event(number=TERMINATED, time=0, text="", exit_code=job.exit_code, signal=signal)
            self._finished(trial, queue, end)

    def _removed(self, trial: Trial, text: str, story: Story) -> None:
        self.rule(
            trial, rulings.removal(trial, text, story, self._for(trial), sent_on_hold=trial.sent_on_hold)
        )
