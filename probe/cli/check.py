"""`check`: run canaries, audit the pool's ads and give one verdict."""

import argparse
import time
from contextlib import suppress
from typing import Callable

from msgspec.structs import replace

from probe.bindings.client import Bindings
from probe.cli import output, pool_options
from probe.cli.supervision import on_stop_signals, watchdog
from probe.config import Config, load_config
from probe.config.invocation import Invocation
from probe.config.request import Request
from probe.errors import ProbeError
from probe.model import News, Report
from probe.state.folder import folder_to_name, open_state_folder, share_with
from probe.state.last_run import Recorder
from probe.state.store import check_id

RECORDING_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pool_options.add_pool_arguments(parser)
    pool_options.add_selection_arguments(parser)
    pool_options.add_limit_arguments(parser)
    default = pool_options.default(parser, "carry_over")
    parser.add_argument(
        "--carry-over",
        metavar="SECONDS",
        type=pool_options.seconds(0),
        help=f"leave unfinished canaries to the next run, up to this age {default}",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only when there is news, for cron")
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    recorder = None
    try:
        with watchdog(args, flagged_timeout(args)):
            config = load_config(args.config)
        request = pool_options.build_request(args, config)
        recorder = Recorder(request)
        return perform(args, request)
    except Exception as error:  # stored, so that `status` stops giving the last verdict
        summary = " ".join(str(error).split()) if isinstance(error, ProbeError) else "bug in the probe"
        is_news = True
        with suppress(ProbeError), watchdog(args, time.monotonic() - args.started + RECORDING_SECONDS):
            recorder = recorder or Recorder(pool_options.build_request(args, Config()), config_read=False)
            report = Report(status="UNKNOWN", summary=summary, started=time.time())
            is_news = recorder.end(report, is_news=True, error=summary)
        if is_news or not args.quiet:
            raise
        return output.emit_error(summary, args, silent=True)


def flagged_timeout(args: argparse.Namespace) -> float:
    """The timeout that applies until the config file, which may set another, has been read."""
    return float(args.timeout or getattr(args, "fallbacks", {}).get("timeout", Request.timeout))


def perform(
    args: argparse.Namespace, request: Request, finish: Callable[[Report], Report] = lambda r: r
) -> int:
    """Check the pool within the request's time, and print the report."""
    with watchdog(args, request.timeout), Bindings(request.account) as bindings:
        bindings.launch()
        recorder = Recorder(request)
        recorder.begin()
        if request.no_canaries:  # querying the pool is then most of the run, so use two processes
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
            report = checked.report
            is_news = recorder.end(report, is_news=checked.news)
            if recorder.trouble_ended:
                over = News(kind="status", since=recorder.trouble_ended, until=report.started)
                report = replace(report, news=[over, *(report.news or ())])
            user = request.account.name if request.account.uid else ""
            folder = folder_to_name(request.state_dir, request.account)
            args.invocation = Invocation.of_check(request.identity(), user, folder)
            args.check_name = request.name
            report = _with_state_shared(finish(report), request)
            return output.emit(report, args, silent=request.quiet and not is_news)


def _with_state_shared(report: Report, request: Request) -> Report:
    """Open the state directory to the site's group, or note why that cannot be done."""
    try:
        if group := request.config.state.group:
            share_with(group, *open_state_folder(request.state_dir, request.account))
    except (ProbeError, OSError) as error:
        return replace(report, notes=[*report.notes, str(error)])
    return report
