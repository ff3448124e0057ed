"""What one control canary shows about submit rules, quota and the account on the workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from probe.bindings import fs_check
from probe.bindings.expressions import all_of, quote
from probe.bindings.records import Daemon
from probe.canaries.running.description import site_commands
from probe.config.request import Request
from probe.doctor.checklist import Item, Mark, Topic
from probe.model import Report
from probe.pool.survey import Machine
from probe.wording import count

SUBMIT_FIX = (
    "Add what the schedd asks for, such as accounting_group or a custom attribute, "
    "to [submit] in the probe's configuration file."
)
WRITE_FIX = (
    "The schedd's ALLOW_WRITE must admit this account. From another machine that takes a token with "
    "the scopes READ and WRITE."
)
MATCH_FIX = (
    "Check accounting_group and requirements under [submit] in the probe's configuration file: "
    "the group needs a quota, and some worker's START must accept the job."
)
BUSY_FIX = (
    "If a quota holds the job back, set accounting_group under [submit] to a group that has one. If the "
    "pool is full, run doctor again with a longer -t, or reserve a slot for canaries."
)


@dataclass
class CanaryPlan:
    request: Request  # of a `check` that sends the test job
    sharing: list[str]  # the workers that run jobs as their owner; the job goes to one of them


def plan(
    request: Request, schedd: Daemon, uid_domain: str, workers: Sequence[Machine], state: Path
) -> CanaryPlan:
    # The account is certain to exist on the access point, so test it on another machine.
    sharing = [
        worker.name
        for worker in workers
        if uid_domain and worker.ad.uid_domain.lower() == uid_domain.lower() and worker.name != schedd.machine
    ]
    submit = site_commands(request.config.submit, "submit")
    if sharing:
        submit["requirements"] = all_of(
            submit.get("requirements", "").strip(),
            f"TARGET.UidDomain == {quote(uid_domain)} && TARGET.Machine != {quote(schedd.machine)}",
        )
    canaries = structs.replace(request.config.canaries, nodes_per_run=0)
    check = replace(
        request,
        config=structs.replace(request.config, submit=dict(submit), canaries=canaries),
        schedds=[schedd.name] if request.schedds else [],
        canaries=["control"],
        each="pool",
        carry_over=0,
        state_dir=str(state / "doctor"),  # keeps this run out of the pool's history
    )
    return CanaryPlan(check, sharing)


def judge(report: Report, plan: CanaryPlan) -> Iterator[Item]:
    if not report.canaries:
        yield Item("submit", "UNKNOWN", f"no test job was sent: {report.summary}")
        return
    result, user, sharing = report.canaries[0], plan.request.account.name, plan.sharing
    about = (f for f in report.findings if result.name in f.canaries and result.outcome != "passed")
    finding = next(about, None)

    def trouble(topic: Topic, fix: str = "") -> Item:
        status: Mark = "CRITICAL" if result.outcome == "failed" else "UNKNOWN"
        if finding:
            status = "CRITICAL" if finding.severity == "CRITICAL" else status
            return Item(
                topic, status, finding.summary, fix or finding.remedy, [] if fix else finding.commands
            )
        return Item(topic, status, f"the test job has no result: {result.reason}", fix)

    symptom = finding.symptom if finding else result.symptom or ""
    if not result.job:
        refusal = fs_check.FIX if finding and fs_check.refused_in(finding.evidence) else WRITE_FIX
        yield trouble(
            "submit", {"submit-refused": SUBMIT_FIX, "authentication-failed": refusal}.get(symptom, "")
        )
        return
    yield Item("submit", "OK", f"{result.schedd} accepted a test job from {user}")
    waiting = symptom in ("no-match", "pool-busy") or (result.outcome != "failed" and not result.phases)
    if waiting and result.outcome != "passed":
        yield trouble("quota", {"no-match": MATCH_FIX, "pool-busy": BUSY_FIX, "": BUSY_FIX}.get(symptom, ""))
        return
    yield Item("quota", "OK", "the test job was given a slot")
    account_fix = (
        f"Workers in the schedd's UID_DOMAIN run a job as its owner. Create {user} on each of them, or "
        "use an account from the site's directory service."
    )
    if result.outcome == "passed":
        shared = f"; the schedd shares its UID_DOMAIN with {count(len(sharing), 'worker')}"
        needs = f"{shared}, and each needs the account {user}" if sharing else ""
        yield Item("workers", "OK", f"the test job ran on {result.node}{needs}")
    elif symptom == "starter-crashed" and sharing and finding:  # a starter that lacks the account only exits
        yield trouble("workers", f"{account_fix} If the account is there: {finding.remedy}")
    else:
        yield trouble("workers", account_fix if symptom == "job-user-unusable" else "")
