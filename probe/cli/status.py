"""`status`: the last stored verdict, without touching the pool."""

import argparse
import pwd
import time
from contextlib import suppress
from pathlib import Path

from probe.cli import memory_options, output, pool_options
from probe.config.invocation import Invocation
from probe.config.request import Request
from probe.errors import ProbeError
from probe.model import Report
from probe.state import verdicts
from probe.state.folder import candidate_folders, folder_to_name
from probe.state.memory import store
from probe.state.memory.database import Unavailable
from probe.wording import some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Of the scheduled checks that fit the flags given, the worst is shown."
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
    config = memory_options.reader_config(args)
    request = pool_options.build_request(args, config)
    checks = _matching_checks(request, set(pool_options.chosen_values(args, config)))
    max_age = config.state.max_age if args.max_age is None else args.max_age
    check = verdicts.choose(checks, time.time(), max_age)
    report = check.report
    report.verdict_time, report.news = report.verdict_time or report.ended, None
    folder = folder_to_name(request.state_dir, request.account)
    args.invocation = Invocation.of_check(check.identity, _owner(check, request), folder)
    _add_later_silences(report, request)
    return output.emit(report, args)


def _add_later_silences(report: Report, request: Request) -> None:
    with suppress(ProbeError, Unavailable):
        database = memory_options.find_database(request.state_dir, request.account)
        current = database.read(lambda db: store.silences(db, time.time()), 0.3)
        if added := sorted({s.node for s in current} - {s.node for s in report.silences}):
            report.notes.append(f"{some(added)} will be silenced from the next run on")
        report.silences = list({s.node: s for s in (*report.silences, *current)}.values())


def _owner(check: verdicts.StoredCheck, request: Request) -> str:
    """The user that suggested commands must run as, whoever reads them. That is never root."""
    with suppress(KeyError):
        if check.owner:
            return pwd.getpwuid(check.owner).pw_name
    return request.account.name if request.account.uid else ""


def _matching_checks(request: Request, given: set[str]) -> list[verdicts.StoredCheck]:
    folders = candidate_folders(request.state_dir, request.account)
    wanted = {**request.identity(), "command": "check"}
    keys = {"command", *given.intersection(wanted)} - {"carry_over"}
    if request.no_canaries:
        keys.add("profile")
    checks, problems = _read_checks(folders, request)
    matching = [check for check in checks if all(check.identity.get(key, "") == wanted[key] for key in keys)]
    scheduled = [check for check in matching if check.scheduled]
    # Prefer runs on the same pool as the scheduled checks, the flags or the environment, so that a manual run
    # against another pool is not shown.
    for key in ("pool", "condor_config", "schedds", "config"):
        values = {wanted[key], *(check.identity.get(key, "") for check in scheduled)}
        matching = [check for check in matching if check.identity.get(key, "") in values] or matching
    if not matching:
        raise ProbeError("; ".join([f"no verdict is stored for this check in {folders[0]}", *problems[:1]]))
    return matching


def _read_checks(folders: list[Path], request: Request) -> tuple[list[verdicts.StoredCheck], list[str]]:
    checks, problems = [], []
    for folder in (folder / "checks" for folder in folders):
        try:
            # Any user could have created a default directory in /tmp, and put a verdict in it.
            if request.state_dir or folder.stat().st_uid == request.account.uid:
                found, unread = verdicts.read_checks(folder, time.time())
                checks += found
                problems += unread
        except FileNotFoundError:
            continue
        except OSError as error:
            problems.append(memory_options.unreadable(folder, error))
    return checks, problems
