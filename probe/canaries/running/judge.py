"""Decide each canary's outcome from its events, its ad and its files."""

import time
from pathlib import Path
from typing import Optional

from probe.bindings.client import CondorError
from probe.bindings.daemons import Queue
from probe.bindings.records import COMPLETED, HELD, REMOVED, Event, Job
from probe.canaries.judging import preemption
from probe.canaries.judging.events import TERMINATED, Story, ad_tells_of_failure, phases, read_story
from probe.canaries.judging.follow_up import PREEMPTED_EARLY
from probe.canaries.judging.verify import verify
from probe.canaries.running.cleanup import own_jobs
from probe.canaries.running.gatherer import Gatherer
from probe.canaries.running.sandbox import EVENTS
from probe.deadline import Deadline
from probe.model import Evidence, Finding, Outcome, Unread
from probe.pool.session import Session
from probe.rules import diagnose
from probe.state.batch import Batch, Trial
from probe.system.untrusted import MAX_TEXT_BYTES, stat_inside
from probe.wording import count

# After a failure's first event, the other daemons need a moment to log their side of it.
SETTLE_SECONDS = 0.3
SETTLE_OPEN_SECONDS = 1.0


class Judge:
    def __init__(self, session: Session, batch: Batch, deadline: Deadline) -> None:
        self.gatherer = Gatherer(session, batch, deadline)
        self._session = session
        self._batch = batch
        self._deadline = deadline
        self._stories: dict[str, tuple[int, Story]] = {}  # by sandbox, with the log's size
        self._failing: dict[str, tuple[float, Optional[Job]]] = {}

    def follow_events(self, trial: Trial, queue: Queue) -> None:
        story = self._story(trial)
        if story.failure or trial.sandbox in self._failing:
            self._failing_trial(trial, queue, story)
        elif story.end:
            self._finished(trial, story.end)
        elif story.removal:
            self._removed(trial, story.removal.text, story)

    def follow_ad(self, trial: Trial, queue: Queue, job: Optional[Job]) -> None:
        """Call with a fresh ad, or None if the queue no longer has the job."""
        self.follow_events(trial, queue)  # events say more, and may have come since
        if trial.done or trial.sandbox in self._failing:
            return
        if job is None:
            expired = time.time() > self._batch.expires
            self.conclude(
                trial, "pending", "it expired unfinished" if expired else "it vanished from the queue"
            )
            return
        self._place(trial, job.node)
        trial.started |= job.num_shadow_starts > 0
        story = self._story(trial)
        if job.job_status == COMPLETED and trial.spooled:
            self._retrieve(trial, queue, job)
        elif job.job_status == REMOVED and trial.spooled:
            self._removed(trial, job.remove_reason, story)
        elif ad_tells_of_failure(job, story.preemptions):
            self._failing[trial.sandbox] = (time.monotonic(), job)
        elif job.job_status == HELD:
            trial.result.reason = f"it is held: {job.hold_reason}"
        elif trial.result.reason.startswith("it is held"):
            trial.result.reason = ""

    def settle_now(self, trial: Trial, queue: Queue) -> None:
        """The run is ending: a failure that was seen counts, whatever its logs have said so far."""
        if trial.sandbox in self._failing:
            self._failing_trial(trial, queue, self._stories.get(trial.sandbox, (0, Story()))[1], force=True)

    def fail(self, trial: Trial, cause: Finding) -> None:
        trial.cause = cause
        trial.result.symptom = cause.symptom
        trial.result.evidence = trial.result.evidence or cause.evidence
        self.conclude(trial, "failed", cause.summary)

    def fail_with(self, trial: Trial, symptom: str, text: str, source: str) -> None:
        """Fail on something that the probe saw for itself."""
        result = trial.result
        seen = Evidence(text=text, source=source, job=result.job, node=result.node or "", symptom=symptom)
        result.evidence = [seen, *result.evidence]
        jobs, nodes = (
            [result.job] if result.job else [],
            [result.node] if result.node and trial.started else [],
        )
        self.fail(
            trial, self._session.catalogue.finding(symptom, text, evidence=[seen], jobs=jobs, nodes=nodes)
        )

    def conclude(self, trial: Trial, outcome: Outcome, reason: str = "") -> None:
        result = trial.result
        result.outcome, result.reason, trial.done = outcome, reason, True
        if result.submitted is not None and outcome in ("passed", "failed"):
            ended = trial.marks.get("end") or trial.marks.get("failure") or time.time()
            result.turnaround = round(max(0.0, ended - result.submitted), 2)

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
        story = read_story(events)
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
        trial.started |= bool(stages or story.preemptions)
        trial.result.phases = phases(submitted, trial.marks)
        if story.preemptions:
            trial.result.reason = f"it was preempted {count(story.preemptions, 'time')}"
        self._place(trial, story.node)

    def _place(self, trial: Trial, node: str) -> None:
        if node and trial.result.target != trial.result.node:
            machine = self._session.survey.machine(node)
            trial.result.node = machine.name if machine else node
            if machine:
                trial.result.version, trial.result.os = machine.version, machine.os

    def _failing_trial(self, trial: Trial, queue: Queue, story: Story, *, force: bool = False) -> None:
        since, job = self._failing.setdefault(trial.sandbox, (time.monotonic(), None))
        if not force and time.monotonic() - since < (
            SETTLE_SECONDS if story.closed or job else SETTLE_OPEN_SECONDS
        ):
            return
        result = trial.result
        slot = story.slot or (job.remote_host or job.last_remote_host if job else "")
        doubtful = not trial.preempted and preemption.looks_like_one(story, job)
        if doubtful and self.gatherer.shows_preemption(trial, slot):
            trial.preempted = True
            self.conclude(trial, "pending", PREEMPTED_EARLY)
            return
        self.gatherer.gather(trial, job, slot, logs_here=queue.local)
        causes = [f for f in diagnose(result.evidence, self._session.catalogue) if f.symptom != "pool-busy"]
        if causes and job and causes[0].symptom == "shadow-connection-lost" and _lost_before_it_ran(job):
            text = f"The starter likely crashed: it vanished before the job began ({job.vacate_reason})"
            self.fail_with(trial, "starter-crashed", text, f"job {job.id}")
        elif causes:
            self.fail(trial, causes[0])
        elif story.failure:
            self.fail_with(trial, "unclassified", " ".join(story.failure.text.split())[:600], EVENTS)
        else:
            starts = job.num_shadow_starts if job else 0
            text = f"the job was sent to a slot {count(starts, 'time')} and never started"
            self.fail_with(trial, "claim-activation-failed", text, "job ad")

    def _finished(self, trial: Trial, end: Event) -> None:
        assert trial.manifest
        with self._session.request.account.files():
            problem = verify(Path(trial.sandbox), trial.manifest, end, self._deadline)
        if not problem:
            self.conclude(trial, "passed")
            return
        (symptom, text), catalogue = problem, self._session.catalogue
        # The site may know the words that its own wrapper or canary script ended with.
        named = diagnose([Evidence(text=text, source="", kind="reply")], catalogue)
        symptom = next((each.symptom for each in named if each.symptom in catalogue.site_ids), symptom)
        self.fail_with(trial, symptom, text, f"canary {trial.canary.name}")

    def _retrieve(self, trial: Trial, queue: Queue, job: Job) -> None:
        try:
            queue.read("retrieve", type(None), self._deadline, constraint=own_jobs(self._batch, [trial]))
        except CondorError as error:
            queue.jobs_once("false", self._deadline)  # if this fails too, the trouble is the schedd's
            self.fail_with(
                trial,
                "output-transfer-failed",
                f"the spooled output cannot be retrieved: {error}",
                queue.name,
            )
            return
        trial.retrieved = True
        self.follow_events(trial, queue)
        if not trial.done and trial.sandbox not in self._failing:  # the event log did not come back
            signal = 0 if job.exit_by_signal else None
            self._finished(
                trial, Event(number=TERMINATED, time=0, text="", exit_code=job.exit_code, signal=signal)
            )

    def _removed(self, trial: Trial, text: str, story: Story) -> None:
        reason = " ".join(text.split("Job was aborted.")[-1].split())
        if "SYSTEM_PERIODIC_REMOVE" in reason:
            self.fail_with(trial, "policy-hold", f"the job was removed: {reason}", EVENTS)
        elif "PeriodicRemove" in reason:
            preempted = f"; it was preempted {count(story.preemptions, 'time')}" if story.preemptions else ""
            self.conclude(trial, "pending", f"it expired unfinished{preempted}")
        else:
            self.conclude(trial, "pending", f"it was removed: {reason}")


def _lost_before_it_ran(job: Job) -> bool:
    """What the events would show, for a spooled job that has only its ad to speak for it."""
    return (
        not job.job_current_start_executing_date
        and bool(job.vacate_reason)
        and "expired" not in job.vacate_reason
    )
