"""`history`: the pool's availability, and what failed where and when, without touching the pool."""

import argparse
import time
from collections.abc import Iterator
from sqlite3 import Connection

from probe.cli import memory_options, output
from probe.formats.figures import availability_facts, episode_remarks
from probe.formats.wording import moment, quarantine_lines
from probe.logs.period import period_of
from probe.state.memory import store, views
from probe.state.memory.availability import MOST_GAP_SECONDS
from probe.state.memory.episode_records import PastRun
from probe.wording import count, some, span


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--node",
        dest="nodes",
        metavar="HOST",
        action="append",
        default=[],
        help="only this node; may be repeated",
    )
    parser.add_argument(
        "--since", metavar="WHEN", default="30d", help="a date, a date and time, or an age (default: 30d)"
    )
    memory_options.add_arguments(parser, "html")


def run(args: argparse.Namespace) -> int:
    config, now = memory_options.reader_config(args), time.time()
    since = period_of(args.since, None, now).since

    def read(db: Connection) -> tuple[views.History, list[PastRun], list[str]]:
        pool, notes = memory_options.choose_pool(db, args.pool or config.pool)
        known, ended = store.load(db, pool), store.episodes_since(db, pool, since)
        runs = store.runs_since(db, pool, since - MOST_GAP_SECONDS)
        names = known.node_names() | {episode.node for episode in ended if episode.node}
        chosen = memory_options.resolve(args.nodes, names)
        history = views.history(known, ended, runs, store.silences(db, now), (since, now), set(chosen))
        history.notes = notes
        return history, [run for run in runs if run.time >= since], chosen or list(names)

    history, runs, nodes = memory_options.transact(args, config, read)
    if args.format == "json":
        return output.emit_json(history)
    if args.format == "html":
        from probe.formats.history_page import render

        return output.emit_document(render(history, runs, nodes))
    return output.emit_lines(_lines(history))


def _lines(history: views.History) -> Iterator[str]:
    statuses = ", ".join(f"{number:,} {status}" for status, number in history.runs.items())
    yield f"Pool {history.pool}, since {moment(history.since)}"
    yield from (f"{label}: {value}" for label, value in availability_facts(history.availability))
    yield count(sum(history.runs.values()), "run") + (f": {statuses}" if statuses else "")
    for group in views.group_across_nodes(history.episodes):
        first, nodes = group[0], [episode.node for episode in group if episode.node]
        end = moment(first.until) if first.until else "now"
        yield ""
        yield f"{moment(first.since)} to {end} ({span((first.until or history.until) - first.since)})"
        what = f"{first.severity} {first.symptom} on {some(nodes, 10) or first.daemon or 'the pool'}"
        what += episode_remarks(group)
        yield from (f"    {text}" for text in (what, first.summary) if text)
    if not history.episodes:
        yield "Nothing failed." if history.runs else "No check ran in that time."
    yield from [""] if history.episodes and history.quarantines else []
    yield from (f"Closed to users: {line}" for line in quarantine_lines(history.quarantines, 10))
    yield from (f"Note: {note}" for note in history.notes)
