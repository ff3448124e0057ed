"""`diagnose`: name the cause in logs, pasted text, saved runs or a job."""

import argparse
import sys
import time
from typing import Optional

from probe.cli import output
from probe.cli.pool_options import add_pool_arguments, build_request
from probe.config import load_config
from probe.errors import ProbeError
from probe.logs.inputs import Inputs
from probe.logs.period import Period, period_of
from probe.logs.times import epoch_of
from probe.model import Finding, Report, Unread, worst_status
from probe.privacy import redact_report
from probe.rules import diagnose, users_as_info
from probe.rules.judging import excuses_within_logs
from probe.rules.saved_runs import by_severity, rediagnose
from probe.wording import count, some

_FILES_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="a log, a directory, an archive, a saved run, or - for standard input",
    )
    parser.add_argument("--job", metavar="ID", help="explain a job as it is now; ID is CLUSTER[.PROC]")
    parser.add_argument(
        "--since",
        metavar="WHEN",
        help="leave out earlier failures; WHEN is an age such as 2h, a date, a time, today or yesterday",
    )
    parser.add_argument("--until", metavar="WHEN", help="leave out later failures")
    parser.add_argument(
        "--pool-faults", action="store_true", help="show users' own mistakes as INFO, so they raise no alarm"
    )
    parser.add_argument(
        "--redact", action="store_true", help="mask users, hosts, addresses and paths, for posting in public"
    )
    add_pool_arguments(parser)
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    started = time.time()
    # A program written for version 0.1.0 calls `run` without these options.
    since, until, pool_faults = (getattr(args, name, None) for name in ("since", "until", "pool_faults"))
    period = None if since is None and until is None else period_of(since, until, started)
    config = load_config(args.config)
    catalogue = config.catalogue()
    inputs = Inputs(catalogue, period)
    for path in _paths(args):
        inputs.add(path)
    evidence, unread, read = inputs.evidence(), inputs.unread, inputs.recognised
    runs = {name: saved for name, saved in inputs.runs.items() if not period or period.covers(saved.started)}
    gaps = unread + [
        Unread(name, "the saved run was UNKNOWN") for name in runs if runs[name].status == "UNKNOWN"
    ]
    if args.job:
        from probe.collect.job import gather_job  # slow to import
        from probe.rules.job_state import explain

        request = build_request(args, config)
        job, of_job, unread_for_job = gather_job(args.job, request)
        schedd = next(iter(request.schedds), None)
        catalogue = catalogue.at(pool=request.pool, schedd=schedd, job_left=not job.in_queue)
        evidence += [each for each in of_job if not period or period.holds(each.time)]
        unread, read = unread + unread_for_job, [*read, f"job {args.job}"]
    excuses = excuses_within_logs(inputs.excused, catalogue)
    findings = diagnose(evidence, catalogue, pool_faults=bool(pool_faults), excuses=excuses)
    for saved in runs.values():
        findings += rediagnose(saved, catalogue)
    findings = by_severity(users_as_info(findings) if pool_faults else findings)
    summary = ""
    if args.job:
        summary, findings = explain(job, findings, catalogue)
        findings = [users_as_info([each])[0] for each in findings] if pool_faults else findings
    status = worst_status(findings, proved=bool(read) and not gaps)
    if status == "UNKNOWN":
        summary = _why_unknown(inputs.foreign, gaps)
    elif not summary:
        summary = _all_clear(findings, read, period) if status == "OK" else _worst(findings)
    report = Report(
        command="diagnose",
        status=status,
        summary=summary,
        findings=findings,
        excuses=excuses,
        unread=unread,
        notes=_notes(inputs, findings, period),
        details=[
            *(f"no HTCondor output in {name}" for name in inputs.bystanders),
            *(f"{name} is not a log, and was passed over" for name in inputs.companions),
        ],
        started=started,
        duration=time.time() - started,
    )
    return output.emit(redact_report(report) if args.redact else report, args)


def _paths(args: argparse.Namespace) -> list[str]:
    if args.paths or args.job:
        return list(args.paths)
    if sys.stdin is None or sys.stdin.isatty():
        raise ProbeError("name a log, a directory or a saved run, or use - to paste text, or --job ID")
    return ["-"]


def _all_clear(findings: list[Finding], read: list[str], period: Optional[Period]) -> str:
    where = f"{_listed(read)} {period}" if period else _listed(read)
    if any(finding.fault == "user" for finding in findings):
        return f"no failure of the pool found in {where}; {count(len(findings), 'finding')} for information"
    return f"no failure found in {where}"


def _worst(findings: list[Finding]) -> str:
    first, others = findings[0], len(findings) - 1
    counts_jobs = len(first.jobs) > 1 and any(each.job for each in first.evidence)
    times = f" ({first.count} {'jobs' if counts_jobs else 'times'})" if first.count > 1 else ""
    more = f"; {count(others, 'more finding')}" if others else ""
    return f"{first.symptom}: {first.summary}{times}{more}"


def _why_unknown(foreign: list[str], gaps: list[Unread]) -> str:
    if gaps:
        more = f"; {count(len(gaps) - 1, 'more file')} not read" if gaps[1:] else ""
        return f"no failure found, but {gaps[0].what} proves nothing: {gaps[0].reason}{more}"
    return f"no HTCondor output found in {_listed(foreign)}" if foreign else "no logs to read"


def _notes(inputs: Inputs, findings: list[Finding], period: Optional[Period]) -> list[str]:
    notes = []
    found = set(inputs.bystanders)
    if inputs.recognised and (named := [source for source in inputs.foreign if source not in found]):
        notes.append(f"no HTCondor output in {some(named, _FILES_NAMED)}")
    if period and any(epoch_of(each.time) is None for finding in findings for each in finding.evidence):
        notes.append("some of the evidence has no date, so it is shown whatever --since and --until say")
    for source, stamp in list(inputs.doubts.items())[:_FILES_NAMED]:
        notes.append(
            f"{source} has a failure at {stamp}, which is ambiguous: it can be read as inside the period or "
            "outside it, and the rest of the file does not settle which"
        )
    return notes


def _listed(sources: list[str]) -> str:
    return sources[0] if len(sources) == 1 else count(len(sources), "file")
