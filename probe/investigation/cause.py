"""What a rule concludes, and how that replaces a finding."""

import errno
import os
import re
from collections.abc import Sequence
from typing import NamedTuple, Optional

from msgspec import structs

from probe.catalogue import Catalogue
from probe.model import Evidence, Finding, Side

SOURCE = "investigation"
ERRNO = re.compile(r"\berrno\W{1,3}(\d{1,3})\b")


class Cause(NamedTuple):
    kind: str  # tells two causes of one symptom apart, such as "execute-full" and "execute-noexec"
    symptom: str
    summary: str
    proved: str = ""
    likely: str = ""
    remedy: str = ""  # in place of the symptom's
    commands: Sequence[str] = ()  # likewise
    side: Optional[Side] = None  # likewise
    quoted: Sequence[Evidence] = ()


def from_log(found: Finding, kind: str, side: Optional[Side] = None) -> Cause:
    """The cause that a host's own log gives."""
    quoted = found.evidence[:3]
    return Cause(kind, found.symptom, found.summary, found.proved, found.likely, side=side, quoted=quoted)


def with_errno_explained(text: str) -> str:
    numbers = dict.fromkeys(int(number) for number in ERRNO.findall(text))
    untold = (n for n in numbers if n in errno.errorcode and os.strerror(n).lower() not in text.lower())
    return text + "".join(f' (errno {number} is "{os.strerror(number)}")' for number in untold)


def restated(finding: Finding, cause: Cause, catalogue: Catalogue, *, slot: str = "") -> Finding:
    """The finding with the cause first. What HTCondor said stays as evidence."""
    fresh = catalogue.finding(
        cause.symptom,
        cause.summary,
        jobs=finding.jobs,
        nodes=finding.nodes,
        schedds=finding.schedds,
        slot=slot.partition("@")[0],
        startd=slot.partition("@")[2],
    )
    node, job = next(iter(finding.nodes), ""), next(iter(finding.jobs), "")
    seen = Evidence(text=cause.summary, source=SOURCE, job=job, node=node, symptom=cause.symptom)
    # The probe's first guess at the symptom would contradict the cause if the run were diagnosed again.
    earlier = [structs.replace(item, symptom=item.symptom and cause.symptom) for item in finding.evidence]
    return structs.replace(
        finding,
        symptom=cause.symptom,
        severity=catalogue.severity(cause.symptom, finding.severity),
        cause=cause.kind,
        summary=with_errno_explained(cause.summary),
        proved=cause.proved,
        likely=cause.likely,
        remedy=cause.remedy or fresh.remedy,
        commands=list(cause.commands) or fresh.commands,
        fault="pool",
        nodes=[] if cause.side == "access-point" else finding.nodes,
        side=cause.side or fresh.side or finding.side,
        evidence=[seen, *cause.quoted, *(item for item in earlier if item not in cause.quoted)],
    )
