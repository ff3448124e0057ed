"""Find a private state directory, even under cron with no usable home."""

import errno
import grp
import os
import stat
from itertools import product
from pathlib import Path
from typing import Optional

from probe.errors import ProbeError
from probe.system.account import Account


def fallback_folders(account: Account) -> list[Path]:
    return [Path(parent) / f"htcondor-probe-{account.uid}" for parent in ("/var/tmp", "/tmp", "/dev/shm")]


def default_folders(account: Account) -> list[Path]:
    with account.files():
        has_home = os.path.isdir(account.home) and account.home != "/"
    in_home = Path(account.home) / ".local/state/htcondor-probe" if has_home else None
    return [*filter(None, [_xdg_folder(account) or in_home]), *fallback_folders(account)]


def _xdg_folder(account: Account) -> Optional[Path]:
    base = None if account.is_other else os.environ.get("XDG_STATE_HOME")
    return Path(base) / "htcondor-probe" if base else None


def folder_to_name(named: Optional[str], account: Account) -> str:
    """The --state-dir to put in a suggested command, or "" if the command finds it by itself."""
    folder = named or _xdg_folder(account)
    return os.path.abspath(os.path.expanduser(folder)) if folder and (named or os.path.isdir(folder)) else ""


def candidate_folders(named: Optional[str], account: Account) -> list[Path]:
    return [Path(named).expanduser().absolute()] if named else default_folders(account)


def make_private(folder: Path, account: Account) -> None:
    """Create the folder, or accept one that is the account's own. Call it with the account's rights."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # In a shared place such as /tmp, anyone could have made the name first, or a link by it.
    if folder.lstat().st_uid not in (0, account.uid) or folder.stat().st_uid != account.uid:
        raise OSError(errno.EPERM, f"it does not belong to {account.name}", str(folder))
    if not folder.stat().st_mode & stat.S_IWUSR:
        raise OSError(errno.EACCES, "it is read-only", str(folder))
    if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
        folder.chmod(0o700)


def open_state_folder(named: Optional[str], account: Account) -> tuple[Path, Account]:
    """The state directory and its owner: the run-as user, or root for a named one that only root can use."""
    owners = [account, Account.current()] if named else [account]
    for folder, owner in product(candidate_folders(named, account), owners):
        try:
            with owner.files():
                make_private(folder, owner)
                make_private(folder / "checks", owner)
            return folder, owner
        except OSError as error:
            problem = error
    if named and problem.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        raise ProbeError(f"the state directory {named} cannot be used: {problem.strerror}")
    raise problem


def file_mode(folder: Path) -> int:
    """The mode of a new file in `checks`: the group may read it if `share_with` has opened that folder."""
    shared = stat.S_ISGID | stat.S_IRGRP
    return 0o640 if folder.stat().st_mode & shared == shared else 0o600


def share_with(group: str, folder: Path, owner: Account) -> None:
    """Let the group read the verdicts and the memory. It cannot list the folder, nor enter `work`."""
    try:
        gid = grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        raise ProbeError(f"state.group: there is no group {group!r}") from None
    with owner.files():
        verdicts = [path for path in (folder / "checks").iterdir() if path.suffix in (".json", ".last")]
    modes = {folder / "checks": 0o2750, **dict.fromkeys([*verdicts, folder / "memory.sqlite"], 0o640)}
    for path, mode in {**modes, folder: 0o710}.items():
        try:
            with owner.files():
                descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            continue
        try:
            now = os.fstat(descriptor)
            if now.st_uid == owner.uid and (now.st_gid, stat.S_IMODE(now.st_mode)) != (gid, mode):
                os.fchown(descriptor, -1, gid)
                os.fchmod(descriptor, mode)
        except PermissionError:
            raise ProbeError(f"state.group: add {owner.name} to the group {group}") from None
        finally:
            os.close(descriptor)
