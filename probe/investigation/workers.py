"""Why a canary that reached a worker failed there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Callable, Optional

from probe.catalogue import Catalogue
from probe.collect.inspection import Inspection
from probe.investigation import exits
from probe.investigation.cause import Cause
from probe.investigation.disks import write_flaw
from probe.model import Evidence, Finding
from probe.rules import diagnose

# What a fault of the worker's disks, accounts or network can look like, besides a vague symptom.
_OF_DISKS = {
    "execute-dir-unusable",
    "disk-full",
    "input-transfer-failed",
    "output-transfer-failed",
    "exec-failed",
}
_OF_HOSTS = _OF_DISKS | {"job-user-unusable", "network-blocked", "missing-library", "config-invalid"}
_HISTORY = "The startd's history has this exit status for the canary's starter."


@dataclass(frozen=True)
class Case:
    """One failed canary, and all that was read about it."""

    finding: Finding  # by the job's own events and the access point's logs
    node: str
    access_point: str
    account: str
    exit_code: Optional[int] = None  # the starter's; negative for a signal
    executed: bool = False  # the canary's own program had started
    needed_bytes: int = 0
    as_owner: bool = False  # the node shares the access point's UID_DOMAIN
    settings: Mapping[str, str] = field(default_factory=dict)  # the worker's
    inspection: Optional[Inspection] = None
    inspection_failure: Sequence[Evidence] = ()  # why the inspecting job failed in its turn
    logs: Sequence[Evidence] = ()  # this attempt's lines in the worker's logs
    everywhere: bool = False  # no canary passes, and those on other nodes fail alike
    users_run: bool = False  # on the nodes that fail alike
    account_missing_elsewhere: bool = False


def may_be_the_hosts(finding: Finding, catalogue: Catalogue) -> bool:
    """Whether a look at the worker could say more than this finding does."""
    if (
        finding.side == "access-point"
        or finding.symptom not in catalogue
        or finding.symptom in catalogue.site_ids
    ):
        return False
    return finding.symptom in _OF_HOSTS or bool(catalogue[finding.symptom].vague)


def explain(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    if not may_be_the_hosts(case.finding, catalogue):
        return None
    return next(filter(None, (rule(case, catalogue) for rule in RULES)), None)


def _is_vague(case: Case, catalogue: Catalogue) -> bool:
    return bool(catalogue[case.finding.symptom].vague)


def _account(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    named = case.finding.symptom == "job-user-unusable"
    set_up_failed = _is_vague(case, catalogue) and case.exit_code == exits.GENERAL_FAILURE
    soft = case.settings.get("SOFT_UID_DOMAIN", "").lower() == "true"
    if not case.as_owner or case.executed or soft or not (named or set_up_failed):
        return None
    exists = case.inspection.has_account if case.inspection else None
    in_logs = any(each.symptom == "job-user-unusable" for each in diagnose(case.logs, catalogue))
    proved = exists is False or (exists is None and (named or in_logs))
    # A job that asks for no account failed too, or the account is there: then it is not the account.
    suspected = exists is None and not case.inspection_failure and case.everywhere
    if not proved and not (suspected and (case.users_run or case.account_missing_elsewhere)):
        return None
    certain = proved or case.account_missing_elsewhere
    where = "the workers, which share" if case.everywhere else f"{case.node}, which shares"
    summary = (
        f"the probe's account {case.account} {'does' if certain else 'likely does'} not exist on {where} "
        f"the UID_DOMAIN of {case.access_point}"
    )
    if not case.everywhere:
        return Cause("account", "job-user-unusable", summary, "The worker cannot look that account up.")
    return Cause(
        "own-account",
        "job-user-unusable",
        summary + ("; users' jobs run there" if case.users_run else ""),
        proved="A worker cannot look that account up." if certain else "",
        likely=""
        if certain
        else "The account: every starter fails to set the canary up, and runs users' jobs.",
        remedy=f"Leave the workers in service. Create {case.account} on them with the same uid, or set "
        "run_as_owner = false under [submit] in the probe's configuration.",
        side="access-point",
    )


def _disks(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    if not case.inspection or not (case.finding.symptom in _OF_DISKS or _is_vague(case, catalogue)):
        return None
    seen = "The probe looked at that file system on the worker."
    if execute := case.inspection.directories.get("EXECUTE"):
        name = f"the execute directory {execute.path}"
        if flaw := write_flaw(execute, case.needed_bytes):
            return Cause(
                f"execute-{flaw.kind}",
                "execute-dir-unusable",
                f"{name} {flaw.text}",
                seen,
                remedy=flaw.remedy,
            )
        if "noexec" in execute.options and case.finding.symptom == "exec-failed":
            summary = f"{name} is on a file system that is mounted noexec"
            return Cause(
                "execute-noexec", "execute-dir-unusable", summary, seen, remedy="Mount it with exec."
            )
    return None


def _way_back(case: Case, _: Catalogue) -> Optional[Cause]:
    reaches = case.inspection.reaches_peer if case.inspection else None
    if case.finding.symptom != "network-blocked" or reaches:
        return None
    tried = " A job on the worker could not open the schedd's port either." if reaches is False else ""
    return Cause(
        "blocked-back",
        "network-blocked",
        f"the network blocks {case.node} from opening connections to the access point {case.access_point}",
        proved=f"The access point reaches the worker, as the claim worked, but no transfer began.{tried}",
        remedy=f"Let the worker connect to the schedd's port on {case.access_point}: check the firewalls of "
        "both hosts, and the address that the schedd advertises.",
        side="worker",
    )


def _told(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    """By the worker's own logs, or by a job that has no starter_log to get in the way."""
    if not _is_vague(case, catalogue):
        return None
    for found in diagnose([*case.logs, *case.inspection_failure], catalogue):
        if not catalogue[found.symptom].vague and found.symptom in _OF_HOSTS | catalogue.site_ids:
            return Cause(
                "told",
                found.symptom,
                found.summary,
                found.proved,
                found.likely,
                side="worker",
                quoted=found.evidence[:3],
            )
    return None


def _exit_status(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    code = case.exit_code
    if not code or code == exits.LOST_SHADOW or not _is_vague(case, catalogue):
        return None
    kind, summary = f"exit{code}", f"the starter {exits.describe_exit(code)}"
    if code == exits.NOT_LOADED:
        likely = "A shared library, since that is the status with which the loader gives up."
        return Cause(kind, "missing-library", summary, _HISTORY, likely)
    if code == exits.LOG_FAILURE and not case.inspection:
        likely = "The disk of EXECUTE, where the canary has its starter keep a log, or the disk of LOG."
        return Cause(kind, "execute-dir-unusable", f"{summary}, so a disk is likely full", _HISTORY, likely)
    said = [each for each in diagnose(case.logs, catalogue) if each.symptom == "starter-crashed"]
    words = next((item.text for item in case.finding.evidence if item.code and code == exits.EXCEPTION), "")
    return Cause(
        kind,
        "starter-crashed",
        f"{summary} ({words.rpartition(': ')[2]})" if words else summary,
        _HISTORY,
        quoted=said[0].evidence[:3] if said else (),
    )


# The first that finds a cause decides.
RULES: Sequence[Callable[[Case, Catalogue], Optional[Cause]]] = (
    _account,
    _disks,
    _way_back,
    _told,
    _exit_status,
)
