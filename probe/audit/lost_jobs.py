"""Commands that list the users' jobs which a node has lost."""

import shlex
from collections.abc import Sequence

from probe.bindings.expressions import NOT_CANARY, one_of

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
    epochs: bool = False,
) -> list[str]:
    """For the jobs that began there since that time, by the schedd's clock.

    `queued` says that some may be held or idle again. `epochs` also finds those that ran elsewhere since.
    """
    host = f'splitSlotName({"RemoteHost" if epochs else "LastRemoteHost"} ?: "")[1]'
    clauses = [one_of(host, nodes), f"JobCurrentStartDate >= {since:.0f}"]
    clauses.append(one_of("Owner", owners) if owners else NOT_CANARY)
    ran_there = " && ".join(clauses)
    lost = f"{ran_there} && ExitCode isnt 0" if failed_only else ran_there
    where = [*(["-pool", pool] if pool else []), "-name", schedd]
    history = ["condor_history", *where, *["-epochs"] * epochs, "-constraint", lost, *_COLUMNS, "ExitCode"]
    queue = [
        "condor_q",
        *where,
        "-allusers",
        "-constraint",
        f"{lost} && JobStatus != 2",
        *_COLUMNS,
        "HoldReason",
    ]
    commands = [f"{shlex.join(history)}  # lists the lost jobs"]
    if queued and not epochs:
        commands.append(f"{shlex.join(queue)}  # and those that are still in the queue")
    return commands
