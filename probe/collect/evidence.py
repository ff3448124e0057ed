"""Evidence from a job's ad, and from lines picked out of a log."""

from msgspec import structs

from probe.bindings.records import Job
from probe.catalogue import Catalogue
from probe.collect import daemon_logs
from probe.collect.daemon_logs import Excerpt
from probe.logs import read_text
from probe.model import Evidence

MAX_TEXT = 2000


def from_ad(job: Job) -> list[Evidence]:
    """Why the job was last held or sent away."""
    reasons = [
        (job.hold_reason, job.hold_reason_code, job.hold_reason_sub_code),
        (job.vacate_reason, job.vacate_reason_code, job.vacate_reason_sub_code),
        (job.last_shadow_exception, 0, 0),
    ]
    return [
        Evidence(
            text=(text or f"code {code}")[:MAX_TEXT],
            source=f"job {job.id}",
            kind="job-ad",
            job=job.id,
            node=job.node,
            code=code or None,
            subcode=subcode if code else None,
        )
        for text, code, subcode in reasons
        if text or code
    ][:1]


def from_excerpt(excerpt: Excerpt, source: str, catalogue: Catalogue) -> list[Evidence]:
    numbers = sorted(excerpt)[: daemon_logs.MAX_LINES]
    found = read_text("\n".join(excerpt[number] for number in numbers), source, catalogue=catalogue)
    return [structs.replace(item, line=numbers[item.line - 1] if item.line else None) for item in found]
