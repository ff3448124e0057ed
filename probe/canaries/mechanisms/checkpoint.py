"""A self-checkpointing job that is evicted, and must find its state again."""

from probe.bindings.daemons import Queue
from probe.bindings.expressions import IS_CANARY, all_of, of_sandbox
from probe.bindings.records import IDLE, RUNNING, Job
from probe.canaries.mechanisms.base import Check, Mechanism, SiteFacts
from probe.canaries.mechanisms.sandbox import Sandbox
from probe.deadline import Deadline
from probe.state.batch import Trial

_LOST = "checkpoint-lost"
_SEED, _STATE = "seed.dat", "state.dat"
_EXIT_CODE = 85
# A restart in place proves nothing of the stored copy, so the job then waits to be evicted. The marker
# is no part of the checkpoint, and tells the two kinds of restart apart.
_REPORT = f"""
if [ -e in-place ]; then
    while :; do sleep 1; done
elif [ -e {_STATE} ] || grep -q '^CheckpointNumber = [0-9]' "$_CONDOR_JOB_AD"; then
    check_input state {_STATE}
else
    cat {_SEED} > {_STATE} && : > in-place && exit {_EXIT_CODE}
    exit 1
fi
"""
# The job is waiting to be evicted. CheckpointNumber is set even if the upload failed. A later attempt
# that resumes from the checkpoint ends at once, so one that goes on running is waiting too.
_WAITING = all_of(
    f"JobStatus == {RUNNING}",
    "(CheckpointNumber >= 0) is true",
    "(NumShadowStarts == 1 || (JobCurrentStartExecutingDate >= JobCurrentStartDate"
    " && time() - JobCurrentStartExecutingDate > 15)) is true",
)


class Checkpoint(Mechanism):
    feature = "checkpointing"  # Append has the `in_queue` for this feature
    slow = True
    costly = True
    symptom = _LOST
    stalls = ("output",)
    checks = {
        "state": Check(
            _LOST,
            _LOST,
            complaint="{what} came back after an eviction with a wrong checksum",
            absent="{what} did not come back after an eviction",
        )
    }
    renames = ("output-transfer-failed",)

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        return "a compute element removes a job that starts twice" if queue.element else ""

    def prepare(self, sandbox: Sandbox) -> None:
        sandbox.expect("state", "the checkpoint", sandbox.write_random(_SEED, 65536))
        sandbox.inputs.append(_SEED)
        sandbox.steps.append(_REPORT)
        sandbox.commands.update(
            checkpoint_exit_code=str(_EXIT_CODE),
            transfer_checkpoint_files=_STATE,
            periodic_vacate=_WAITING,  # slower, but it needs no run to be watching
        )

    def while_queued(self, trial: Trial, job: Job, queue: Queue, deadline: Deadline) -> None:
        if job.checkpoint_number < 0:
            return
        tag = of_sandbox(trial.sandbox)
        own = all_of(IS_CANARY, tag, f"ClusterId == {trial.cluster}")
        if job.job_status == RUNNING:
            queue.call("vacate", type(None), deadline, constraint=all_of(own, _WAITING))
        elif job.job_status == IDLE and trial.sent_on_hold and job.num_holds <= 1:
            # Once, and only where the site's policy has let it be submitted on hold.
            queue.call("ask_for_a_cycle", type(None), deadline, constraint=own)
