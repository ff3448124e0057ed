"""Commands that list the users' jobs which a node has lost."""

import shlex
from collections.abc import Sequence

from probe.bindings.expressions import NOT_CANARY, one_of

_HOST = 'splitSlotName(LastRemoteHost ?: "")[1]'
_COLUMNS = ("-af", "ClusterId", "ProcId", "Owner")


def lost_jobs_commands(
    schedd: str,
    nodes: Sequence[str],
    since: float,
    pool: str = "",
    *,
    owners: Sequence[str] = (),
    queued: bool = True,
    failed_only: bool = False,
) -> list[str]:
    """For the jobs that last ran there since that time, by the schedd's clock.

    With `queued`, a second command lists those that are held or idle again.
    """
    clauses = [one_of(_HOST, nodes), f"JobCurrentStartDate >= {since:.0f}"]
    clauses.append(one_of("Owner", owners) if owners else NOT_CANARY)
    if failed_only:
        clauses.append("ExitCode isnt 0")
    where = [*(["-pool", pool] if pool else []), "-name", schedd]
    constraint = " && ".join(clauses)
    history = ["condor_history", *where, "-constraint", constraint, *_COLUMNS, "ExitCode"]
    waiting = ["condor_q", *where, "-allusers", "-constraint", f"{constraint} && JobStatus != 2"]
    commands = [f"{shlex.join(history)}  # the lost jobs that have left the queue"]
    if queued:
        commands.append(f"{shlex.join([*waiting, *_COLUMNS, 'HoldReason'])}  # those still in it")
    return commands
