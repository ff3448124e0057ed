"""Find out why a schedd or a collector failed the probe itself."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Optional

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, CondorError
from probe.bindings.expressions import one_of
from probe.bindings.records import Daemon, machine_of
from probe.collect import reaching
from probe.collect.inspection import Inspection, Questions, inspect_here
from probe.collect.reaching import Silence
from probe.deadline import Deadline, OutOfTime
from probe.investigation import access_points, credentials, network
from probe.investigation.cause import Cause, kind_of, restated
from probe.logs import read_log_text
from probe.logs.times import epoch_of
from probe.model import Evidence, Finding
from probe.pool.session import Session
from probe.system.tokens import find_tokens, idtoken_directory

MAX_SECONDS = 8.0
RECENT_SECONDS = 120
JUST_NOW_SECONDS = 15
_UNREACHABLE, _REFUSED = "daemon-unreachable", "authentication-failed"
_ELEMENT_PORT = ":9619"
_STAMP_LENGTH = len("12/31/25 23:59:59")


def explain_outages(findings: Sequence[Finding], session: Session, deadline: Deadline) -> list[Finding]:
    """The findings, with the cause of each failed request where one is found in half the time."""
    deadline = deadline.within(min(MAX_SECONDS, deadline.remaining / 2))
    explained: list[Finding] = []
    named: set[str] = set()
    for finding in findings:
        role, name = _asked(finding)
        if role == "schedd" and finding.evidence[0].kind == "silence":
            finding = _allowing_for_restarts(finding, name, session, deadline)
        cause = _cause(finding, role, name, session, deadline) if role else None
        if cause and cause.summary not in named:
            named.add(cause.summary)
            found = restated(finding, cause, session.catalogue)
            if cause.symptom in (_UNREACHABLE, "network-blocked") and role not in found.summary:
                found.summary = (
                    f"{role} {name} cannot be reached: {found.summary}"  # the cause names only its host
                )
            explained.append(found)
        elif not cause:
            explained.append(finding)
    # The audit reports this host's disks too, without knowing what they have done to the schedd.
    if any(each.symptom == "disk-full" and each.daemon and kind_of(each) for each in explained):
        return [each for each in explained if each.symptom != "disk-full" or kind_of(each) or each.nodes]
    return explained


def _allowing_for_restarts(finding: Finding, name: str, session: Session, deadline: Deadline) -> Finding:
    daemons = list(session.survey.daemons)
    with suppress(CondorError, OutOfTime):
        central = one_of("MyType", ["Negotiator", "Collector"])
        daemons += session.collector.daemons("Any", deadline.within(ASK_SECONDS), central)
    peer = restarted_peer(name, daemons, session.survey.now)
    if not peer or finding.severity != "CRITICAL":
        return finding
    summary = f"{finding.summary}; it may be waiting for the {peer}, which has just restarted"
    return structs.replace(
        finding, summary=summary, severity=session.catalogue.severity(finding.symptom, "WARNING")
    )


def restarted_peer(schedd: str, daemons: Sequence[Daemon], now: float) -> str:
    """A schedd answers nobody for 20 s at a time while it makes new sessions with a central daemon."""
    own = max(
        (ad.started - ad.clock_offset for ad in daemons if (ad.my_type, ad.name) == ("Scheduler", schedd)),
        default=now,
    )
    peers = (ad for ad in daemons if ad.my_type in ("Negotiator", "Collector"))
    return next((ad.my_type.lower() for ad in peers if ad.started > max(own + 10, now - RECENT_SECONDS)), "")


def _asked(finding: Finding) -> tuple[str, str]:
    """The role and name of the daemon that failed a request of the probe's own, or nothing."""
    if finding.symptom not in (_UNREACHABLE, _REFUSED, "submit-refused") or not finding.evidence:
        return "", ""
    if finding.daemon in ("schedd", "collector") and finding.evidence[0].kind in ("reply", "silence"):
        return finding.daemon, finding.evidence[0].source.partition(" ")[2]
    never_queued = finding.canaries and not finding.jobs and finding.symptom != _UNREACHABLE
    return ("schedd", finding.schedds[0]) if never_queued and finding.schedds else ("", "")


