"""Link failures across logs, so that each consequence is listed under its cause."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Optional

from probe.catalogue import Catalogue, messages
from probe.catalogue.catalogue import ECHO
from probe.judge.facts import same_host
from probe.logs.times import epoch_of, moment, seconds_between
from probe.model import Evidence
from probe.rules.classify import Reading
from probe.rules.failures import LoggedFailure, can_follow, slot_of

_SAME_JOB_SECONDS = 3600  # a lease can run out this long after the cause
_OTHER_LOG_SECONDS = 600
_SAME_LOG_SECONDS = 60
_ECHO_SECONDS = 5
_NEXT_JOB_SECONDS = 2
_SAME_LOG_LINES = 60
_NEIGHBOURS_TRIED = 30  # candidate causes for each symptom; the limit keeps the running time linear


def explain_consequences(
    failures: Sequence[LoggedFailure], echoes: Sequence[Reading], catalogue: Catalogue
) -> list[LoggedFailure]:
    """The failures that nothing else explains, with the others added to them as consequences."""
    causes = _Causes(catalogue)
    explained: dict[Hashable, tuple[LoggedFailure, LoggedFailure]] = {}
    unexplained = []
    links = []
    for failure in sorted(
        [*failures, *map(LoggedFailure, echoes)], key=lambda failure: failure.lead.strength
    ):
        cause = causes.of(failure)
        if cause:
            links.append((failure, cause))
            if failure.lead.role == "effect" and cause.lead.evidence.kind != failure.lead.evidence.kind:
                explained.setdefault(_kind_of_failure(failure), (failure, cause))
        elif failure.lead.symptom != ECHO:
            unexplained.append(failure)
        if failure.lead.symptom != ECHO:
            causes.add(failure, cause or failure)
    # Readers keep only a sample of the jobs that failed alike, so an effect's cause may have been dropped.
    sampled = {failure.lead.symptom for failure in failures if failure.lead.evidence.repeats}
    roots = []
    for failure in unexplained:
        # The log with the cause may cover fewer jobs than the log with the effect.
        alike = explained.get(_kind_of_failure(failure))
        evidence = failure.lead.evidence
        if alike and _shares_its_cause(evidence, alike[0].lead.evidence, alike[1].lead, catalogue):
            links.append((failure, alike[1]))
        elif not (alike and alike[1].lead.symptom in sampled):  # otherwise the cause's count includes it
            roots.append(failure)
    parents = dict(links)
    listed: dict[LoggedFailure, list[Reading]] = {}
    for failure, cause in links:
        while cause in parents:
            cause = parents[cause]
        listed.setdefault(cause, list(cause.consequences)).extend(failure.readings)
    return [LoggedFailure(root.lead, root.support, listed.get(root, root.consequences)) for root in roots]


class _Causes:
    """The failures seen so far, each with the root cause that it leads back to."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._roots: dict[LoggedFailure, LoggedFailure] = {}
        self._buckets: dict[Hashable, dict[str, list[LoggedFailure]]] = {}

    def add(self, failure: LoggedFailure, root: LoggedFailure) -> None:
        self._roots[failure] = root
        evidence = failure.lead.evidence
        for bucket in (
            ("job", evidence.job),
            ("time", _time_bucket(evidence)),
            "all",
            _slot_bucket(evidence),
        ):
            self._buckets.setdefault(bucket, {}).setdefault(failure.lead.symptom, []).append(failure)

    def of(self, failure: LoggedFailure) -> Optional[LoggedFailure]:
        lead = failure.lead
        for candidate in self._near(lead.evidence):
            # Within one symptom, only a report with the role "effect" can follow from one without it.
            if candidate.lead.symptom == lead.symptom and (
                lead.role != "effect" or candidate.lead.role == "effect"
            ):
                continue
            if can_follow(lead, candidate.lead, self._catalogue) and _related(failure, candidate):
                root = self._roots[candidate]
                if not _differ(lead.evidence.job, root.lead.evidence.job) and not self._is_distant_user_error(
                    root, failure
                ):
                    return root
        return None

    def _is_distant_user_error(self, root: LoggedFailure, failure: LoggedFailure) -> bool:
        """Whether the root is a user's mistake that is too far in time to explain another job's failure."""
        cause, evidence = root.lead.evidence, failure.lead.evidence
        if evidence.job and evidence.job == cause.job:
            return False
        gap = seconds_between(evidence.time, cause.time) or 0
        if failure.lead.is_unexplained:  # an unknown error needs the same log and nearly the same second
            same_writer = evidence.kind in (cause.kind, "text")  # or a program that ran the tool
            is_near = evidence.source == cause.source and same_writer and gap <= _NEXT_JOB_SECONDS
        else:
            is_near = evidence.source == cause.source or gap <= _SAME_LOG_SECONDS
        return (
            not is_near
            and self._catalogue.blame(root.lead.symptom, cause, root.lead.signature).fault == "user"
        )

    def _near(self, evidence: Evidence) -> Iterator[LoggedFailure]:
        period = _time_bucket(evidence)
        buckets: list[Hashable] = [("job", evidence.job)] if evidence.job else []
        if period is not None:
            buckets += [("time", period + step) for step in (0, -1, 1)]
        # Only the first few of a bucket are tried, so the buckets by slot find a cause that hit many slots.
        for bucket in (*buckets, "all", _slot_bucket(evidence), _slot_bucket(evidence, -1)):
            for failures in self._buckets.get(bucket, {}).values():
                yield from islice(failures, _NEIGHBOURS_TRIED)


