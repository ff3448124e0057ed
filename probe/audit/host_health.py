"""Signs of trouble to come: wrong clocks, full disks, and credentials that are running out."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from probe.audit.ads import about, hosts_of, standing_startds
from probe.audit.snapshot import Snapshot
from probe.bindings.records import Located
from probe.investigation.disks import is_full
from probe.model import Evidence, Finding
from probe.system.tokens import expires_soon
from probe.wording import span

SKEW_SECONDS = 120.0
NEARLY_FULL = 0.95
AMPLE_BYTES, AMPLE_INODES = 10 * 2**30, 10**6  # a large disk's last twentieth lasts for long


def skewed_clocks(snapshot: Snapshot) -> Iterator[Finding]:
    """An ad has both clocks: its sender's as it left, and the collector's as it arrived."""
    survey = snapshot.survey
    # A collector's own ad keeps the time at which it was first written.
    daemons = [ad for ad in survey.daemons if ad.my_type in ("DaemonMaster", "Scheduler", "Negotiator")]
    ads: list[Located] = [*daemons, *standing_startds(survey)]
    newest = {
        ad.machine: ad
        for ad in sorted(ads, key=lambda ad: ad.last_heard_from)
        if ad.my_current_time and ad.last_heard_from and ad.name not in survey.transient
    }
    if not newest:
        return
    # The collector's clock can be the wrong one, so the standard is what most hosts agree on.
    offsets = [ad.clock_offset for ad in newest.values()]
    usual = median_low(offsets)
    if sum(abs(offset - usual) < SKEW_SECONDS for offset in offsets) * 2 <= len(offsets):
        usual = 0

    def summary(group: Sequence[Located]) -> str:
        worst = max((ad.clock_offset - usual for ad in group), key=abs)
        return (
            f"the clock on {hosts_of(group)} is {'up to ' * (len(group) > 1)}{span(abs(worst))} "
            f"{'ahead of' if worst > 0 else 'behind'} the rest of the pool"
        )

    wrong = [ad for ad in newest.values() if abs(ad.clock_offset - usual) >= SKEW_SECONDS]
    for workers in (False, True):
        group = [ad for ad in wrong if (ad.machine in survey.machines) == workers]
        shown = ["my_current_time", "last_heard_from"]
        yield from about("clock-skew", summary, group, shown, snapshot, blame=workers)


def full_disks(snapshot: Snapshot) -> Iterator[Finding]:
    for disk in snapshot.host.disks:
        if disk.free < min(disk.size * (1 - NEARLY_FULL), AMPLE_BYTES):
            state = f"is {1 - disk.free / disk.size:.0%} full, with {disk.free / 2**20:,.1f} MiB left"
        elif disk.free_inodes < min(disk.inodes * (1 - NEARLY_FULL), AMPLE_INODES):
            state = f"has only {disk.free_inodes:,} of {disk.inodes:,} inodes left"
        else:
            continue
        summary = f"the file system of {disk.setting} ({disk.path}) on {snapshot.host.name} {state}"
        yield snapshot.catalogue.finding(
            "disk-full",
            summary,
            severity=None if is_full(disk) else "WARNING",
            cause=f"{disk.setting.lower()}-full",
            scope="access-point",
            side="access-point",
            evidence=[Evidence(text=summary, source="this host", symptom="disk-full")],
        )


def expiring_credentials(snapshot: Snapshot) -> Iterator[Finding]:
    by_time_left = sorted(snapshot.host.credentials, key=lambda credential: credential.seconds_left)
    for best in {(credential.kind, credential.issuer): credential for credential in by_time_left}.values():
        if expires_soon(best.kind, best.seconds_left, best.lifetime):
            summary = f"the probe's {best.kind} in {best.source} expires in {span(best.seconds_left)}"
            evidence = [Evidence(text=summary, source="this host", symptom="credential-expiring")]
            yield snapshot.catalogue.finding("credential-expiring", summary, evidence=evidence)
