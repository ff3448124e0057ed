"""Find out why a schedd or a collector failed the probe itself."""

import errno
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Optional

from msgspec import structs

from probe.bindings.client import ASK_SECONDS, CondorError, NoAnswer
from probe.bindings.daemons import Collector
from probe.bindings.records import Daemon, machine_of
from probe.collect import reaching
from probe.collect.evidence import STAMP_LENGTH
from probe.collect.inspection import Inspection, Questions, inspect_here
from probe.collect.reaching import Unreachable
from probe.deadline import Deadline, OutOfTime
from probe.investigation import access_points, credentials, network
from probe.investigation.cause import ERRNO, Cause, restated
from probe.judge import Disruption, Excused, Facts, Failure, Place, judge
from probe.judge.timers import BLOCKED_SECONDS, SLACK_SECONDS
from probe.logs import read_log_text
from probe.logs.times import epoch_of
from probe.model import SEVERITY_RANK, Evidence, Excuse, Finding
from probe.pool import disruptions
from probe.pool.collectors import collector_names
from probe.pool.outages import is_silent_schedd
from probe.pool.session import Session
from probe.system.tokens import find_tokens, idtoken_directory

MAX_SECONDS = 8.0
_UNREACHABLE, _REFUSED = "daemon-unreachable", "authentication-failed"
_ELEMENT_PORT = ":9619"


def explain_outages(
    findings: Sequence[Finding], session: Session, deadline: Deadline, collectors: Sequence[str] = ()
) -> list[Finding]:
    """The findings, with the cause of each failed request where one is found in time.

    `collectors` are the addresses that they had when they last answered.
    """
    deadline = deadline.within(min(MAX_SECONDS, deadline.remaining * 0.7))
    explained = []
    for finding in findings:
        role, name = _asked(finding)
        silent = role and finding.symptom == _UNREACHABLE and is_silent_schedd(finding)
        if silent and (excuse := _excuse_for_silence(name, session, deadline)):
            session.excuses.append(excuse)
            summary = f"schedd {name} did not answer, as {excuse.reason}"
            finding = structs.replace(finding, summary=summary, severity="INFO")
        elif role and (cause := _cause(finding, role, name, session, deadline, collectors)):
            finding = restated(finding, cause, session.catalogue)
        explained.append(((role, name), finding))
    return once_each(explained)


def once_each(explained: Sequence[tuple[tuple[str, str], Finding]]) -> list[Finding]:
    """Of the findings that give one cause for one daemon's role and name, the worst."""
    worst_first = sorted(explained, key=lambda each: -SEVERITY_RANK[each[1].severity])
    keys = [(daemon, f.cause) if f.cause and daemon[0] else id(f) for daemon, f in worst_first]
    kept = {id(worst_first[keys.index(key)][1]) for key in keys}
    # The audit reports this host's disks too, without knowing what they have done to the schedd.
    told = any(daemon[0] and f.cause and f.symptom == "disk-full" for daemon, f in explained)
    return [
        finding
        for daemon, finding in explained
        if id(finding) in kept
        and not (told and finding.symptom == "disk-full" and not (daemon[0] or finding.nodes))
    ]


def _excuse_for_silence(name: str, session: Session, deadline: Deadline) -> Optional[Excuse]:
    """A schedd answers nobody for 20 s at a time while it makes a new session with a central daemon."""
    survey, timers = session.survey, session.timers
    if not (ad := _schedd_ad(name, session)):
        return None
    now, started = survey.now, ad.started - ad.clock_offset
    places = Place(ad.machine, "schedd"), Place(daemon="negotiator"), Place(daemon="collector")
    failure = Failure(_UNREACHABLE, places, now - session.request.timeout - timers.restart, now)
    restarts = (d for d in disruptions.in_survey(survey) if (d.end or 0) > started + 2 * SLACK_SECONDS)
    for found in (restarts, _deadlock(ad, now, session, deadline)):  # the second asks the pool, if needed
        answer = judge(failure, Facts(tuple(found)), timers, session.catalogue, now)
        if isinstance(answer, Excused):
            return answer.record(failure)
    return None


