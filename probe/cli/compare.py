"""`compare BEFORE AFTER`: what worked in one saved run and does not in another."""

import argparse

from msgspec.structs import replace

from probe.cli import output
from probe.config import load_config
from probe.errors import ProbeError
from probe.logs.saved_runs import load_run
from probe.model import Report
from probe.upgrade import compare_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="BEFORE", help="the baseline, written by --save")
    parser.add_argument("after", metavar="AFTER", help="the run to judge, written by --save")
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    catalogue = load_config(args.config).catalogue()
    report = compare_runs(_load_pool_run(args.baseline), _load_pool_run(args.after), catalogue)
    return output.emit(replace(report, command="compare"), args)


def _load_pool_run(path: str) -> Report:
    report = load_run(path)
    if report.command == "diagnose":
        raise ProbeError(f"{path} is a diagnosis of logs; compare needs runs saved by validate or check")
    return report
