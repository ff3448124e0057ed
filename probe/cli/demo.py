"""`demo`: start a private pool, probe it and stop it."""

import argparse
import os
import time
from pathlib import Path
from typing import Callable, Optional

from msgspec import structs

from probe.cli import check, output, pool_options
from probe.cli.supervision import interrupt, on_stop_signals
from probe.config import Config, load_config
from probe.demo.ce_faults import ELEMENT_FAULTS, start_element_with_fault
from probe.demo.ce_host import Element
from probe.demo.faults import FAULTS, start_with_fault
from probe.demo.pool import PrivatePool
from probe.demo.releases import find_release
from probe.wording import count

DEFAULTS = {"profile": "full", "each": "node", "claim_grace": 0.0, "timeout": 40.0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "\n".join(
        [
            "faults:",
            *(f"  {name:21}{fault.description}" for name, fault in FAULTS.items()),
            "\nfaults of the compute element, which imply --element:",
            *(f"  {name:21}{fault.description}" for name, fault in ELEMENT_FAULTS.items()),
        ]
    )
    group = parser.add_argument_group("private pool")
    group.add_argument(
        "--fault", metavar="NAME", choices=[*FAULTS, *ELEMENT_FAULTS], help="break the pool first; see below"
    )
    group.add_argument(
        "--element", action="store_true", help="put a compute element before the pool, and probe through it"
    )
    group.add_argument(
        "--release",
        metavar="RELEASE",
        help="a release's directory, or Debian's 'new' or 'old' (default: the installed one, else 'new')",
    )
    group.add_argument(
        "--worker", metavar="RELEASE", action="append", help="add a worker of this release; may be repeated"
    )
    group.add_argument("--stock-timers", action="store_true", help="negotiate as slowly as a real pool")
    group.add_argument("--keep", metavar="DIR", type=Path, help="run in this directory, and keep the logs")
    parser.set_defaults(fallbacks=DEFAULTS)
    pool_options.add_selection_arguments(parser, state_dir="default: in the pool's directory")
    pool_options.add_limit_arguments(parser)
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    progress = output.progress(args)
    # The machine's own config file describes its real pool, so only a named one applies.
    config = load_config(args.config) if args.config else Config()
    config = structs.replace(config, pool=None, schedds=None, state_dir=None, run_as=None, carry_over=None)
    with on_stop_signals(interrupt):
        release = find_release(args.release, progress)
        workers = [find_release(name, progress) for name in args.worker or ()] or [release]
        if args.fault in FAULTS and (FAULTS[args.fault].release or len(workers) == 1):
            workers.append(find_release(FAULTS[args.fault].release or args.release, progress))
        with PrivatePool(release, fast_timers=not args.stock_timers, keep=args.keep) as pool:
            for worker in workers:
                pool.add_worker(worker)
            progress(
                f"starting HTCondor {release.version} with {count(len(workers), 'worker')} in {pool.folder}"
            )
            element = Element(pool) if args.element or args.fault in ELEMENT_FAULTS else None
            _start(pool, element, args.fault, progress)
            if element:
                config = structs.replace(config, pool=element.address, schedds=[element.name])
                if len(workers) > 1:  # an element does not show its nodes, so each must be named
                    args.nodes = args.nodes or [worker.name for worker in pool.workers]
            return _probe(pool, (element or pool).environment, args, config)


def _start(
    pool: PrivatePool, element: Optional[Element], fault: Optional[str], progress: Callable[[str], None]
) -> None:
    if element and fault in ELEMENT_FAULTS:
        progress(f"fault: {ELEMENT_FAULTS[fault].description}")
        start_element_with_fault(element, fault)
    elif fault:
        progress(f"fault: {FAULTS[fault].description}")
        start_with_fault(pool, fault)
    else:
        pool.start()


def _probe(pool: PrivatePool, environment: dict[str, str], args: argparse.Namespace, config: Config) -> int:
    for name in [name for name in os.environ if name.upper().startswith("_CONDOR_")]:
        del os.environ[name]  # these would override the pool's configuration, and could point elsewhere
    os.environ.pop("BEARER_TOKEN", None)  # the user's own would come before the element's
    os.environ.update(environment)
    args.run_as, args.state_dir = pool.account.name, args.state_dir or str(pool.folder / "state")
    args.fallbacks = {**DEFAULTS, **({"timeout": 180.0} if args.stock_timers or config.pool else {})}
    args.command, args.started = "check", time.monotonic()
    return check.perform(args, pool_options.build_request(args, config))
