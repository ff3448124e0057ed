"""Whether a failure counts, is excused, or must be looked at again."""

import math
from typing import NamedTuple, Union

from probe.catalogue import Catalogue
from probe.judge.facts import Contact, Disruption, Facts, Failure
from probe.judge.timers import SLACK_SECONDS, Timers
from probe.model import Excuse

# A daemon that a job crashes is restarted too, so these must not go on excusing the same try.
_MAY_BE_ITS_DOING = ("restart", "reset", "crash")
MAX_EXCUSED = 2


class Counts(NamedTuple):
    pass


class Excused(NamedTuple):
    by: Disruption

    def record(self, failure: Failure) -> Excuse:
        """As a report shows it."""
        place = failure.places[0]
        return Excuse(
            symptom=failure.symptom,
            node=place.host,
            job=place.job,
            kind=self.by.kind,
            reason=self.by.reason,
            time=self.by.start,
            proof=self.by.proof,
        )


class LookAgain(NamedTuple):
    at: float  # if nothing has changed by then, it counts


Answer = Union[Counts, Excused, LookAgain]


def judge(failure: Failure, facts: Facts, timers: Timers, catalogue: Catalogue, now: float) -> Answer:
    usual = catalogue[failure.symptom].caused_by if failure.symptom in catalogue else ()
    kinds = set(usual if failure.caused_by is None else failure.caused_by)
    if failure.excused_before >= MAX_EXCUSED:
        kinds.difference_update(_MAY_BE_ITS_DOING)
    near = [
        (disruption, _felt_until(disruption, timers))
        for place in failure.places
        for disruption in facts.disruptions_at(place)
        if disruption.kind in kinds and disruption.start <= failure.seen + SLACK_SECONDS
    ]
    # An event is excused by what overlaps it, and a state only for as long as the disruption is felt.
    is_state = failure.outlasts != "none"
    needed = failure.seen if is_state else failure.began
    if causes := [disruption for disruption, until in near if until >= needed]:
        return Excused(max(causes, key=lambda each: (each.kind not in _MAY_BE_ITS_DOING, each.start)))
    due = failure.began + timers.seconds(failure.outlasts) if is_state else -math.inf
    if "restart" in kinds:  # a daemon that is away now may come back, and then say that it was restarted
        due = max(due, _awaited_until(failure, facts, timers))
    return LookAgain(due) if now < due else Counts()


def _felt_until(disruption: Disruption, timers: Timers) -> float:
    kind, end = disruption.kind, disruption.end
    if kind in ("drain", "closed", "vacate"):
        lasting = math.inf if kind != "vacate" else disruption.start
        return (lasting if end is None else end) + SLACK_SECONDS
    if end is None:  # what stays away for longer is an outage, whatever began it
        return disruption.start + (timers.restart if kind == "crash" else timers.reboot)
    return end + (timers.refill if disruption.place.daemon == "collector" else SLACK_SECONDS)


def _awaited_until(failure: Failure, facts: Facts, timers: Timers) -> float:
    """When the daemons that have not answered since the failure will have been away for too long."""
    due = -math.inf
    for place in failure.places:
        away: list[Contact] = []
        for contact in sorted(facts.contacts, key=lambda contact: contact.time):
            if contact.place.contains(place):  # any answer ends an absence, so two blips are not one outage
                away = [*away, contact] if contact.outcome in ("down", "silent") else []
        if away:  # a host that boots refuses connections before its daemons answer
            rebooting = any(contact.outcome == "silent" for contact in away)
            due = max(due, away[0].time + (timers.reboot if rebooting else timers.restart))
    return due
