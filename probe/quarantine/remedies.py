"""What a finding about a node tells its reader to do, besides mending the node."""

import shlex
import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from probe.audit.lost_jobs import lost_jobs_commands
from probe.audit.queues import keeps_epochs
from probe.model import Finding
from probe.pool.session import Session
from probe.quarantine.policy import lies_on_its_nodes
from probe.wording import some

COMMAND = "htcondor-probe quarantine"
MAX_NAMED = 20  # nodes in one command


def completed(finding: Finding, closed: Collection[str], session: Session) -> Finding:
    """With the command that closes its nodes, and those that list the jobs which they lost."""
    eats_jobs = finding.severity == "CRITICAL" or (finding.severity == "WARNING" and finding.jobs_lost)
    if not (eats_jobs and lies_on_its_nodes(finding)) or len(finding.nodes) > MAX_NAMED:
        return finding
    still_open = [node for node in finding.nodes if node not in closed]
    # The catalogue's own copy serves `diagnose` and `explain`, and names one node at most.
    commands = [command for command in finding.commands if not command.startswith(f"{COMMAND} ")]
    remedy = finding.remedy
    if not still_open:
        remedy = f"The node is in quarantine. {remedy}"
    elif session.request.config.quarantine.token_dir:
        remedy = f"Put the node in quarantine until it is mended. {remedy}"
        commands.insert(0, _closing(still_open, finding.symptom))
    else:
        commands.append(f"{_closing(still_open, finding.symptom)}  # once quarantine is set up")
    by_schedd = [] if finding.jobs_lost else _listing(finding, session)
    commands += [command for each in by_schedd for command in each]
    listings = [*finding.listings, *(each[0] for each in by_schedd)]
    return replace(finding, remedy=remedy.strip(), commands=commands, listings=listings)


def at_limit(nodes: Sequence[str], limit: str, session: Session) -> Finding:
    summary = f"{some(nodes)} {'stays' if len(nodes) == 1 else 'stay'} open to users: {limit}"
    commands = [_closing(nodes[:MAX_NAMED], "quarantine-limit")]
    return session.observed(
        "quarantine-limit", summary, "quarantine", nodes=list(nodes), count=len(nodes), commands=commands
    )


def _closing(nodes: Sequence[str], reason: str) -> str:
    names = [node for node in nodes if not node.startswith("-")]
    return f"{COMMAND} {shlex.join([*names, '--for', '4h', '--reason', reason])}"


def _listing(finding: Finding, session: Session) -> list[list[str]]:
    """The fault may have begun well before a canary met it."""
    since = int((finding.first_seen or time.time()) - session.request.config.audit.window)
    pool = session.request.pool or ""
    return [
        lost_jobs_commands(
            queue.name, finding.nodes, since, pool, failed_only=True, epochs=keeps_epochs(queue.ad)
        )
        for queue in session.queues
        if not queue.element
    ]
