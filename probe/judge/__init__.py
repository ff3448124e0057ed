"""The one place that says whether a failure counts. It reads neither the pool nor a clock."""

from probe.judge.decision import Answer, Counts, Excused, LookAgain, judge
from probe.judge.facts import Attempt, Contact, Disruption, Facts, Failure, Place
from probe.judge.timers import Timers

__all__ = [
    "Answer",
    "Attempt",
    "Contact",
    "Counts",
    "Disruption",
    "Excused",
    "Facts",
    "Failure",
    "LookAgain",
    "Place",
    "Timers",
    "judge",
]
