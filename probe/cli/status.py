"""`status`: the last stored verdict, without touching the pool."""

import argparse
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from probe.cli import memory_options, output, pool_options
from probe.config import load_config
from probe.config.request import Request
from probe.errors import ProbeError
from probe.model import Report
from probe.state.folder import default_folders
from probe.state.history import is_current
from probe.state.memory import store
from probe.state.memory.database import Unavailable
from probe.state.model import State
from probe.state.store import read_state
from probe.wording import some, span


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Of the stored checks that fit the flags given, the most recent one is shown."
    parser.add_argument(
        "--max-age",
        metavar="SECONDS",
        type=pool_options.seconds(0),
        help="an older verdict is UNKNOWN (default: 3600)",
    )
    pool_options.add_pool_arguments(parser)
    pool_options.add_selection_arguments(parser)
    output.add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config)
    request = pool_options.build_request(args, config)
    report = _stored_report(request, set(pool_options.chosen_values(args, config)))
    ended = report.started + report.duration
    max_age = config.state.max_age if args.max_age is None else args.max_age
    report.verdict_time = report.verdict_time or ended
    age = time.time() - ended
    if not is_current(ended, time.time(), max_age):
        when = f"{span(age)} ago" if age > 0 else f"{span(-age)} ahead of this clock"
        report.summary = f"stale: the last run ended {when}, {report.status}: {report.summary}"
        report.status = "UNKNOWN"
    _add_later_silences(report, request)
    return output.emit(report, args)


def _add_later_silences(report: Report, request: Request) -> None:
    with suppress(ProbeError, Unavailable):
        database = memory_options.find_database(request.state_dir, request.account)
        current = database.read(lambda db: store.silences(db, time.time()), 0.3)
        if added := sorted({s.node for s in current} - {s.node for s in report.silences}):
            report.notes.append(f"{some(added)} will be silenced from the next run on")
        report.silences = list({s.node: s for s in (*report.silences, *current)}.values())


def _stored_report(request: Request, given: set[str]) -> Report:
    folders = (
        [Path(request.state_dir).expanduser()] if request.state_dir else default_folders(request.account)
    )
    wanted = request.identity()
    keys = (
        (given & set(wanted)) - {"carry_over"} | {"command"} | ({"profile"} if request.no_canaries else set())
    )
    wanted["command"] = "check"
    states, problems = _read_states(folders, request)
    fitting = [state for state in states if all(state.identity.get(key, "") == wanted[key] for key in keys)]
    # Where the flags leave a choice, stay with the pool that they and the environment point at.
    for key in ("pool", "condor_config", "schedds", "config", "name"):
        fitting = [state for state in fitting if state.identity.get(key, "") == wanted[key]] or fitting
    reports = [state.report for state in fitting if state.report]
    if not reports:
        raise ProbeError("; ".join([f"no verdict is stored for this check in {folders[0]}", *problems[:1]]))
    return max(reports, key=lambda report: report.started)


def _read_states(folders: list[Path], request: Request) -> tuple[list[State], list[str]]:
    states, problems = [], []
    for checks in (folder / "checks" for folder in folders):
        try:
            # A default folder in /tmp could be anyone's, with any verdict in it.
            trusted = request.state_dir or checks.stat().st_uid == request.account.uid
            paths = [path for path in checks.iterdir() if path.suffix == ".json"] if trusted else []
        except OSError as error:
            problems += [] if isinstance(error, FileNotFoundError) else [f"{checks}: {error.strerror}"]
            continue
        for path in paths:
            try:
                states.append(read_state(path))
            except (OSError, msgspec.DecodeError) as error:
                problems.append(f"{path} cannot be read: {error}")
    return states, problems
