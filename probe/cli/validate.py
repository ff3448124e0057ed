"""`validate`: after an upgrade, the full profile on every version group, and on every node that changed."""

import argparse

from msgspec import structs

from probe.cli import check, output, pool_options
from probe.cli.supervision import watchdog
from probe.config import load_config
from probe.logs.saved_runs import load_run
from probe.upgrade import compare_runs

DEFAULTS = {"profile": "full", "each": "version", "timeout": 600.0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(fallbacks=DEFAULTS)
    parser.add_argument("--baseline", metavar="FILE", help="compare with this saved run")
    pool_options.add_pool_arguments(parser)
    pool_options.add_selection_arguments(parser)
    pool_options.add_limit_arguments(parser)
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with watchdog(args, check.flagged_timeout(args)):
        baseline = load_run(args.baseline) if args.baseline else None
        config = load_config(args.config)
    # These config keys tune the routine check, and must not quietly shrink a validation.
    config = structs.replace(config, profile=None, each=None, timeout=None, carry_over=None)
    request = pool_options.build_request(args, config)
    request.read_settings, request.baseline = True, baseline
    if baseline is None:
        return check.perform(args, request)
    return check.perform(args, request, lambda report: compare_runs(baseline, report, config.catalogue()))
