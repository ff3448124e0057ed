"""Why a canary that reached a worker failed there."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Callable, Optional

from probe.catalogue import Catalogue
from probe.catalogue.codes import code_named
from probe.collect.inspection import Inspection
from probe.investigation import exits
from probe.investigation.cause import ERRNO, Cause, from_log
from probe.investigation.disks import Flaw, write_flaw
from probe.model import Evidence, Finding
from probe.rules import diagnose
from probe.wording import some

SLOT_USER = re.compile(r"SLOT\w+_USER|NOBODY_SLOT_USER")
WRAPPER, HOOK = re.compile("USER_JOB_WRAPPER"), re.compile(r"\w+_HOOK_PREPARE_JOB\w*(?<!_TIMEOUT)(?<!_ARGS)")
_SEEN = "The probe looked at that file system on the worker."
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
    stage: str = ""  # the last that it reached
    needed_bytes: int = 0
    as_owner: bool = False  # the node shares the access point's UID_DOMAIN
    settings: Mapping[str, str] = field(default_factory=dict)  # the worker's
    inspection: Optional[Inspection] = None
    inspection_failure: Sequence[Evidence] = ()  # why the inspection job failed too
    logs: Sequence[Evidence] = ()  # this attempt's lines in the worker's logs
    everywhere: bool = False  # no canary passes, and those on other nodes fail alike
    users_run: bool = False  # on the nodes that fail alike
    account_elsewhere: Optional[bool] = None  # whether inspections of other nodes cleared the account

    @property
    def runs_as_owner(self) -> bool:
        return self.as_owner and self.settings.get("STARTER_ALLOW_RUNAS_OWNER", "").lower() != "false"

    def settings_named(self, pattern: "re.Pattern[str]") -> list[str]:
        return [f"{k} = {value}" for k, value in self.settings.items() if value and pattern.fullmatch(k)]


def worker_may_explain(finding: Finding, catalogue: Catalogue) -> bool:
    """Whether a look at the worker could say more than this finding does."""
    built_in = finding.symptom in catalogue and finding.symptom not in catalogue.site_ids
    if finding.side == "access-point" or not built_in:
        return False
    return finding.symptom in catalogue.having("of-hosts") or bool(catalogue[finding.symptom].vague)


def may_run_a_job(finding: Finding, exit_code: Optional[int]) -> bool:
    """Whether an inspection job has a chance on the node."""
    hopeless = exit_code in (exits.NOT_EXECUTABLE, exits.NOT_LOADED) or finding.symptom == "job-stalled"
    return not hopeless and not has_no_scratch(finding)


def has_no_scratch(finding: Finding) -> bool:
    return any(item.code == code_named("ScratchDirError") for item in finding.evidence)


def explain(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    if not worker_may_explain(case.finding, catalogue):
        return None
    return next(filter(None, (rule(case, catalogue) for rule in RULES)), None)


def _is_vague(case: Case, catalogue: Catalogue) -> bool:
    return bool(catalogue[case.finding.symptom].vague)


def _account(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    named = case.finding.symptom == "job-user-unusable"
    set_up_failed = _is_vague(case, catalogue) and case.exit_code == exits.GENERAL_FAILURE
    soft = case.settings.get("SOFT_UID_DOMAIN", "").lower() == "true"
    if not case.runs_as_owner or case.executed or soft or not (named or set_up_failed):
        return None
    exists = case.inspection.has_account if case.inspection else None
    in_logs = any(each.symptom == "job-user-unusable" for each in diagnose(case.logs, catalogue))
    proved = exists is False or (exists is None and (named or in_logs))
    # A job that asks for no account failed too, or the account is there: then it is not the account.
    suspected = exists is None and case.everywhere and not (case.inspection_failure or case.account_elsewhere)
    if not proved and not (suspected and (case.users_run or case.account_elsewhere is False)):
        return None
    certain = proved or case.account_elsewhere is False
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
    of_disks = case.finding.symptom in catalogue.having("of-disks") or _is_vague(case, catalogue)
    execute = case.inspection.directories.get("EXECUTE") if case.inspection and of_disks else None
    if not execute:
        return None
    flaw = write_flaw(execute, case.needed_bytes)
    if not flaw and "noexec" in execute.options and case.finding.symptom == "exec-failed":
        flaw = Flaw("noexec", "is on a file system that is mounted noexec", "Mount it with exec.")
    if not flaw:
        return None
    summary = f"the execute directory {execute.path} {flaw.text}"
    return Cause(f"execute-{flaw.kind}", "execute-dir-unusable", summary, _SEEN, remedy=flaw.remedy)


def _log_disk(case: Case, _: Catalogue) -> Optional[Cause]:
    log = case.inspection.directories.get("LOG") if case.inspection else None
    if case.exit_code != exits.LOG_FAILURE or not log or not (flaw := write_flaw(log)):
        return None
    summary = f"the worker's LOG directory {log.path} {flaw.text}"
    return Cause(f"log-{flaw.kind}", "disk-full", summary, _SEEN, remedy=flaw.remedy, side="worker")


def _path_to_access_point(case: Case, _: Catalogue) -> Optional[Cause]:
    if case.finding.symptom != "network-blocked":
        return None
    reaches = case.inspection.reaches_peer if case.inspection else None
    if reaches:
        summary = f"the file transfer never began, though the worker can connect to {case.access_point}"
        proved = "A later job on the worker opened a connection to the schedd's port."
        return Cause("unblocked", "input-transfer-failed", summary, proved, quoted=case.logs[:3])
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


def _from_its_logs(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    """By the worker's own logs, or by a job that has no starter_log to get in the way."""
    if not _is_vague(case, catalogue) and not has_no_scratch(case.finding):
        return None
    for found in diagnose([*case.logs, *case.inspection_failure], catalogue):
        if found.symptom in catalogue.having("of-hosts") | catalogue.site_ids:
            errors = [n for item in found.evidence[:1] for n in ERRNO.findall(item.text)]
            return from_log(found, found.cause or "-".join(["told", *errors[:1]]), "worker")
    return None


