"""HTCondor's numbers for job events, holds and vacates: the one table for canaries, audit and logs."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, Optional

# harmless: somebody meant it, as with a user's hold, spooling, preemption, a drain or a shutdown.
# neutral: a failure only if its text names one.
# refusal: a startd would not activate a claim. That is normal as claims change hands, unless it recurs.
Kind = Literal["harmless", "neutral", "refusal", "failure"]

USER_HOLD, SUBMITTED_ON_HOLD, SPOOLING = 1, 15, 16
FIRST_VACATE_CODE = 1000
PREEMPTED_BY_POLICY = 1011
JOBS_OWN_POLICY = (3, 5)
LOOP_FAILURES = 3  # a job that has failed this often, and was not held for it, is looping


class JobEvent(IntEnum):
    SUBMITTED = 0
    EXECUTING = 1
    EXECUTABLE_ERROR = 2
    CHECKPOINTED = 3
    EVICTED = 4
    TERMINATED = 5
    IMAGE_SIZE = 6
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    SUSPENDED = 10
    UNSUSPENDED = 11
    HELD = 12
    RELEASED = 13
    POST_SCRIPT_TERMINATED = 16
    GLOBUS_SUBMIT_FAILED = 18
    REMOTE_ERROR = 21
    DISCONNECTED = 22
    RECONNECTED = 23
    RECONNECT_FAILED = 24
    GRID_RESOURCE_UP = 25
    GRID_RESOURCE_DOWN = 26
    GRID_SUBMIT = 27
    FILE_TRANSFER = 40


# The names are the keys of NumHoldsByReason and NumVacatesByReason.
_CODES: dict[int, tuple[str, Kind]] = {
    0: ("Unspecified", "harmless"),
    1: ("UserRequest", "harmless"),
    2: ("GlobusGramError", "failure"),
    3: ("JobPolicy", "failure"),
    4: ("CorruptedCredential", "failure"),
    5: ("JobPolicyUndefined", "failure"),
    6: ("FailedToCreateProcess", "failure"),
    7: ("UnableToOpenOutput", "failure"),
    8: ("UnableToOpenInput", "failure"),
    9: ("UnableToOpenOutputStream", "failure"),
    10: ("UnableToOpenInputStream", "failure"),
    11: ("InvalidTransferAck", "failure"),
    12: ("TransferOutputError", "failure"),
    13: ("TransferInputError", "failure"),
    14: ("IwdError", "failure"),
    15: ("SubmittedOnHold", "harmless"),
    16: ("SpoolingInput", "harmless"),
    17: ("JobShadowMismatch", "failure"),
    18: ("InvalidTransferGoAhead", "failure"),
    19: ("HookPrepareJobFailure", "failure"),
    20: ("MissedDeferredExecutionTime", "failure"),
    21: ("StartdHeldJob", "failure"),
    22: ("UnableToInitUserLog", "failure"),
    23: ("FailedToAccessUserAccount", "failure"),
    24: ("NoCompatibleShadow", "failure"),
    25: ("InvalidCronSettings", "failure"),
    26: ("SystemPolicy", "failure"),
    27: ("SystemPolicyUndefined", "failure"),
    28: ("GlexecChownSandboxToUser", "failure"),
    29: ("PrivsepChownSandboxToUser", "failure"),
    30: ("GlexecChownSandboxToCondor", "failure"),
    31: ("PrivsepChownSandboxToCondor", "failure"),
    32: ("MaxTransferInputSizeExceeded", "failure"),
    33: ("MaxTransferOutputSizeExceeded", "failure"),
    34: ("JobOutOfResources", "failure"),
    35: ("InvalidDockerImage", "failure"),
    36: ("FailedToCheckpoint", "failure"),
    37: ("EC2UserError", "failure"),
    38: ("EC2InternalError", "failure"),
    39: ("EC2AdminError", "failure"),
    40: ("EC2ConnectionProblem", "failure"),
    41: ("EC2ServerError", "failure"),
    42: ("EC2InstancePotentiallyLostError", "failure"),
    43: ("PreScriptFailed", "failure"),
    44: ("PostScriptFailed", "failure"),
    45: ("SingularityTestFailed", "failure"),
    46: ("JobDurationExceeded", "failure"),
    47: ("JobExecuteExceeded", "failure"),
    48: ("HookShadowPrepareJobFailure", "failure"),
    49: ("CannotSwitchPrimaryGroup", "failure"),
    1000: ("JobPolicyVacate", "harmless"),
    1001: ("SystemPolicyVacate", "harmless"),
    1002: ("ShadowException", "failure"),
    1003: ("JobNotStarted", "failure"),
    1004: ("UserVacateJob", "harmless"),
    1005: ("JobShouldRequeue", "neutral"),
    1006: ("FailedToActivateClaim", "refusal"),
    1007: ("StarterError", "failure"),
    1008: ("ReconnectFailed", "failure"),
    1009: ("ClaimDeactivated", "neutral"),
    1010: ("StartdVacateCommand", "harmless"),
    1011: ("StartdPreemptExpression", "harmless"),
    1012: ("StartdException", "failure"),
    1013: ("StartdShutdown", "harmless"),
    1014: ("StartdDraining", "harmless"),
    1015: ("StartdCoalesce", "harmless"),
    1016: ("StartdHibernate", "harmless"),
    1017: ("StartdReleaseCommand", "harmless"),
    1018: ("StartdPreemptingClaimRank", "harmless"),
    1019: ("StartdPreemptingClaimUserPrio", "harmless"),
    1020: ("VMError", "failure"),
    1021: ("ContainerError", "failure"),
    1022: ("ScheddVacate", "harmless"),
    1023: ("JobRemoved", "harmless"),
    1024: ("ScratchDirError", "failure"),
    1025: ("SuccessfulCheckpoint", "harmless"),
    1026: ("ActivationRefusedBadRequest", "refusal"),
    1027: ("ActivationRefusedNoMatch", "refusal"),
    1028: ("ActivationRefusedStillCleaning", "harmless"),
    1029: ("ActivationRefusedWorklifeExpired", "harmless"),
    1030: ("ActivationRefusedPreempted", "harmless"),
    1031: ("ActivationRefusedBroken", "refusal"),
    1032: ("ActivationRefusedNotIdle", "refusal"),
    1033: ("ActivationRefusedUnclaimed", "refusal"),
    1034: ("ActivationRefusedClaimNotFound", "refusal"),
    1035: ("ActivationRefusedOldClaim", "refusal"),
    1036: ("ActivationRefusedUnhealthy", "refusal"),
    1037: ("StartdRehoming", "harmless"),
}
_BY_NAME = {name.lower(): code for code, (name, _) in _CODES.items()}
_BY_NAME["vacatebase"] = FIRST_VACATE_CODE  # a second name of 1000, and the one that the schedd writes
_BY_NAME.update(downloadfileerror=12, uploadfileerror=13)  # their names before 9.11.1


def kind_of(code: int) -> Kind:
    """What a hold or vacate code says. One that is newer than this table is a failure."""
    return _CODES[code][1] if code in _CODES else "failure"


def codes_of(kind: Kind) -> frozenset[int]:
    return frozenset(code for code in _CODES if kind_of(code) == kind)


def code_named(name: str) -> Optional[int]:
    """The code of a key of NumHoldsByReason. None for a subtotal such as TransferInputErrorCedar."""
    return _BY_NAME.get(name.lower())


def name_of(code: int) -> str:
    return _CODES[code][0] if code in _CODES else ""


def is_retried(code: int, subcode: int = 0) -> bool:
    """Whether HTCondor requeues the job after this failure, instead of holding it."""
    return code >= FIRST_VACATE_CODE or subcode <= -FIRST_VACATE_CODE


def failures_counted(
    *,
    shadow_starts: int = 0,
    job_starts: int = 0,
    reconnects: int = 0,
    holds: int = 0,
    exceptions: int = 0,
    running: bool = False,
    vacates: Optional[Mapping[str, int]] = None,
) -> int:
    """How often a job's counters say that it failed and was requeued. Preemptions and holds do not count."""
    if vacates is None:  # NumVacatesByReason is newer than 24.0
        return max(0, shadow_starts - job_starts - reconnects - running - holds, exceptions - holds)
    retries = held = 0
    for name, times in vacates.items():
        code = code_named(name)
        if code is not None and kind_of(code) in ("failure", "refusal"):
            retries += times * is_retried(code)
            held += times * (not is_retried(code))
    # A hold's code with no hold to match is a failure that HTCondor chose to retry.
    return max(retries + max(0, held - holds), exceptions - holds)
