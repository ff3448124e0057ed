"""Turn users' job ads into outcomes: which kind of job ran where, for how long, and how it ended."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Optional
from zlib import crc32

from msgspec import Struct

from probe.audit.failures import JobFailure
from probe.audit.queues import QueueView
from probe.bindings.ads.users_jobs import EndedJob, StartedJob
from probe.bindings.records import COMPLETED, Job, machine_of
from probe.catalogue.codes import kind_of
from probe.privacy import scrub
from probe.state.memory.work import Ending


class EndedAttempt(Struct, gc=False):
    """An attempt that has ended. `ending` is the part of it that the memory keeps."""

    node: str
    ending: Ending
    job: EndedJob
    view: QueueView
    failure: Optional[JobFailure] = None  # if HTCondor gave a reason
    in_history: bool = False  # the job left the queue with this attempt

    @property
    def how(self) -> str:
        if self.failure:
            return self.failure.evidence.text[:200]
        job = self.job
        if job.removed_by_policy:
            return scrub(job.remove_reason[:2000])[:200]
        return f"killed by signal {job.exit_signal}" if job.exit_by_signal else f"exit code {job.exit_code}"

    @property
    def is_vague(self) -> bool:
        """Whether HTCondor says only that it lost touch, or that a claim was refused."""
        return bool(self.failure and (self.failure.vague or kind_of(self.failure.attempt.code) == "refusal"))

    @property
    def may_accuse_node(self) -> bool:
        return bool(self.failure.accused) if self.failure else not self.job.removed_by_policy

    @property
    def submitted(self) -> int:
        """For a job that is alone in its cluster, when it was queued."""
        queued = self.job.global_job_id.rpartition("#")[2]
        alone = self.job.total_submit_procs == 1 and queued.isdecimal()
        return int(int(queued) - self.view.clock_offset) if alone else 0


def outcomes_in(views: Sequence[QueueView], failures: Sequence[JobFailure]) -> Iterator[EndedAttempt]:
    """The attempts whose end may say something of the job, or of the node on which it ran."""
    for view in views:
        for job in view.finished:
            outcome = _outcome(job, view, job.node, job.job_current_start_date, job.entered_current_status)
            outcome.in_history = True
            yield outcome
        spooled = (ad for ad in view.troubled if ad.job_status == COMPLETED)
        for ad in (*spooled, *(ad for ad in view.epochs if not ad.vacate_reason_code)):
            ended = ad.epoch_write_date or ad.entered_current_status
            yield _outcome(as_ended(ad), view, ad.node, ad.job_current_start_date, ended)
    for failure in failures:
        attempt = failure.attempt
        if not failure.excused and (attempt.ended or not attempt.executed):
            job = as_ended(attempt.job)
            job.num_shadow_starts = attempt.number
            ended = attempt.ended or attempt.began
            yield _outcome(job, failure.view, attempt.node, attempt.began, ended, failure)


def running_in(views: Sequence[QueueView], now: float) -> dict[str, list[Ending]]:
    """By node, the attempts whose own program is running."""
    by_node = defaultdict(list)
    for view in views:
        offset = view.clock_offset
        for job in view.started:
            began, executing = job.job_current_start_date, job.job_current_start_executing_date
            if job.remote_host and 0 < began <= executing:
                seconds = int((job.server_time or now + offset) - executing)
                attempt = Ending(0, *likeness(job), int(began - offset), 0, seconds, None)
                by_node[machine_of(job.remote_host)].append(attempt)
    return by_node


def as_ended(job: Job) -> EndedJob:
    ended = EndedJob(
        **{name: getattr(job, name) for name in EndedJob.__struct_fields__ if hasattr(job, name)}
    )
    ended.global_job_id = ended.global_job_id or f"#{job.id}#"
    return ended


def _outcome(
    job: EndedJob,
    view: QueueView,
    node: str,
    began: float,
    ended: float,
    failure: Optional[JobFailure] = None,
) -> EndedAttempt:
    offset = view.clock_offset
    executing = job.job_current_start_executing_date
    # A job that exited has run, even if it was too quick for its start to be recorded.
    executed = executing if began <= executing <= ended else ended if failure else began
    ending = Ending(
        _checksum(f"{job.global_job_id} {job.owner} {job.num_shadow_starts}"),
        *likeness(job),
        began=int(began - offset),
        ended=int(ended - offset),
        seconds=int(min(max(0, ended - executed), 2**31)),
        passed=not (failure or job.exit_code or job.exit_by_signal or job.removed_by_policy),
    )
    return EndedAttempt(node, ending, job, view, failure)


def likeness(job: StartedJob) -> tuple[int, int]:
    """Checksums of its kind (owner and cluster) and of its program (owner and executable).

    A job that is alone in its cluster, as DAG nodes and pilots are, has its program as its kind.
    """
    program = _shared_checksum(job.owner, job.cmd.rpartition("/")[2])
    if job.total_submit_procs == 1:
        return program, program
    return _shared_checksum(job.owner, job.global_job_id.rpartition(".")[0]), program


def _checksum(text: str) -> int:
    return crc32(text.encode())


@lru_cache(maxsize=4096)
def _shared_checksum(owner: str, name: str) -> int:
    return _checksum(f"{owner} {name}")
