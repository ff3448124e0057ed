"""`demo`: start a private pool, probe it and stop it."""

import argparse
import os
import time
from pathlib import Path

from msgspec import structs

from probe.cli import check, output, pool_options
from probe.cli.supervision import interrupt, on_stop_signals
from probe.config import Config, load_config
from probe.demo.faults import FAULTS, start_with_fault
from probe.demo.pool import PrivatePool
from probe.demo.releases import find_release
from probe.wording import count

DEFAULTS = {"profile": "full", "each": "node", "claim_grace": 0.0, "timeout": 40.0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "faults:\n" + "\n".join(
        f"  {name:19}{fault.description}" for name, fault in FAULTS.items()
    )
    group = parser.add_argument_group("private pool")
    group.add_argument("--fault", metavar="NAME", choices=FAULTS, help="break the pool first; see below")
    group.add_argument(
        "--release",
        metavar="RELEASE",
        help="a release folder, or Debian's 'new' or 'old' (default: the installed HTCondor, else 'new')",
    )
    group.add_argument(
        "--worker", metavar="RELEASE", action="append", help="add a worker of this release; may be repeated"
    )
    group.add_argument("--stock-timers", action="store_true", help="negotiate as slowly as a real pool")
    group.add_argument("--keep", metavar="DIR", type=Path, help="run in this folder and leave the logs there")
    pool_options.add_selection_arguments(parser)
    pool_options.add_limit_arguments(parser, 40)
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    progress = output.progress(args)
    # The machine's own config file describes its real pool, so only a named one applies.
    config = load_config(args.config) if args.config else Config()
    config = structs.replace(config, pool=None, schedds=None, state_dir=None, run_as=None, carry_over=None)
    with on_stop_signals(interrupt):
        release = find_release(args.release, progress)
        workers = [find_release(name, progress) for name in args.worker or ()] or [release]
        if args.fault and (FAULTS[args.fault].release or len(workers) == 1):
            workers.append(find_release(FAULTS[args.fault].release or args.release, progress))
        with PrivatePool(release, fast_timers=not args.stock_timers, keep=args.keep) as pool:
            for worker in workers:
                pool.add_worker(worker)
            progress(
                f"starting HTCondor {release.version} with {count(len(workers), 'worker')} in {pool.folder}"
            )
            if args.fault:
                progress(f"fault: {FAULTS[args.fault].description}")
                start_with_fault(pool, args.fault)
            else:
                pool.start()
            return _probe(pool, args, config)


def _probe(pool: PrivatePool, args: argparse.Namespace, config: Config) -> int:
    for name in [name for name in os.environ if name.upper().startswith("_CONDOR_")]:
        del os.environ[name]  # these would override the pool's configuration, and could point elsewhere
    os.environ.update(pool.environment)
    args.run_as, args.state_dir = pool.account.name, args.state_dir or str(pool.folder / "state")
    args.fallbacks = {**DEFAULTS, **({"timeout": 180.0} if args.stock_timers else {})}
    args.command, args.started = "check", time.monotonic()
    return check.perform(args, pool_options.build_request(args, config))
