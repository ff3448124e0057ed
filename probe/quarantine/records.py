"""Between the memory's record of a quarantine, the worker's setting, and the ad that shows it."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from msgspec.structs import replace

from probe.bindings.ads.quarantine import QuarantineAd
from probe.judge.timers import BLOCKED_SECONDS, SLACK_SECONDS
from probe.state.memory.quarantines import QuarantineRecord

Records = dict[str, QuarantineRecord]
MAX_EARLIER = 50  # quarantines of one node


def setting(record: QuarantineRecord, changed: int, ahead: float) -> str:
    """The assignment for a worker whose clock is `ahead` of this host's.

    HTCondor reads it as configuration and anyone can read the ad, so all punctuation that could mean
    something to either is percent-encoded.
    """
    if not record.until:
        return f"QUARANTINE = 0 {changed}"
    texts = [quote(record.by, "@:"), quote(" ".join(record.reason.split()), " (),/:=@")]
    times = [round(record.until + ahead), changed, round(record.since + ahead)]
    return " ".join(map(str, ["QUARANTINE =", *times, record.id, *texts])).replace("~", "%7E").rstrip()


def clock_ahead(seconds: float) -> float:
    """A small difference is the ad's time on its way, and would only make the times jitter."""
    return seconds if abs(seconds) > SLACK_SECONDS else 0


def superseded(old: QuarantineRecord, node: str, new: QuarantineRecord, now: float) -> QuarantineRecord:
    """`old` with the terms of `new`. If that is another quarantine, the old one goes into the history."""
    if old.until and (old.id != new.id or not (old.id or old.closed(now))):
        ended = replace(old.public(node), until=min(old.until, new.since or now))
        old = replace(old, earlier=[*old.earlier, ended][-MAX_EARLIER:], canaries=[], passed_once=0)
    terms = ("until", "since", "changed", "id", "by", "reason", "planned")
    return replace(old, **{name: getattr(new, name) for name in terms})


def seen(record: QuarantineRecord, ad: QuarantineAd, ahead: float, now: float) -> QuarantineRecord:
    """The record, corrected by an ad that is up to date."""
    if not ad.closed:
        lifted = ad.quarantine_changed - ahead if ad.quarantine_changed > record.changed else now
        changed = max(record.changed, ad.quarantine_changed)
        return replace(record, until=min(record.until, lifted, now), changed=changed, planned=False)
    shown = QuarantineRecord(
        until=(ad.quarantined_until or 0) - ahead,
        since=ad.quarantined_since and ad.quarantined_since - ahead,
        changed=ad.quarantine_changed,
        id=ad.quarantine_id,
        by=unquote(ad.quarantined_by),
        reason=unquote(ad.quarantine_reason),
    )
    return superseded(record, ad.machine, shown, now)


def reconciled(
    records: Mapping[str, QuarantineRecord], ads: Iterable[QuarantineAd], pool_ahead: float, now: float
) -> Records:
    """The workers know best, but the collector may still have an ad from before the last change."""
    result = dict(records)
    newest = {ad.machine: ad for ad in sorted(ads, key=lambda ad: (ad.last_heard_from, ad.closed))}
    for node, ad in newest.items():
        record = records.get(node, QuarantineRecord())
        lags = (
            ad.quarantine_changed < record.changed and ad.my_current_time < record.changed + BLOCKED_SECONDS
        )
        if not lags and (node in records or ad.closed):
            result[node] = seen(record, ad, clock_ahead(ad.clock_offset + pool_ahead), now)
    return result
