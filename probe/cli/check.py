"""`check`: run canaries, audit the pool's ads and give one verdict."""

import argparse
from typing import Callable

from probe.bindings.client import Bindings
from probe.cli import output, pool_options
from probe.cli.supervision import on_stop_signals, watchdog
from probe.config import load_config
from probe.config.request import Request
from probe.model import Report
from probe.state.store import check_id


def add_arguments(parser: argparse.ArgumentParser) -> None:
    plugin = parser.prog == "check_htcondor"
    pool_options.add_pool_arguments(parser)
    pool_options.add_selection_arguments(parser)
    pool_options.add_limit_arguments(parser, 50 if plugin else Request.timeout)
    parser.add_argument(
        "--carry-over",
        metavar="SECONDS",
        type=pool_options.seconds(0),
        help=f"leave unfinished canaries to the next run, up to this age (default: {3600 if plugin else 0})",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only when the state has changed")
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with watchdog(args, flagged_timeout(args)):
        config = load_config(args.config)
    return perform(args, pool_options.build_request(args, config))


def flagged_timeout(args: argparse.Namespace) -> float:
    """The deadline for reading the files that may set another."""
    return float(args.timeout or getattr(args, "fallbacks", {}).get("timeout", Request.timeout))


def perform(
    args: argparse.Namespace, request: Request, finish: Callable[[Report], Report] = lambda r: r
) -> int:
    """Check the pool within the request's time, and print the report."""
    with watchdog(args, request.timeout), Bindings(request.account) as bindings:
        bindings.launch()
        if request.no_canaries:  # then the survey is most of the run
            bindings.spare = bindings.another()
            bindings.spare.launch()
        # Most of the probe is imported only now, while HTCondor's bindings load in the other process.
        from probe.check import Clock, run_check
        from probe.check.verdict import check_range

        check_range(request.warning, "-w")
        check_range(request.critical, "-c")
        request.read_settings |= bool(args.save)
        args.name = check_id(request.identity())  # so that an error replaces this check's own metrics
        clock = Clock(request.timeout, args.started)
        with on_stop_signals(clock.interrupt):
            checked = run_check(request, clock, output.progress(args), bindings)
            return output.emit(
                finish(checked.report), args, silent=getattr(args, "quiet", False) and not checked.news
            )
