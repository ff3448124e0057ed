"""`silence`: planned work on nodes, and nodes that are retired."""

import argparse
import time
from sqlite3 import Connection

from msgspec import Struct

from probe.cli import memory_options, node_options, output
from probe.formats.wording import printable, silence_lines
from probe.model import Silence
from probe.privacy import scrub
from probe.state.memory import episodes, store
from probe.wording import some

_ACTIONS = {
    "--lift": "end the silence now",
    "--forget": "forget a retired node, or accept that one has less than before",
}


class Outcome(Struct, kw_only=True):
    """The JSON that the command prints."""

    schema: int = 1
    silences: list[Silence] = []  # all that are in force now
    lifted: list[str] = []
    forgotten: list[str] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no HOST, the silences in force are listed."
    node_options.add_arguments(
        parser, node="a known node", example="12h", actions=_ACTIONS, reason="shown in every report"
    )
    memory_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    node_options.check_arguments(args, _ACTIONS)
    config = memory_options.reader_config(args)
    outcome = memory_options.transact(args, config, lambda db: _apply(db, args), write=bool(args.hosts))
    if args.format == "json":
        return output.emit_json(outcome)
    done = (("Lifted the silence of", outcome.lifted), ("Forgot", outcome.forgotten))
    in_force = silence_lines(outcome.silences, 10)
    return output.emit_lines(
        [f"{verb} {some(nodes, 10)}." for verb, nodes in done if nodes]
        + ([f"Silenced: {line}" for line in in_force] or ["No node is silenced."])
    )


def _apply(db: Connection, args: argparse.Namespace) -> Outcome:
    """Change the named hosts in every pool of the state directory, or only in that of --pool."""
    now, outcome = time.time(), Outcome()
    chosen = [memory_options.choose_pool(db, args.pool)[0]] if args.pool else store.pools(db)
    pools = {pool: store.load(db, pool) for pool in chosen}
    silenced = {silence.node for silence in store.silences(db, now)}
    names = silenced.union(*(known.node_names() for known in pools.values()))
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
