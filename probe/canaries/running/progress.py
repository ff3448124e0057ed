"""Read each canary's event log, and note how far it has come and on which node."""

import time
from pathlib import Path

from probe.bindings.client import CondorError
from probe.bindings.records import Event
from probe.canaries.judging.events import Story, phases, read_story
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.sandbox import EVENTS
from probe.deadline import Deadline
from probe.model import Unread
from probe.pool.session import Session
from probe.state.batch import Trial
from probe.system.untrusted import MAX_TEXT_BYTES, stat_inside
from probe.wording import count


class Progress:
    def __init__(self, session: Session, deadline: Deadline) -> None:
        self._session = session
        self._deadline = deadline
        self._stories: dict[str, tuple[int, Story]] = {}  # by sandbox, with the log's size

    def last_story(self, trial: Trial) -> Story:
        return self._stories.get(trial.sandbox, (0, Story()))[1]

    def story(self, trial: Trial) -> Story:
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
        self.place(trial, story.node)

    def place(self, trial: Trial, node: str) -> None:
        """Note where it really ran, even if it was pinned: a transform may have changed its requirements."""
        result = trial.result
        if node and (machine := self._session.survey.machine(node)):
            result.node, result.version, result.os = machine.name, machine.version, machine.os
        elif node and not trial.pinned:
            result.node, result.version, result.os = node, None, None
