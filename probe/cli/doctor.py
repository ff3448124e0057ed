"""`doctor`: check that this machine and account are set up to probe the pool."""

import argparse

from probe.check import Clock
from probe.cli import output, pool_options
from probe.cli.check import flagged_timeout
from probe.cli.supervision import on_stop_signals, watchdog
from probe.config import load_config
from probe.doctor import text, this_host
from probe.doctor.checklist import Checklist, conclude
from probe.doctor.examination import examine
from probe.errors import ProbeError
from probe.model import EXIT_CODES
from probe.privacy import scrubbed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It sends one small test job. The exit codes are those of check."
    pool_options.add_pool_arguments(parser)
    option = parser.add_argument
    option("--remote", action="store_true", default=None, help="spool even to a local schedd")
    option("--no-canaries", action="store_true", help="send no test job, for a check that only audits")
    option("--state-dir", metavar="DIR", help=pool_options.STATE_DIR_HELP)
    pool_options.add_timeout_argument(parser)
    output.add_format_argument(parser)


def run(args: argparse.Namespace) -> int:
    try:
        with watchdog(args, flagged_timeout(args)):
            request = pool_options.build_request(args, load_config(args.config))
    except ProbeError as error:
        return _emit(conclude([this_host.bad_configuration(error)]), args)
    clock = Clock(request.timeout, args.started)
    with watchdog(args, request.timeout), on_stop_signals(clock.interrupt):
        return _emit(examine(request, clock, output.progress(args)), args)


def _emit(checklist: Checklist, args: argparse.Namespace) -> int:
    checklist = scrubbed(checklist)
    if args.format == "json":
        lost = output.emit_json(checklist)
    else:
        lost = output.emit_document(text.render(checklist, output.terminal_width() or 100))
    return EXIT_CODES[checklist.status] or lost
