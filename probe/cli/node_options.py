"""The arguments of `silence` and `quarantine`: which nodes, for how long, and why."""

import argparse
from collections.abc import Mapping

from probe.config import MAX_SECONDS
from probe.errors import ProbeError
from probe.logs.period import seconds_in

MAX_REASON = 200


def add_arguments(
    parser: argparse.ArgumentParser, *, node: str, example: str, actions: Mapping[str, str], reason: str
) -> None:
    """`actions` maps each alternative to --for to its help. The other arguments are help texts."""
    parser.add_argument("hosts", metavar="HOST", nargs="*", help=f"{node}, or a pattern such as 'rack3-*'")
    group = parser.add_mutually_exclusive_group()
    how_long = f"how long, such as 90m, {example} or 2d"
    group.add_argument("--for", dest="seconds", metavar="DURATION", type=_duration, help=how_long)
    for flag, meaning in actions.items():
        group.add_argument(flag, action="store_true", help=meaning)
    parser.add_argument("--reason", metavar="TEXT", default="", help=reason)


def check_arguments(args: argparse.Namespace, actions: Mapping[str, str]) -> None:
    acts = args.seconds or any(getattr(args, flag.lstrip("-")) for flag in actions)
    if args.hosts and not acts:
        raise ProbeError(f"a {args.command} needs an end: add --for DURATION, or use {' or '.join(actions)}")
    if acts and not args.hosts:
        raise ProbeError("name at least one HOST")
    if args.reason and not args.seconds:
        raise ProbeError("--reason goes with --for")
    if len(args.reason) > MAX_REASON:
        raise ProbeError(f"--reason may have at most {MAX_REASON} characters")


def _duration(text: str) -> float:
    seconds = float(text) if text.isascii() and text.isdigit() else seconds_in(text)
    if not seconds or seconds > MAX_SECONDS:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a duration such as 90m, 12h or 2d, of up to 366 days"
        )
    return seconds