def _shares_its_cause(evidence: Evidence, alike: Evidence, cause: Reading, catalogue: Catalogue) -> bool:
    """Whether the cause of a similar failure explains this one too. A user's mistake never does."""
    fault, side = catalogue.blame(cause.symptom, cause.evidence, cause.signature)
    gap = seconds_between(evidence.time, alike.time)
    if fault == "pool" and side == "worker" and evidence.node:
        return True
    if fault == "pool" and not _differ(cause.evidence.job, evidence.job):
        return (gap or 0) <= _SAME_LOG_SECONDS
    # Two like failures on one slot within seconds are consecutive jobs that met the same problem.
    same_slot = evidence.source == alike.source and slot_of(evidence) == slot_of(alike) != ""
    return fault != "user" and same_slot and gap is not None and gap <= _NEXT_JOB_SECONDS


def _related(failure: LoggedFailure, cause: LoggedFailure) -> bool:
    one, other = failure.lead.evidence, cause.lead.evidence
    same_log = (one.source, one.kind) == (other.source, other.kind)
    if one.node and other.node and not same_host(one.node, other.node):
        return False
    gap = seconds_between(one.time, other.time)
    if one.job and other.job:
        if one.job != other.job:
            return False
        # The reader has split these logs by attempt, so these are two separate attempts.
        if same_log and one.kind in ("event", "ShadowLog", "StarterLog"):
            return False
        return gap is None or gap <= (_SAME_LOG_SECONDS if same_log else _SAME_JOB_SECONDS)
    # With no job id to link them, a different slot or an errno of its own marks a separate failure.
    if (failure.lead.role != "effect" and messages.ERRNO.search(one.text)) or _differ(
        slot_of(one), slot_of(other)
    ):
        return False
    if same_log and gap is None:
        return abs((one.line or 0) - (other.line or 0)) <= _SAME_LOG_LINES
    is_vague = failure.lead.symptom == ECHO or failure.lead.is_unexplained
    if is_vague and one.source != other.source:
        return gap is not None and gap <= _ECHO_SECONDS
    if same_log:
        return gap is not None and gap <= _SAME_LOG_SECONDS
    # Excerpts of several logs in one text were put together because they belong together.
    if one.source == other.source:
        return True
    if gap is None:
        return failure.lead.role == "effect"
    # The long gap is allowed only after the cause, and only if both hosts are known or neither is.
    is_later = (epoch_of(one.time) or 0) >= (epoch_of(other.time) or 0)
    is_placed = bool(one.node) == bool(other.node)
    return gap <= (_OTHER_LOG_SECONDS if is_later and is_placed else _SAME_LOG_SECONDS)


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one != other


def _time_bucket(evidence: Evidence) -> Optional[int]:
    when = moment(evidence.time)
    return when.seconds // _OTHER_LOG_SECONDS if when else None


def _slot_bucket(evidence: Evidence, step: int = 0) -> Hashable:
    return "slot", evidence.node, slot_of(evidence), (_time_bucket(evidence) or 0) + step


def _kind_of_failure(failure: LoggedFailure) -> Hashable:
    lead = failure.lead
    return lead.symptom, id(lead.signature), lead.evidence.kind, lead.evidence.node
