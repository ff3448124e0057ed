"""`diagnose`: name the cause in logs, pasted text, saved runs or a job."""

import argparse
import sys
import time

from probe.cli import output
from probe.cli.pool_options import add_pool_arguments
from probe.config import load_config
from probe.errors import ProbeError
from probe.logs.inputs import Inputs
from probe.model import Finding, Report, Status, Unread, worst_status
from probe.privacy import redact_report
from probe.rules import diagnose
from probe.rules.saved_runs import by_severity, rediagnose
from probe.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="a log, a folder, a saved run, or - for standard input"
    )
    parser.add_argument("--job", metavar="ID", help="a queued or finished job, as CLUSTER or CLUSTER.PROC")
    parser.add_argument(
        "--redact", action="store_true", help="mask users, hosts, addresses and paths, for posting in public"
    )
    add_pool_arguments(parser)
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    started = time.time()
    config = load_config(args.config)
    catalogue = config.catalogue()
    inputs = Inputs(catalogue)
    for path in _paths(args):
        inputs.add(path)
    evidence, unread, read = inputs.evidence(), inputs.unread, inputs.recognised
    gaps: list[Unread] = list(unread)
    if args.job:
        from probe.cli.job import gather

        of_job, unread_for_job = gather(args, config)
        evidence, unread, read = evidence + of_job, unread + unread_for_job, [*read, f"job {args.job}"]
    findings = diagnose(evidence, catalogue)
    for saved in inputs.runs.values():
        findings += rediagnose(saved, catalogue)
    gaps += [
        Unread(source, "the saved run was UNKNOWN")
        for source, saved in inputs.runs.items()
        if saved.status == "UNKNOWN"
    ]
    findings = by_severity(findings)
    status = worst_status(findings, proved=bool(read) and not gaps)
    report = Report(
        command="diagnose",
        status=status,
        summary=_summary(status, findings, read, inputs.foreign, gaps),
        findings=findings,
        unread=unread,
        notes=[f"no HTCondor output in {_listed(inputs.foreign)}"] if read and inputs.foreign else [],
        started=started,
        duration=time.time() - started,
    )
    return output.emit(redact_report(report) if args.redact else report, args)


def _paths(args: argparse.Namespace) -> list[str]:
    if args.paths or args.job:
        return list(args.paths)
    if sys.stdin is None or sys.stdin.isatty():
        raise ProbeError("name a log, a folder or a saved run, or use - to paste text, or --job ID")
    return ["-"]


def _summary(
    status: Status, findings: list[Finding], read: list[str], foreign: list[str], gaps: list[Unread]
) -> str:
    if status == "OK":
        return f"no failure found in {_listed(read)}"
    if status != "UNKNOWN":
        first, others = findings[0], len(findings) - 1
        times = f" ({first.count} {'jobs' if len(first.jobs) > 1 else 'times'})" if first.count > 1 else ""
        more = f"; {count(others, 'more finding')}" if others else ""
        return f"{first.symptom}: {first.summary}{times}{more}"
    if gaps:
        return f"no failure found, but {gaps[0].what} proves nothing: {gaps[0].reason}"
    return f"no HTCondor output found in {_listed(foreign)}" if foreign else "no files to read"


def _listed(sources: list[str]) -> str:
    return sources[0] if len(sources) == 1 else count(len(sources), "file")
