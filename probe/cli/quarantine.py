"""`quarantine`: close nodes to users' new jobs, open them again, or list those that are closed."""

import argparse
import os
import secrets
import time
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from probe.bindings.client import Bindings, CondorError
from probe.check.clock import Clock
from probe.check.pool_state import Memory
from probe.cli import memory_options, node_options, output, pool_options
from probe.config import load_config
from probe.deadline import Deadline, OutOfTime
from probe.errors import ProbeError
from probe.formats.wording import printable, quarantine_lines
from probe.model import EXIT_CODES, Quarantine
from probe.pool.session import Session
from probe.privacy import scrub
from probe.quarantine import records, startds
from probe.state.memory.quarantines import QuarantineRecord, in_force
from probe.state.memory.records import PoolState
from probe.state.store import Store
from probe.system.account import Account
from probe.wording import some

TIMEOUT_SECONDS = 120.0
_ACTIONS = {"--lift": "open the node to users now"}


class QuarantineResult(Struct, kw_only=True):
    """The JSON that the command prints."""

    schema: int = 1
    quarantines: list[Quarantine] = []  # all that are in force now
    closed: list[str] = []
    lifted: list[str] = []
    failed: dict[str, str] = {}  # by node, why it could not be changed
    notes: list[str] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no HOST, the quarantines in force are listed."
    reason = "shown in reports and in the node's ad"
    node_options.add_arguments(parser, node="a node", example="4h", actions=_ACTIONS, reason=reason)
    pool_options.add_timeout_argument(parser, TIMEOUT_SECONDS)
    parser.set_defaults(timeout=TIMEOUT_SECONDS)
    memory_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    node_options.check_arguments(args, _ACTIONS)
    request = pool_options.build_request(args, load_config(args.config))
    clock = Clock(request.timeout, args.started)
    store = Store(request.state_dir, request.account, {**request.identity(), "name": ""})
    with closing(store), Bindings(request.account) as bindings:
        session = Session(request, request.config.catalogue(), bindings)
        memory = Memory(store, request, clock.cleanup, None)
        try:
            outcome = _apply(args, session, memory, clock.work)
        except CondorError as error:
            raise ProbeError(f"the collector {session.pool_name} does not answer: {error}") from None
        except OutOfTime:
            raise ProbeError("the time ran out before the collector had answered; raise -t") from None
    outcome.notes += store.notes + memory.notes
    code = output.emit_json(outcome) if args.format == "json" else _emit_text(outcome)
    return EXIT_CODES["UNKNOWN"] if outcome.failed else code


def _apply(
    args: argparse.Namespace, session: Session, memory: Memory, deadline: Deadline
) -> QuarantineResult:
    session.read_local_settings(deadline)
    session.take_survey(deadline)
    nodes = memory_options.resolve(args.hosts, session.survey.machines, "node that the collector lists")
    memory.name_pool(session.pool_name)
    memory.update(lambda known: replace(known, pool=replace(known.pool, name=session.pool_name)), copy=False)
    remembered = [each.node for each in in_force(memory.known.quarantines, time.time())]
    ads = startds.advertised(session, remembered, deadline)
    pool_ahead = session.survey.now - time.time()
    done = startds.change(session, dict.fromkeys(nodes, _wanted_change(args, session)), deadline)

    def note(known: PoolState) -> PoolState:
        current = records.reconciled(known.quarantines, ads, pool_ahead, time.time())
        return replace(known, quarantines=done.applied_to(current))

    memory.update(note)
    changed = [node for node in nodes if node in done.changed]
    untouched = [node for node in nodes if node not in done.changed and node not in done.problems]
    return QuarantineResult(
        quarantines=in_force(memory.known.quarantines, time.time()),
        closed=[] if args.lift else changed,
        lifted=changed if args.lift else [],
        failed={node: done.problems[node] for node in nodes if node in done.problems},
        notes=[f"there was no quarantine on {some(untouched, 10)}"] if untouched else [],
    )


def _wanted_change(args: argparse.Namespace, session: Session) -> startds.Wish:
    if args.lift:
        return lambda ad: QuarantineRecord() if ad.closed else None
    person = os.environ.get("SUDO_USER") or Account.current().name
    wanted = QuarantineRecord(
        until=time.time() + (args.seconds or 0),
        since=time.time(),
        id=secrets.token_hex(6),
        by=f"{printable(person)}@{session.local['FULL_HOSTNAME']}",
        reason=scrub(printable(args.reason)),
    )
    return lambda _: wanted


def _emit_text(outcome: QuarantineResult) -> int:
    verbs = (("Closed", outcome.closed), ("Opened", outcome.lifted))
    closed = [f"Closed to users: {line}" for line in quarantine_lines(outcome.quarantines)]
    return output.emit_lines(
        [
            *(f"{verb} {some(nodes, 10)}." for verb, nodes in verbs if nodes),
            *(f"Could not change {node}: {problem}." for node, problem in outcome.failed.items()),
            *(closed or ["No node is in quarantine."]),
            *(f"Note: {note}" for note in outcome.notes),
        ]
    )
