"""`diagnose --job`, the one use of `diagnose` that needs a pool."""

import argparse

from probe.cli.pool_options import build_request
from probe.collect.job import gather_job
from probe.config import Config
from probe.model import Evidence, Unread


def gather(args: argparse.Namespace, config: Config) -> tuple[list[Evidence], list[Unread]]:
    return gather_job(args.job, build_request(args, config))