def _cause(finding: Finding, role: str, name: str, session: Session, deadline: Deadline) -> Optional[Cause]:
    known = [*(queue.ad for queue in session.queues), *session.survey.of_type("Scheduler")]
    ad = next((each for each in reversed(known) if each.name == name and role == "schedd"), None)
    host = (ad.machine if ad else "") or machine_of(name).partition(":")[0]
    here = session.local.get("FULL_HOSTNAME", "")
    is_local = role == "schedd" and host.lower() == here.lower()
    if is_local and (cause := _on_this_host(finding, name, session, deadline)):
        return cause
    if finding.symptom == _REFUSED:
        return credentials.why_refused(_refusal(finding, f"{role} {name}", ad, session, deadline))
    if finding.symptom != _UNREACHABLE:
        return access_points.why_turned_down(name, finding.evidence[0].text)
    if is_local:
        return None
    silence = _of_schedd(ad, session, deadline) if ad else None
    if role == "collector" and session.local.get("COLLECTOR_PORT", "") in ("", str(reaching.DEFAULT_PORT)):
        silence = Silence(name, reaching.knock(name, deadline))
    interval = network.update_interval(session.local.get("SCHEDD_INTERVAL", ""))
    return network.why_silent(silence, role, host, here, interval) if silence else None


def _on_this_host(finding: Finding, name: str, session: Session, deadline: Deadline) -> Optional[Cause]:
    local = session.local
    directories = {setting: local.get(setting, "") for setting in ("SPOOL", "LOG")}
    if finding.symptom == _REFUSED:  # FS authentication makes a directory there
        directories["FS_LOCAL_DIR"] = local.get("FS_LOCAL_DIR") or "/tmp"
    paths = {"SchedLog": local.get("SCHEDD_LOG", ""), "MasterLog": local.get("MASTER_LOG", "")}
    inspection = inspect_here(Questions(directories, paths), session.request.account, deadline)
    recent = _recent(inspection, paths, session, is_down=finding.symptom == _UNREACHABLE)
    return access_points.why_failing(name, inspection, recent, session.catalogue)


def _recent(
    inspection: Inspection, paths: dict[str, str], session: Session, *, is_down: bool
) -> list[Evidence]:
    """The log of a schedd that is down ends with its death, however long ago that was."""
    own = inspection.logs["SchedLog"].lines if "SchedLog" in inspection.logs else []
    last = next(filter(None, (epoch_of(line[:_STAMP_LENGTH]) for line in reversed(own[-100:]))), None)
    since = ((last if is_down else None) or time.time()) - RECENT_SECONDS
    found = []
    for name, log in inspection.logs.items():
        lines = log.lines if name == "SchedLog" else log.where("(?i)schedd").values()
        found += read_log_text("\n".join(lines), paths[name], catalogue=session.catalogue)
    for item in found:
        item.line = None  # only the end of the file was read
    return [item for item in found if (epoch_of(item.time) or 0) >= since and not item.job]


def _refusal(
    finding: Finding, daemon: str, ad: Optional[Daemon], session: Session, deadline: Deadline
) -> credentials.Refusal:
    account, settings = session.request.account, {}
    tokens = find_tokens(account, session.local)
    if ad and tokens:
        with suppress(CondorError, OutOfTime):  # reading is often open to those who may not write
            query = {"my_type": "Scheduler", "pattern": "TRUST_DOMAIN|SCITOKENS_SERVER_AUDIENCE"}
            settings = session.bindings.call(
                "remote_settings",
                dict[str, str],
                deadline.within(ASK_SECONDS),
                address=ad.my_address,
                **query,
            )
    own_domain = "" if session.request.pool or ad else session.local.get("TRUST_DOMAIN", "")
    return credentials.Refusal(
        reply=finding.evidence[0].text,
        daemon=daemon,
        level="WRITE" if finding.canaries else "READ",
        account=account.name,
        tokens=tokens,
        directory=idtoken_directory(account, session.local),
        now=time.time(),
        trust_domain=next(iter(settings.get("TRUST_DOMAIN", own_domain).replace(",", " ").split()), ""),
        element=any(queue.element for queue in session.queues)
        or _ELEMENT_PORT in f"{session.pool_name} {ad and ad.my_address}",
        audiences=settings.get("SCITOKENS_SERVER_AUDIENCE", "").replace(",", " ").split(),
    )


def _of_schedd(ad: Daemon, session: Session, deadline: Deadline) -> Silence:
    knock = reaching.knock(ad.my_address, deadline.within(deadline.remaining / 2))
    heard = reaching.last_heard(session.collector, ad.machine, "Schedd", deadline)
    if heard is None:
        return Silence(ad.my_address, knock)
    age = max(0.0, session.survey.now - heard)
    # The probe has been failing to reach it for some seconds at least.
    return Silence(
        ad.my_address, knock, age, heard_since=heard > ad.last_heard_from and age < JUST_NOW_SECONDS
    )
