"""`nodes`: every node that the probe knows, without touching the pool."""

import argparse
import math
import time
from collections.abc import Iterator
from sqlite3 import Connection

from probe.cli import memory_options, output
from probe.formats.wording import moment, quarantine_lines
from probe.state.memory import store
from probe.state.memory.views import NodeEntry, NodeList, node_list
from probe.wording import count, span

_BESIDE_THE_NAME = 58  # columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    memory_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    config, now = memory_options.reader_config(args), time.time()

    def read(db: Connection) -> NodeList:
        pool, notes = memory_options.choose_pool(db, args.pool or config.pool)
        listing = node_list(store.load(db, pool), store.silences(db, now), now)
        listing.notes = notes
        return listing

    listing = memory_options.transact(args, config, read)
    return output.emit_json(listing) if args.format == "json" else output.emit_lines(_lines(listing, now))


def _lines(listing: NodeList, now: float) -> Iterator[str]:
    nodes = listing.nodes
    gone, failing = sum(not n.present for n in nodes), sum(n.present and bool(n.findings) for n in nodes)
    looked = f"as seen {span(now - listing.looked)} ago" if listing.looked else "which no check has reached"
    yield f"Pool {listing.pool}, {looked}"
    yield (
        f"{count(len(nodes), 'node')}: {gone:,} gone, {failing:,} with findings, "
        f"{listing.proved_in_last_day:,} proved in the last day"
    )
    longest = max(len(name) for name in ("NODE", *(node.name for node in nodes)))
    is_narrow = longest + _BESIDE_THE_NAME > (output.terminal_width() or math.inf)

    def row(name: str, state: str, seen: str, proved: str, worked: str, version: str) -> list[str]:
        rest = f"{state:9}  {seen:11}  {proved:11}  {worked:11}  {version}"
        return [name, f"  {rest}"] if is_narrow else [f"{name:{longest}}  {rest}"]

    if nodes:
        yield ""
        yield from row("NODE", "STATE", "LAST SEEN", "LAST PROVED", "LAST WORKED", "VERSION")
    for node in nodes:
        state = "gone" if not node.present else "transient" if node.transient else "present"
        times = (node.last_seen, node.last_proved, node.last_worked)
        seen, proved, worked = (f"{span(now - when)} ago" if when else "never" for when in times)
        yield from row(node.name, state, seen, proved, worked, node.version)
        yield from (f"    {remark}" for remark in _remarks(node))
    yield from (f"Note: {note}" for note in listing.notes)


def _remarks(node: NodeEntry) -> Iterator[str]:
    for finding in node.findings:
        severity = "INFO" if node.silence else finding.severity
        yield f"{severity} {finding.symptom} since {moment(finding.since)}"
    if node.lost:
        yield f"it has {'; '.join(node.lost)}"
    if silence := node.silence:
        yield f"silenced until {moment(silence.until)}" + (f": {silence.reason}" if silence.reason else "")
    if node.quarantine:
        yield f"closed to users: {quarantine_lines([node.quarantine])[0]}"