def _scratch(case: Case, _: Catalogue) -> Optional[Cause]:
    """The starter keeps the error number to its own log, and no job can go and read that."""
    path = case.settings.get("EXECUTE")
    if not path or not has_no_scratch(case.finding):
        return None
    why = (case.inspection and case.inspection.about("EXECUTE", "")) or (
        "its file system is read-only or full, or the path is closed to HTCondor or to the job's account"
    )
    return Cause(
        "scratch",
        "execute-dir-unusable",
        f"the starter cannot make a directory for the job in {path}: {why}",
        proved="The starter reported that it could not create or enter the job's scratch directory.",
    )


def _stall(case: Case, _: Catalogue) -> Optional[Cause]:
    """The site's own programs that the starter runs at the stage where the canary sits."""
    pattern = {"run": WRAPPER, "input-done": HOOK, "input": HOOK}.get(case.stage)
    named = case.settings_named(pattern) if pattern else []
    if case.finding.symptom != "job-stalled" or not named:
        return None
    return Cause(
        "wrapper" if pattern is WRAPPER else "hook",
        "job-stalled",
        f"{case.finding.summary}; the node's {some(named, 2)} likely never returns",
        proved="The startd answers, and its starter has reported no error.",
        likely="That program, since the starter runs it at this step.",
        remedy="On the node, see what that program is waiting for. Until then, every job there hangs.",
        side="worker",
    )


def _slot_user(case: Case, catalogue: Catalogue) -> Optional[Cause]:
    """A starter that cannot find the job's account tells the shadow only that it failed to initialize."""
    users = sorted(case.settings_named(SLOT_USER))
    spoke = any(item.code == code_named("StarterError") for item in case.finding.evidence)
    failed = _is_vague(case, catalogue) and case.exit_code == exits.GENERAL_FAILURE and not case.executed
    if not (users and spoke and failed) or case.runs_as_owner or case.inspection:
        return None
    return Cause(
        "slot-user",
        "job-user-unusable",
        f"the account that jobs run as likely does not exist on the worker ({some(users, 2)})",
        proved=f"The starter reached the shadow, and then {exits.describe_exit(exits.GENERAL_FAILURE)}.",
        likely="That account, since a starter looks it up at that point and gives no reason if it cannot.",
    )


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
    summary += f" ({words.rpartition(': ')[2]})" if words else ""
    return Cause(kind, "starter-crashed", summary, _HISTORY, quoted=said[0].evidence[:3] if said else ())


# The first that finds a cause decides.
RULES: Sequence[Callable[[Case, Catalogue], Optional[Cause]]] = (
    _stall,
    _account,
    _disks,
    _log_disk,
    _path_to_access_point,
    _from_its_logs,
    _scratch,
    _slot_user,
    _exit_status,
)
