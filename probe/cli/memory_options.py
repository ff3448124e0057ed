"""For commands that use the pool database: find the file, a pool in it, and nodes by name."""

import argparse
import fnmatch
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Callable, Optional, TypeVar

from probe.cli import output
from probe.config import Config, load_config
from probe.errors import ProbeError
from probe.model import grouped
from probe.state.folder import candidate_folders
from probe.state.memory import aliases, store
from probe.state.memory.database import FILE_NAME, SPARE_NAME, Database, Unavailable
from probe.system.account import Account
from probe.system.tomlfile import nearest
from probe.wording import natural_order, some

LOCK_SECONDS = 15.0
T = TypeVar("T")


def add_arguments(parser: argparse.ArgumentParser, *further_formats: str) -> None:
    group = parser.add_argument_group("state")
    group.add_argument(
        "--state-dir", metavar="DIR", help="the check's (default: ~/.local/state/htcondor-probe)"
    )
    group.add_argument("-H", "--pool", metavar="HOST", help="which pool, if the directory serves several")
    group.add_argument("--run-as", metavar="USER", help="as root: the user who runs the check")
    output.add_format_argument(parser, *further_formats)


def reader_config(args: argparse.Namespace) -> Config:
    """Load the config. A user other than root who names a state directory reads it without run_as."""
    config = load_config(args.config)
    if os.geteuid() and (args.state_dir or config.state_dir):
        args.run_as = config.run_as = None
    return config


def transact(
    args: argparse.Namespace, config: Config, work: Callable[[Connection], T], *, write: bool = False
) -> T:
    database = find_database(args.state_dir or config.state_dir, Account.named(args.run_as or config.run_as))
    try:
        return (database.write if write else database.read)(work, LOCK_SECONDS)
    except Unavailable as error:
        raise ProbeError(f"{database.path} cannot be used: {error}") from None


def find_database(named: Optional[str], account: Account) -> Database:
    folders = candidate_folders(named, account)
    for folder in folders:
        try:
            (folder / (FILE_NAME if (folder / FILE_NAME).exists() else SPARE_NAME)).stat()
            owner = folder.stat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            if named:
                raise ProbeError(unreadable(folder, error)) from None
            continue
        # Any user could have created a default directory in /tmp, so check its owner.
        if named or owner.st_uid == account.uid:
            # Root acts as the owner, or it would leave files there that the check cannot use.
            theirs = Account(str(owner.st_uid), owner.st_uid, owner.st_gid, "/")
            return Database(folder, theirs if os.geteuid() == 0 else Account.current())
    raise ProbeError(f"no check has left a memory in {folders[0]}; give the --state-dir that the check uses")


def unreadable(folder: Path, error: OSError) -> str:
    hint = "; state.group in the check's config file lets a group read it"
    return f"{folder} cannot be read: {error.strerror}{hint if isinstance(error, PermissionError) else ''}"


def choose_pool(db: Connection, wanted: Optional[str]) -> tuple[int, list[str]]:
    """The named pool, else this machine's, else the one checked last; with a note that names any others."""
    pools = store.pools(db)
    if wanted:
        names = set(aliases.named(wanted))
        fitting = {
            pool
            for alias, pool in store.aliases(db).items()
            if any(names & {word, aliases.shortened(word)} for word in alias.split())
        }
        pools = {pool: record for pool, record in pools.items() if pool in fitting}
    if not pools:
        remembered = some([record.name for record in store.pools(db).values()], 5) or "none"
        raise ProbeError(f"no such pool is remembered; the state directory knows: {remembered}")
    chosen = max(pools, key=lambda pool: (pools[pool].local, pools[pool].looked))
    others = [record.name for pool, record in pools.items() if pool != chosen and record.looked]
    return chosen, [f"--pool also shows {some(others, 5)}"] if others else []


def resolve(typed: Sequence[str], known: Collection[str], what: str = "known node") -> list[str]:
    """The known names that match what was typed: in any case, without the domain, or as 'rack3-*'."""
    spellings = grouped(set(known), lambda name: name.lower().split(".")[0])
    spellings.update({name.lower(): [name] for name in known})
    found = set(typed).intersection(known)  # an exact name, however odd, is no pattern
    for text in [text for text in typed if text not in found]:
        word = text.strip().lower().rstrip(".").rpartition("@")[2]
        if len(spellings.get(word, ())) > 1:
            raise ProbeError(f"{text} could be any of {some(sorted(spellings[word]))}")
        matches = [word] if word in spellings else fnmatch.filter(spellings, word)
        if not matches:
            raise ProbeError(
                f"{text!r} is no {what}" + (f"; {nearest(text, sorted(known))}" if known else "")
            )
        found.update(*(spellings[match] for match in matches))
    return sorted(found, key=natural_order)
