"""Put the absence of a daemon from the collector to the judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Optional

from probe.catalogue import load_catalogue
from probe.judge import Answer, Counts, Disruption, Excused, Facts, Failure, Place, judge
from probe.pool import disruptions
from probe.pool.starts import Start
from probe.pool.survey import Survey


@dataclass
class Absences:
    """Most runs miss no daemon, so the facts are made only at the first question."""

    survey: Survey
    starts: Sequence[Start] = ()

    def restart_behind(self, place: Place, *, or_collectors: bool = True) -> Optional[Excused]:
        """The daemon's own restart, or the collector's, if it may not have reported since."""
        places = (place, Place(daemon="collector")) if or_collectors else (place,)
        answer = self._judge(places, self._restarts)
        return answer if isinstance(answer, Excused) else None

    def death_of(self, place: Place) -> Optional[Disruption]:
        """Its crash, if its master has had time to bring it back."""
        crash = self._crashes.get(place)
        return crash if crash and self._judge((place,), Facts((crash,))) == Counts() else None

    def deaths(self) -> list[Disruption]:
        return list(filter(None, map(self.death_of, self._crashes)))

    def last_start(self, place: Place) -> Optional[Start]:
        return self._last.get(place)

    def _judge(self, places: tuple[Place, ...], facts: Facts) -> Answer:
        now = self.survey.now
        failure = Failure("daemon-unreachable", places, 0, now, outlasts="restart")
        return judge(failure, facts, self.survey.timers, load_catalogue(), now)

    @cached_property
    def _under_way(self) -> list[Disruption]:
        return disruptions.under_way(self.survey, self.starts)

    @cached_property
    def _restarts(self) -> Facts:
        """A shutdown explains an absence too, but promises no return."""
        return Facts(tuple(each for each in self._under_way if each.kind == "restart"))

    @cached_property
    def _crashes(self) -> dict[Place, Disruption]:
        return {each.place: each for each in self._under_way if each.kind == "crash"}

    @cached_property
    def _last(self) -> dict[Place, Start]:
        return disruptions.last_starts(self.starts)
