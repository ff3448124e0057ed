"""The flags that say which pool to check and how, and their merging with the config file."""

import argparse
import re
from typing import Any, Callable, get_args

from probe.config import MAX_SECONDS, Config, Each
from probe.config.canary import PROFILES
from probe.config.request import DEFAULTS, Request
from probe.errors import ProbeError
from probe.system.account import Account

STATE_DIR_HELP = "default: ~/.local/state/htcondor-probe"
_FROM_CONFIG = (*DEFAULTS, "run_as")
_FLAGS_ONLY = ("name", "canaries", "no_canaries", "nodes", "quiet")


def add_pool_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("pool")
    group.add_argument("-H", "--pool", metavar="HOST", help="collector (default: HTCondor's configuration)")
    group.add_argument(
        "--schedd", dest="schedds", metavar="NAME", action="append", help="schedd to use; may be repeated"
    )
    group.add_argument("--run-as", metavar="USER", help="as root: the user who owns the canaries")


def add_selection_arguments(parser: argparse.ArgumentParser, state_dir: str = STATE_DIR_HELP) -> None:
    """The flags that identify a check. Each combination of them has its own state file."""
    group = parser.add_argument_group("canaries")
    group.add_argument("--profile", choices=PROFILES, help=f"which canaries {default(parser, 'profile')}")
    which = group.add_mutually_exclusive_group()
    which.add_argument(
        "--canary", dest="canaries", metavar="NAME", action="append", help="only this canary; may be repeated"
    )
    which.add_argument("--no-canaries", action="store_true", help="only audit the pool's ads")
    group.add_argument("--each", choices=get_args(Each), help=f"where to run them {default(parser, 'each')}")
    group.add_argument(
        "--node", dest="nodes", metavar="HOST", action="append", help="run them on this node; may be repeated"
    )
    group.add_argument("--remote", action="store_true", default=None, help="spool even to a local schedd")
    group = parser.add_argument_group("state")
    group.add_argument("--state-dir", metavar="DIR", help=state_dir)
    group.add_argument("--name", type=_name, help="a name for this check, for `status` and the metrics")


def add_limit_arguments(parser: argparse.ArgumentParser, timeout: float = 0) -> None:
    group = parser.add_argument_group("limits")
    add_timeout_argument(group, timeout)
    group.add_argument("-w", "--warning", metavar="RANGE", help="Nagios range on canary turnaround")
    group.add_argument("-c", "--critical", metavar="RANGE", help="Nagios range on canary turnaround")
    for flag, meaning in (
        ("--claim-grace", "how long a claim may lack its job"),
        ("--vanish-grace", "how long a known node may be absent"),
    ):
        shown = default(parser, flag[2:].replace("-", "_"))
        group.add_argument(flag, metavar="SECONDS", type=seconds(0), help=f"{meaning} {shown}")


def add_timeout_argument(parser: argparse._ActionsContainer, timeout: float = 0) -> None:
    shown = f"(default: {timeout:.0f})" if timeout else default(parser, "timeout")
    parser.add_argument("-t", "--timeout", metavar="SECONDS", type=seconds(1), help=f"exit by then {shown}")


def default(parser: argparse._ActionsContainer, name: str) -> str:
    """The "(default: ...)" of a flag's help.

    A command keeps its defaults in `fallbacks`, because argparse's own would override the config file.
    """
    value = (parser.get_default("fallbacks") or {}).get(name, DEFAULTS[name])
    return f"(default: {str(value).removesuffix('.0')})"


def seconds(least: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not re.fullmatch(r"\d+(\.\d*)?", text, re.ASCII) or not least <= float(text) <= MAX_SECONDS:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a number of seconds from {least:g} to {MAX_SECONDS}"
            )
        return float(text)

    return parse


def chosen_values(args: argparse.Namespace, config: Config) -> dict[str, Any]:
    """What the user set: flags, and the config file where there is no flag."""
    configured = [(name, getattr(config, name)) for name in _FROM_CONFIG]
    flagged = [(name, getattr(args, name, None)) for name in (*_FROM_CONFIG, *_FLAGS_ONLY)]
    return {name: value for name, value in configured + flagged if value is not None}


def build_request(args: argparse.Namespace, config: Config) -> Request:
    values = {**getattr(args, "fallbacks", {}), **chosen_values(args, config)}
    account = Account.named(values.pop("run_as", None))
    request = Request(config, account, args.command, config_path=args.config, **values)
    for host in [*request.schedds, *request.nodes, *filter(None, [request.pool])]:
        if not host.strip() or not host.isprintable():
            raise ProbeError(f"{host!r} is not a host or daemon name")
    return request


def _name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,60}", text, re.ASCII):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a name of up to 60 letters, digits, '.', '_' and '-'"
        )
    return text
