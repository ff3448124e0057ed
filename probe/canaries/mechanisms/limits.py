"""The limits at which a schedd refuses a job, whether the probe or DAGMan submits it."""

import re

# Past the first job of a cluster, the schedd gives only a number.
_LIMITS = {"MAX_JOBS_SUBMITTED": -2, "MAX_JOBS_PER_OWNER": -3, "MAX_JOBS_PER_SUBMISSION": -4}


def limit_named(error: str) -> str:
    """The schedd's limit that refused a submission, or nothing."""
    return next(
        (knob for knob, code in _LIMITS.items() if re.search(rf"{knob}|Schedd says {code}\b", error)), ""
    )
