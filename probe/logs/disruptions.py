"""Turn the lines that show a stop, a start, a drain or a vacate into disruptions for the judge."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from msgspec.structs import replace

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ROUTINE
from probe.judge import Disruption, Place, Timers
from probe.logs.hosts import Hosts, is_named
from probe.logs.landmarks import slot_of
from probe.logs.sample import is_vacate_event
from probe.logs.times import epoch_of, seconds_between
from probe.model import POOL_WIDE, Evidence

_VACATED = "the job was vacated"
_RESTARTED = "the schedd was restarted"
GATEWAY_DAEMONS = ("master", "shared_port")  # no daemon of a host can be reached without these


class _Change(NamedTuple):
    time: float
    is_start: bool
    line: Evidence
    last_alive: str = ""  # the "Log last touched" time in a master's banner


def disruptions_in(
    evidence: Sequence[Evidence], hosts: Hosts, catalogue: Catalogue, timers: Timers
) -> list[Disruption]:
    phrases = [each.regex for each in catalogue.index.phrases if each.meaning.symptom == ROUTINE]
    found: list[Disruption] = []
    changes: dict[tuple[str, str], list[_Change]] = defaultdict(list)
    for line in evidence:
        if is_vacate_event(line) and (time := epoch_of(line.time)):
            # The event is written when the vacate is over. It excuses only ShadowLog lines, not other events.
            place = Place("", "shadow", job=line.job)
            found.append(Disruption("vacate", place, time - timers.restart, time, _VACATED, line))
        if line.event and messages.SCHEDD_RESTARTED.search(line.text) and (time := epoch_of(line.time)):
            place = Place("", "schedd", job=line.job)
            found.append(Disruption("restart", place, time, time + timers.restart, _RESTARTED, line))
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
        behind = daemons[host].difference(GATEWAY_DAEMONS) or {"startd"}
        for each in _downtimes(host, daemon, sorted(own, key=lambda change: change.time), timers):
            affects_host = daemon in GATEWAY_DAEMONS and each.kind != "restart"
            found += [replace(each, place=Place(host, name)) for name in behind] if affects_host else [each]
    return _merged(found)


def writer_of(line: Evidence) -> str:
    return messages.WRITERS.get(line.kind, "").lower()


def slot_in(line: Evidence) -> str:
    """The line's slot. A StarterLog belongs to one slot, so its file name stands in if none is named."""
    return slot_of(line) or (line.source if line.kind == "StarterLog" else "")


def _eviction(what: str, line: Evidence, host: str, start: float, end: float) -> Disruption:
    if line.job:  # the job id is enough to match on, and a schedd's line names no worker
        place = Place(host if line.kind == "StarterLog" and is_named(host) else "", "startd", job=line.job)
    else:
        place = Place(host, "startd", slot_in(line))
    if what == "drain":
        return Disruption("drain", place, start, end, "the node was draining", line)
    return Disruption("vacate", place, start, end, _VACATED, line)


def _downtimes(host: str, daemon: str, changes: list[_Change], timers: Timers) -> Iterator[Disruption]:
    """When a daemon was unavailable: from a stop to its next line, and from a start until it is ready."""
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
    """Merge overlapping disruptions of the same kind and place. The earliest supplies the proof."""
    intervals: dict[tuple[str, Place], list[Disruption]] = defaultdict(list)
    for each in sorted(disruptions, key=lambda each: each.start):
        alike = intervals[each.kind, each.place]
        if alike and each.end is not None and (end := alike[-1].end) is not None and each.start <= end:
            alike[-1] = replace(alike[-1], end=max(end, each.end))
        else:
            alike.append(each)
    return [each for alike in intervals.values() for each in alike]
