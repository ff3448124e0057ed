"""Choose, among the stored checks, the verdict that `status` gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Optional

import msgspec
from msgspec.structs import replace

from probe.model import Report, grouped
from probe.state import last_run
from probe.state.history import is_current
from probe.state.memory.records import DAY
from probe.state.store import check_id, is_scheduled, read_json, read_state
from probe.wording import span

RETIRED_SECONDS = DAY  # a named check that is stale for this long has been taken out of service
_WORST_LAST = ("OK", "UNKNOWN", "WARNING", "CRITICAL")


class StoredCheck(NamedTuple):
    identity: dict[str, str]
    report: Report
    quiet: bool
    owner: int  # of its file

    @property
    def scheduled(self) -> bool:
        return is_scheduled(self.identity, self.quiet)

    @property
    def unattended(self) -> bool:
        return self.quiet or bool(self.identity.get("carry_over"))


def read_checks(checks: Path, now: float) -> tuple[list[StoredCheck], list[str]]:
    """Each check's latest verdict, and the files that could not be read. Raises OSError for the folder."""
    found: dict[str, StoredCheck] = {}
    problems = []
    for path in sorted(checks.iterdir()):  # a check's state file comes before its last run
        try:
            if path.suffix == ".json" and (state := read_state(path)).report:
                found[path.stem] = StoredCheck(state.identity, state.report, state.quiet, path.stat().st_uid)
            elif path.suffix == last_run.SUFFIX and (
                later := _from_last_run(path, found.get(path.stem), now)
            ):
                found[path.stem] = later
        except (OSError, msgspec.DecodeError) as error:
            problems.append(f"{path} cannot be read: {error}")
    return list(found.values()), problems


def choose(checks: Sequence[StoredCheck], now: float, max_age: float) -> StoredCheck:
    """The worst of the scheduled checks. Only where there is none, the latest run by hand."""
    by_name = grouped((check for check in checks if check.scheduled), lambda check: check_id(check.identity))

    def current(check: StoredCheck) -> bool:
        return is_current(check.report.ended, now, max_age)

    # One name can have several states, after a manual run or a change of flags. Prefer the unattended one.
    scheduled = [
        max(alike, key=lambda check: (check.unattended and current(check), check.report.started))
        for alike in by_name.values()
    ]
    retired = now - max_age - RETIRED_SECONDS
    in_service = [c for c in scheduled if current(c) or (c.identity.get("name") and c.report.ended > retired)]
    latest = max(checks, key=lambda check: check.report.started)
    ranked = [c if current(c) else _as_stale(c, now) for c in in_service or [latest]]
    ranked.sort(key=lambda c: (_WORST_LAST.index(c.report.status), c.report.started), reverse=True)
    worst = ranked[0]
    later = [check for check in checks if current(check) and check.report.started > worst.report.ended]
    failing = [check for check in later if check.report.status in ("WARNING", "CRITICAL")]
    if worst.report.status == "OK" and failing:
        ranked.insert(0, max(failing, key=lambda check: check.report.started))
    notes = [f"the check {c.report.check} is {c.report.status}: {c.report.summary}" for c in ranked[1:]]
    return ranked[0]._replace(report=replace(ranked[0].report, notes=[*ranked[0].report.notes, *notes]))


def _from_last_run(path: Path, stored: Optional[StoredCheck], now: float) -> Optional[StoredCheck]:
    """The verdict in a LastRun file, if that run stored no report, or failed and its report is lost."""
    run = read_json(path, last_run.LastRun)
    if stored:
        counts = not run.stored and not run.started <= stored.report.started <= now
    else:
        counts = is_scheduled(run.identity, run.quiet) and not (run.stored and run.status == "OK")
    if not counts or run.ended > now:
        return None
    identity = stored.identity if stored else run.identity
    report = Report(
        status=run.status,
        summary=run.summary,
        check=check_id(identity),
        started=run.started,
        duration=run.ended - run.started,
    )
    if run.stored:
        report.notes = [f"the run's report in {path.parent} is damaged or gone"]
    elif run.status != "UNKNOWN":
        report.notes = [f"the run could not store its report in {path.parent}"]
    return StoredCheck(identity, report, run.quiet, path.stat().st_uid)


def _as_stale(check: StoredCheck, now: float) -> StoredCheck:
    age, report = now - check.report.ended, check.report
    when = f"{span(age)} ago" if age > 0 else f"{span(-age)} ahead of this clock"
    summary = f"stale: the last run ended {when}, {report.status}: {report.summary}"
    return check._replace(report=replace(report, status="UNKNOWN", summary=summary))