def _deadlock(schedd: Daemon, now: float, session: Session, deadline: Deadline) -> Iterator[Disruption]:
    """A schedd and a negotiator that call each other at once are both silent, and recover together."""

    def error_of(ad: Daemon, ad_type: str) -> Optional[CondorError]:
        try:
            return reaching.ping(Collector(session.bindings, ad.my_address), ad_type, deadline)
        except OutOfTime:
            return NoAnswer()

    silence = max((queue.failing_for for queue in session.queues if queue.name == schedd.name), default=0)
    brief = session.request.timeout <= 2 * BLOCKED_SECONDS or 0 < silence <= BLOCKED_SECONDS + 1
    for negotiator in session.survey.of_type("Negotiator")[:1] if brief else []:
        both = isinstance(error_of(negotiator, "Negotiator"), NoAnswer)
        if both or not error_of(schedd, "Schedd"):
            seen = "the negotiator was silent too" if both else "the schedd answered again"
            reason = "it and the negotiator block each other for 20 s when they first meet"
            proof = Evidence(text=seen, source="the probe's second look")
            yield Disruption("blocked", Place(schedd.machine, "schedd"), now, now, reason, proof)


def _schedd_ad(name: str, session: Session) -> Optional[Daemon]:
    known = [*session.survey.of_type("Scheduler"), *(queue.ad for queue in session.queues)]
    return next((each for each in known if each.name == name), None)


def _asked(finding: Finding) -> tuple[str, str]:
    """The role and name of the daemon that failed a request of the probe's own, or nothing."""
    if finding.symptom not in (_UNREACHABLE, _REFUSED, "submit-refused") or not finding.evidence:
        return "", ""
    if finding.daemon in ("schedd", "collector") and finding.evidence[0].kind in ("reply", "silence"):
        return finding.daemon, finding.evidence[0].source.partition(" ")[2]
    never_queued = finding.canaries and not finding.jobs and finding.symptom != _UNREACHABLE
    return ("schedd", finding.schedds[0]) if never_queued and finding.schedds else ("", "")


def _cause(
    finding: Finding, role: str, name: str, session: Session, deadline: Deadline, collectors: Sequence[str]
) -> Optional[Cause]:
    ad = _schedd_ad(name, session) if role == "schedd" else None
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
        if moved := _moved(host, here, addresses_known_as(host, session.pool_name, collectors), deadline):
            return moved
        # A host that has booted since the request failed would now look like a daemon that hangs.
        unroutable = str(errno.EHOSTUNREACH) in ERRNO.findall(finding.evidence[0].text)
        silence = Unreachable(name, "unroutable" if unroutable else reaching.tcp_connect(name, deadline))
    cause = network.why_silent(silence, role, host, here, session.timers.schedd_interval) if silence else None
    return cause and cause._replace(summary=f"{role} {name} cannot be reached: {cause.summary}")


def addresses_known_as(host: str, pool: str, collectors: Sequence[str]) -> list[str]:
    """Of several collectors, only one may have been listed, so only a pool's sole name can be an alias."""
    sole = len(collector_names(pool)) == len(collectors) == 1
    return [each for each in collectors if sole or re.search(f"alias={re.escape(host)}[.&>]", each)]


def _moved(host: str, here: str, own: Sequence[str], deadline: Deadline) -> Optional[Cause]:
    before = reaching.endpoint(own[0]) if own else None
    now = reaching.addresses_of(host, deadline) if before else []
    if not before or not now or before[0] in now:
        return None
    half = deadline.within(deadline.remaining / 2)
    if reaching.tcp_connect(own[0], half) != "open" or reaching.tcp_connect(host, half) == "open":
        return None
    return network.why_moved(host, here, now, before[0])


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
    last = next(filter(None, (epoch_of(line[:STAMP_LENGTH]) for line in reversed(own[-100:]))), None)
    since = ((last if is_down else None) or time.time()) - 4 * session.timers.restart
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
            wanted = "TRUST_DOMAIN|SCITOKENS_SERVER_AUDIENCE"
            settings = session.bindings.settings(ad.my_address, wanted, deadline.within(ASK_SECONDS))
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


def _of_schedd(ad: Daemon, session: Session, deadline: Deadline) -> Unreachable:
    connection = reaching.tcp_connect(ad.my_address, deadline.within(deadline.remaining / 2))
    heard = reaching.last_heard(session.collector, ad.machine, "Schedd", deadline)
    if heard is None:
        return Unreachable(ad.my_address, connection)
    age = max(0.0, session.survey.now - heard)
    # The probe has been failing to reach it for some seconds at least.
    heard_since = heard > ad.last_heard_from and age < BLOCKED_SECONDS
    return Unreachable(ad.my_address, connection, age, heard_since)
