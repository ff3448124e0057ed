"""Turn the lines that tell of a stop, a start, a drain or a vacate into disruptions for the judge."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from msgspec.structs import replace

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ROUTINE
from probe.judge import Disruption, Place, Timers
from probe.judge.facts import POOL_WIDE
from probe.logs.hosts import Hosts, is_named
from probe.logs.landmarks import slot_of
from probe.logs.sample import is_vacate_event
from probe.logs.times import epoch_of, seconds_between
from probe.model import Evidence

_VACATED = "the job was vacated"
_FRONTS = ("master", "shared_port")  # no daemon of a host can be reached without these


class _Change(NamedTuple):
    time: float
    is_start: bool
    line: Evidence
    last_alive: str = ""  # what a master's banner says of its previous run


def disruptions_in(
    evidence: Sequence[Evidence], hosts: Hosts, catalogue: Catalogue, timers: Timers
) -> list[Disruption]:
    phrases = [each.regex for each in catalogue.index.phrases if each.meaning.symptom == ROUTINE]
    found: list[Disruption] = []
    changes: dict[tuple[str, str], list[_Change]] = defaultdict(list)
    for line in evidence:
        if is_vacate_event(line) and (time := epoch_of(line.time)):
            # The event ends the vacate. It explains the shadow's lines, as an event log speaks for itself.
            place = Place("", "shadow", job=line.job)
            found.append(Disruption("vacate", place, time - timers.restart, time, _VACATED, line))
        match = (
            None if line.attempt else next(filter(None, (each.search(line.text) for each in phrases)), None)
        )
        if not match or not (time := epoch_of(line.time)):
            continue
        what, host = match.lastgroup or "", hosts.writer(line)
        if what in ("drain", "vacate"):
            found.append(_eviction(what, line, host, time, time + timers.restart))
        elif what in ("up", "down"):
            changes[host, match[what].lower()].append(_Change(time, what == "up", line))
        elif what == "stopping" and writer_of(line):
            changes[host, writer_of(line)].append(_Change(time, False, line))
        elif what == "touched":
            changes[host, "master"].append(_Change(time, True, line, match[what]))
    daemons: dict[str, set[str]] = defaultdict(set)
    for host, daemon in changes:
        daemons[host].add(daemon)
    for (host, daemon), own in changes.items():
        behind = daemons[host].difference(_FRONTS) or {"startd"}
        for each in _absences(host, daemon, sorted(own, key=lambda change: change.time), timers):
            is_wide = daemon in _FRONTS and each.kind != "restart"
            found += [replace(each, place=Place(host, name)) for name in behind] if is_wide else [each]
    return _merged(found)


def writer_of(line: Evidence) -> str:
    return messages.WRITERS.get(line.kind, "").lower()


def slot_in(line: Evidence) -> str:
    """A starter's log is one slot's, even if nothing says which."""
    return slot_of(line) or (line.source if line.kind == "StarterLog" else "")


def _eviction(what: str, line: Evidence, host: str, start: float, end: float) -> Disruption:
    if line.job:  # a schedd names no worker, and a job's id needs none
        place = Place(host if line.kind == "StarterLog" and is_named(host) else "", "startd", job=line.job)
    else:
        place = Place(host, "startd", slot_in(line))
    if what == "drain":
        return Disruption("drain", place, start, end, "the node was draining", line)
    return Disruption("vacate", place, start, end, _VACATED, line)


def _absences(host: str, daemon: str, changes: list[_Change], timers: Timers) -> Iterator[Disruption]:
    """Each stop lasts until the daemon's next change, and each start until it can be expected to answer."""
    place = Place(host if is_named(host) or daemon not in POOL_WIDE else "", daemon)
    for position, (time, is_start, line, last_alive) in enumerate(changes):
        ready = time + (timers.reconnect if daemon == "startd" else timers.restart)  # it may be behind CCB
        if not is_start:
            following = changes[position + 1] if position + 1 < len(changes) else None
            # A daemon that is away for longer has been forgotten by its pool: that is an outage.
            is_seen = following and (
                not following.is_start or following.time - time <= timers.classad_lifetime
            )
            end: Optional[float] = following.time if following and is_seen else None
            yield Disruption("shutdown", place, time, end, f"the {daemon} had been told to stop", line)
        elif not last_alive:
            yield Disruption("restart", place, time, ready, f"the {daemon} was starting", line)
        elif all(each.is_start for each in changes[max(position - 2, 0) : position]):
            away = min(seconds_between(last_alive, line.time) or 0, timers.classad_lifetime)
            yield Disruption(
                "reset", place, time - away, ready, "the host came back without a shutdown", line
            )


def _merged(disruptions: list[Disruption]) -> list[Disruption]:
    """Those of one kind and place that overlap become one interval, with the first one's proof."""
    intervals: dict[tuple[str, Place], list[Disruption]] = defaultdict(list)
    for each in sorted(disruptions, key=lambda each: each.start):
        alike = intervals[each.kind, each.place]
        if alike and each.end is not None and (end := alike[-1].end) is not None and each.start <= end:
            alike[-1] = replace(alike[-1], end=max(end, each.end))
        else:
            alike.append(each)
    return [each for alike in intervals.values() for each in alike]
