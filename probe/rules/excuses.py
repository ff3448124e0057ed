"""Take out of each attempt what routine work explains, and what followed from that."""

from collections.abc import Sequence
from typing import NamedTuple

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ECHO
from probe.logs.times import epoch_of
from probe.rules.classify import WORKER_WAS_RESET, Reading, ranked, slot_of
from probe.rules.routine import LONGEST_RESTART, SLACK, Routine, same_host

LOST = "shadow-connection-lost"


class _Upset(NamedTuple):
    """The time in which routine work disturbed one try at a job."""

    start: float
    end: float
    first: Reading


def unexcused(
    attempts: Sequence[list[Reading]], routine: Routine, catalogue: Catalogue
) -> list[list[Reading]]:
    upsets: dict[str, list[_Upset]] = {}
    kept = [_after_a_reset(_left_of(each, routine, upsets), routine, catalogue) for each in attempts]
    return [[each for each in readings if not _is_aftermath(each, upsets)] for readings in kept]


def _left_of(readings: list[Reading], routine: Routine, upsets: dict[str, list[_Upset]]) -> list[Reading]:
    kept: list[Reading] = []
    excused = set()
    for reading in readings:
        if not routine.excuses(reading):
            kept.append(reading)
            continue
        excused.add(reading.symptom)
        evidence = reading.evidence
        # A starter does not log its job's id until the input has arrived.
        whose = evidence.job or (slot_of(evidence) if evidence.kind == "StarterLog" else "")
        if whose and not reading.is_unexplained and (start := epoch_of(evidence.time)):
            end = min(epoch_of(readings[-1].evidence.time) or start, start + LONGEST_RESTART)
            upsets.setdefault(whose, []).append(_Upset(start, end + SLACK, reading))
        if messages.STARTER_WAITS.search(evidence.text):
            break  # without its shadow, whatever else the starter tries fails too
    # What only restates an excused failure, as the eviction's code after a lost connection does, goes too.
    return [each for each in kept if each.signature or each.role != "effect" or each.symptom not in excused]


def _is_aftermath(reading: Reading, upsets: dict[str, list[_Upset]]) -> bool:
    """Whether it is only how an attempt ends, in any log, once something excused has cut it off."""
    evidence = reading.evidence
    if not upsets or reading.role != "effect" or reading.is_reset:
        return False
    if reading.symptom != LOST and not messages.STARTER_EXITS.search(evidence.text):
        return False
    time = epoch_of(evidence.time) or 0
    return any(
        each.start <= time <= each.end and same_host(each.first.evidence.node, evidence.node)
        for whose in (evidence.job, slot_of(evidence))
        for each in upsets.get(whose, ())
    )


def _after_a_reset(readings: list[Reading], routine: Routine, catalogue: Catalogue) -> list[Reading]:
    """A worker that is reset and comes back needs no mending, but nothing shows that it was meant."""
    if not routine.saw_a_reset:
        return readings
    cut_off = [each for each in readings if _needs_its_peer(each)]
    if not cut_off or not routine.was_reset(cut_off[0].evidence, lost=cut_off[0].symptom == LOST):
        return readings
    rest = [each for each in readings if not _needs_its_peer(each)]
    if not cut_off[0].evidence.job:
        return rest
    lost = (Reading(each.evidence, LOST, "effect", WORKER_WAS_RESET) for each in cut_off)
    return [*rest, *(ranked(each, catalogue) for each in lost)]


def _needs_its_peer(reading: Reading) -> bool:
    excuses = reading.signature.excused_by if reading.signature else ()
    return reading.symptom != ECHO and (
        reading.symptom == LOST or "restart" in excuses or "vacate" in excuses
    )
