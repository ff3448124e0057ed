"""Put each failure in the logs to the judge, with the places that it depends on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Optional

from msgspec.structs import replace

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ECHO
from probe.judge import Disruption, Excused, Facts, Failure, Place, Timers, judge
from probe.logs.disruptions import disruptions_in, slot_in, writer_of
from probe.logs.hosts import Hosts, is_named
from probe.logs.landmarks import WORKERS_LOGS
from probe.logs.sample import ExcusedLine
from probe.logs.times import epoch_of
from probe.model import POOL_WIDE, DisruptionKind, Evidence, Excuse
from probe.rules.classify import LOST, WORKER_WAS_RESET, Reading, classify, ranked

_TIMERS = Timers()  # logs do not show a pool's settings
_KEEPALIVE = 390  # seconds in which TCP's keep-alive, as HTCondor sets it, finds a dead peer
_HOUR = 3600
_ENDING_A_JOB: tuple[DisruptionKind, ...] = ("drain", "vacate", "shutdown")
# The kind and reason that a report gives for each excuse that logs/excuses.py finds.
_WITHIN_LOGS: dict[str, tuple[DisruptionKind, str]] = {
    "shutdown": ("shutdown", "the daemon had been told to stop"),
    "already_gone": ("shutdown", "the peer had already finished"),
    "killed": ("vacate", "the daemon had sent the signal itself"),
    "withdrawn": ("vacate", "the job had been held or removed"),
    "startup": ("restart", "the daemon had just started, and later worked or was stopped"),
    "burst": ("restart", "it was a working daemon's only burst of such errors, as when a peer restarts"),
    "reconnect": ("recovery", "the connection was restored"),
    "retry": ("recovery", "the next method of authentication worked"),
    "submitted": ("recovery", "a later try worked"),
    "dag_done": ("recovery", "the DAG succeeded"),
    "match": ("recovery", "other matches and claims in that log succeed"),
}
# The places that a failure depends on, the disruptions that can cause it, and its longest delay in seconds.
_Question = tuple[Sequence[Place], tuple[DisruptionKind, ...], float]


class Judging:
    def __init__(self, evidence: Sequence[Evidence], catalogue: Catalogue) -> None:
        self._evidence, self._catalogue = evidence, catalogue
        self._interrupted: list[Disruption] = []  # for each excused attempt, its cause, slot and duration
        self._excused: list[tuple[Reading, Disruption]] = []
        self._facts_in = cache(self._facts_between)

    def unexcused(self, attempts: Sequence[list[Reading]]) -> list[list[Reading]]:
        kept = list(map(self._unexcused_in, attempts))
        interrupted = Facts(tuple(self._interrupted))
        return [
            [each for each in readings if not self._follows_interruption(each, interrupted)]
            for readings in kept
        ]

    def excuses(self) -> list[Excuse]:
        return _grouped(self._excused)

    @cached_property
    def _hosts(self) -> Hosts:
        return Hosts(self._evidence)

    @cached_property
    def _by_hour(self) -> dict[int, list[Disruption]]:
        """The disruptions by hour, so that a failure is not compared with every vacate in a month's log."""
        hours = defaultdict(list)
        for each in disruptions_in(self._evidence, self._hosts, self._catalogue, _TIMERS):
            for hour in range(int(each.start) // _HOUR - 1, int(each.end or each.start) // _HOUR + 2):
                hours[hour].append(each)
        return dict(hours)

    def _facts_between(self, first: int, last: int) -> Facts:
        return Facts(tuple(each for hour in range(first, last + 1) for each in self._by_hour.get(hour, ())))

    def _unexcused_in(self, readings: list[Reading]) -> list[Reading]:
        kept: list[Reading] = []
        causes: dict[str, Disruption] = {}
        for position, reading in enumerate(readings):
            line = reading.evidence
            cause = next(filter(None, (self._ask(reading, *each) for each in self._questions(reading))), None)
            if not cause:
                kept.append(reading)
                continue
            causes[reading.symptom] = cause
            if not reading.is_unexplained and (line.job or line.kind == "StarterLog"):
                start = epoch_of(line.time) or 0
                end = min(epoch_of(readings[-1].evidence.time) or start, start + _TIMERS.classad_lifetime)
                place = replace(self._slot(line), slot="") if line.job else self._slot(line)
                self._interrupted.append(replace(cause, place=place, start=start, end=end))
            if messages.STARTER_WAITS.search(line.text):
                # Without its shadow, whatever else the starter tries fails too. But no data is corrupted.
                later = readings[position + 1 :]
                kept += [each for each in later if self._catalogue.shows_corruption(each.evidence.text)]
                break
        # Also drop what only repeats an excused failure, such as the code in the eviction event.
        kept = [
            each for each in kept if each.signature or each.role != "effect" or each.symptom not in causes
        ]
        if any(cause.kind == "reset" for cause in causes.values()):
            # The worker needs no mending, but nothing shows that this was meant, so it is INFO.
            lost = (each.evidence for each in readings if each.evidence.job and each not in kept)
            kept += [
                ranked(Reading(each, LOST, "effect", WORKER_WAS_RESET), self._catalogue) for each in lost
            ]
        return kept

    def _questions(self, reading: Reading) -> Iterator[_Question]:
        """What to ask the judge about a line. Its signature's `excused_by` says which disruptions apply."""
        line = reading.evidence
        allowed = reading.signature.excused_by if reading.signature else ()
        if "restart" in allowed and self._by_hour:
            # A start explains a failure to connect, but not a connection that broke or a starter's end.
            broke = messages.STARTER_WAITS.search(line.text) or messages.STARTER_EXITS.search(line.text)
            # A negotiator learns of a new schedd only from its next ad.
            delay = _TIMERS.schedd_interval if line.kind == "NegotiatorLog" else 0
            yield self._peers(line), ("shutdown",) if broke else ("shutdown", "restart"), delay
        if "vacate" in allowed and self._by_hour:
            lease = messages.EXPIRED_LEASE.search(line.text)
            shadow = [Place("", "shadow", job=line.job)] if line.event is None else []
            yield [self._slot(line), *shadow], _ENDING_A_JOB, int(lease[1]) if lease else 0
            if line.kind == "ShadowLog":
                yield [Place(self._hosts.writer(line), "schedd")], ("shutdown",), 0
        if reading.symptom == LOST and line.event and self._by_hour:
            yield [Place("", "schedd", job=line.job)], ("restart",), 0
        needs_worker = reading.symptom == LOST or "restart" in allowed or "vacate" in allowed
        if needs_worker and reading.symptom != ECHO and line.node and line.kind not in WORKERS_LOGS:
            yield [self._slot(line)], ("reset",), _KEEPALIVE if reading.symptom == LOST else _TIMERS.restart

    def _slot(self, line: Evidence) -> Place:
        host = self._hosts.writer(line) if line.kind in WORKERS_LOGS else line.node
        return Place(host, "startd", slot_in(line), line.job)

    def _peers(self, line: Evidence) -> list[Place]:
        """The daemons that the line's writer may have failed to reach."""
        own, is_workers = self._hosts.writer(line), line.kind in WORKERS_LOGS
        daemons = {daemon.lower() for daemon, wording in messages.PEERS.items() if wording.search(line.text)}
        daemons |= {"startd"} if messages.BEHIND_CCB.search(line.text) else set()
        # The addresses in a SharedPortLog are those of the callers.
        named = set() if line.kind == "SharedPortLog" else self._hosts.named_in(line.text)
        places = []
        for daemon in sorted((daemons or {"collector", "schedd", "startd"}) - {writer_of(line)}):
            hosts = set(named)
            if daemon in POOL_WIDE and (daemons or not named):
                hosts.add("")
            elif daemon == "schedd" and is_workers and not named:
                hosts |= self._hosts.schedds_of(line)
            elif daemon == "startd" and line.node and not is_workers:
                hosts.add(line.node)
            # Every worker has a startd, so one is never guessed at. A schedd may be in this log's directory.
            if line.kind == "SharedPortLog" or (daemon == "schedd" and not (hosts and is_named(own))):
                hosts.add(own)
            places += [Place(host, daemon) for host in sorted(hosts)]
        return places

    def _follows_interruption(self, reading: Reading, interrupted: Facts) -> bool:
        """Whether the line is the lost connection or starter exit that ends an attempt already excused."""
        line = reading.evidence
        is_end = reading.symptom == LOST or messages.STARTER_EXITS.search(line.text)
        if not (interrupted.disruptions and is_end) or reading.role != "effect" or reading.is_reset:
            return False
        return bool(self._ask(reading, [self._slot(line)], (*_ENDING_A_JOB, "restart"), 0, interrupted))

    def _ask(
        self,
        reading: Reading,
        places: Sequence[Place],
        kinds: tuple[DisruptionKind, ...],
        delay: float,
        facts: Optional[Facts] = None,
    ) -> Optional[Disruption]:
        line = reading.evidence
        if not places or not (time := epoch_of(line.time)):
            return None
        failure = Failure(reading.symptom, tuple(places), time - delay, time, caused_by=kinds)
        facts = facts or self._facts_in(int(failure.began) // _HOUR, int(time) // _HOUR)
        answer = judge(failure, facts, _TIMERS, self._catalogue, time)
        if not isinstance(answer, Excused):
            return None
        self._excused.append((reading, answer.by))
        return answer.by


def excuses_within_logs(excused: Iterable[ExcusedLine], catalogue: Catalogue) -> list[Excuse]:
    """The failures that a line of their own log excuses, as a report shows them."""
    pairs = []
    for line, excuse, proof in excused:
        if (reading := classify(line, catalogue)) and reading.symptom != ECHO:
            kind, reason = _WITHIN_LOGS[excuse]
            pairs.append((reading, Disruption(kind, Place(), epoch_of(proof.time) or 0, None, reason, proof)))
    return _grouped(pairs)


def _grouped(excused: Iterable[tuple[Reading, Disruption]]) -> list[Excuse]:
    """One excuse for each symptom, node and reason. Lines that healthy daemons print too are left out."""
    groups: dict[tuple[str, str, str], Excuse] = {}
    for reading, by in excused:
        line, place = reading.evidence, Place(reading.evidence.node, job=reading.evidence.job)
        if not reading.is_loose:
            first = replace(Excused(by).record(Failure(reading.symptom, (place,), 0, 0)), count=0)
            excuse = groups.setdefault((reading.symptom, line.node, by.reason), first)
            excuse.count += 1 + line.repeats
            excuse.job = excuse.job if excuse.job == line.job else ""
    return list(groups.values())
