"""`benchmark`: time the probe against HTCondor's own tools on a private pool."""

import argparse

from probe.cli.supervision import interrupt, on_stop_signals
from probe.demo.benchmark import WORKLOADS, Bench, Row
from probe.demo.releases import find_release
from probe.errors import ProbeError

HEADINGS = ("work", "probe", "baseline", "ratio", "memory", "queries", "jobs")
WORK_WIDTH = 33
LINE = f"{{:{WORK_WIDTH}}}" + "{:>8}{:>9}{:>8}{:>9}{:>8}{:>5}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        metavar="WORK",
        choices=WORKLOADS,
        action="append",
        help=f"one of {', '.join(WORKLOADS)}; may be repeated",
    )
    parser.add_argument("--runs", type=int, default=5, help="runs for each median (default: 5)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the slots, jobs and log size")
    parser.add_argument("--release", metavar="RELEASE", help="as for demo")


def run(args: argparse.Namespace) -> int:
    if args.runs < 1 or not 0.01 <= args.scale <= 100:
        raise ProbeError("--runs must be at least 1, and --scale from 0.01 to 100")
    with on_stop_signals(interrupt):
        bench = Bench(find_release(args.release, print), args.runs, args.scale)
        print(f"HTCondor {bench.release.version}, medians")
        print(LINE.format(*HEADINGS), flush=True)
        for name in args.only or WORKLOADS:
            for row in WORKLOADS[name](bench):
                print(_line(row), flush=True)
    return 0


def _line(row: Row) -> str:
    baseline = (f"{row.baseline:.2f} s", f"{row.probe / row.baseline:.2f}x") if row.baseline else ("-", "-")
    memory = f"{row.megabytes:.0f} MB" if row.megabytes else "-"
    load = (row.load.queries, row.load.jobs) if row.load else ("-", "-")
    above, beside = (f"{row.work}\n", "") if len(row.work) > WORK_WIDTH else ("", row.work)
    return above + LINE.format(beside, f"{row.probe:.2f} s", *baseline, memory, *load)
