"""`silence`: planned work on nodes, and nodes that are retired."""

import argparse
import time
from sqlite3 import Connection

from msgspec import Struct

from probe.cli import memory_options
from probe.config import MAX_SECONDS, load_config
from probe.errors import ProbeError
from probe.formats.wording import printable, silence_lines
from probe.logs.period import seconds_in
from probe.model import Report, Silence
from probe.privacy import scrub
from probe.state.memory import episodes, store
from probe.wording import some

MAX_REASON = 200


class Outcome(Struct, kw_only=True):
    """The JSON that the command prints."""

    schema: int = 1
    silences: list[Silence] = []  # all that are in force now
    lifted: list[str] = []
    forgotten: list[str] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no HOST, the silences in force are listed."
    parser.add_argument(
        "hosts", metavar="HOST", nargs="*", help="a known node, or a pattern such as 'rack3-*'"
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--for", dest="seconds", metavar="DURATION", type=duration, help="how long, such as 90m, 12h or 2d"
    )
    action.add_argument("--lift", action="store_true", help="end the silence now")
    action.add_argument(
        "--forget", action="store_true", help="forget a retired node, or accept that one has less than before"
    )
    parser.add_argument("--reason", metavar="TEXT", default="", help="shown in every report")
    memory_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    acts = bool(args.seconds or args.lift or args.forget)
    if args.hosts and not acts:
        raise ProbeError("a silence needs an end: add --for DURATION, or use --lift or --forget")
    if acts and not args.hosts:
        raise ProbeError("name at least one HOST")
    if args.reason and not args.seconds:
        raise ProbeError("--reason goes with --for")
    if len(args.reason) > MAX_REASON:
        raise ProbeError(f"--reason may have at most {MAX_REASON} characters")
    config = load_config(args.config)
    with memory_options.opened(args, config) as database:
        access = database.write if acts else database.read
        outcome = access(lambda db: _carry_out(db, args), memory_options.LOCK_SECONDS)
    if args.format == "json":
        return memory_options.emit_json(outcome)
    done = (("Lifted the silence of", outcome.lifted), ("Forgot", outcome.forgotten))
    in_force = silence_lines(Report(status="OK", summary="", silences=outcome.silences), 10)
    return memory_options.emit_lines(
        [f"{verb} {some(nodes, 10)}." for verb, nodes in done if nodes]
        + ([f"Silenced: {line}" for line in in_force] or ["No node is silenced."])
    )


def _carry_out(db: Connection, args: argparse.Namespace) -> Outcome:
    """A host is the same host in every pool of the state directory, unless --pool narrows the search."""
    now, outcome = time.time(), Outcome()
    chosen = [memory_options.choose_pool(db, args.pool)[0]] if args.pool else store.pools(db)
    pools = {pool: store.load(db, pool) for pool in chosen}
    silenced = {silence.node for silence in store.silences(db, now)}
    names = silenced.union(
        *({*known.nodes, *(e.node for e in known.episodes.values() if e.node)} for known in pools.values())
    )
    if args.lift:
        outcome.lifted = memory_options.resolve(args.hosts, silenced, "silenced node")
    elif args.forget:
        outcome.forgotten = memory_options.resolve(args.hosts, names)
        for pool, known in pools.items():
            rest, ended = episodes.forget(known, set(outcome.forgotten), now)
            store.save(db, pool, known, rest)
            store.add_history(db, pool, [], ended)
    elif args.seconds:
        reason = scrub(printable(args.reason))
        nodes = memory_options.resolve(args.hosts, names)
        store.add_silences(db, [Silence(node=n, until=now + args.seconds, reason=reason) for n in nodes], now)
    store.lift_silences(db, outcome.lifted + outcome.forgotten)
    outcome.silences = store.silences(db, now)
    return outcome


def duration(text: str) -> float:
    seconds = float(text) if text.isascii() and text.isdigit() else seconds_in(text)
    if not seconds or seconds > MAX_SECONDS:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a duration such as 90m, 12h or 2d, of up to 366 days"
        )
    return seconds
