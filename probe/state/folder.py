"""Find a private folder, even under cron with no usable home."""

import errno
import os
import stat
from pathlib import Path
from typing import Optional

from probe.errors import ProbeError
from probe.system.account import Account


def fallback_folders(account: Account) -> list[Path]:
    return [Path(parent) / f"htcondor-probe-{account.uid}" for parent in ("/var/tmp", "/tmp", "/dev/shm")]


def default_folders(account: Account) -> list[Path]:
    base = os.environ.get("XDG_STATE_HOME") if not account.is_other else None
    with account.files():
        has_home = os.path.isdir(account.home) and account.home != "/"
    homes = [Path(base)] if base else [Path(account.home) / ".local" / "state"] if has_home else []
    return [*(home / "htcondor-probe" for home in homes), *fallback_folders(account)]


def make_private(folder: Path, account: Account) -> None:
    """Create the folder, or accept one that is the account's own. Call it with the account's rights."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # In a shared place such as /tmp, anyone could have made the name first, or a link by it.
    if {folder.lstat().st_uid, 0} - {0, account.uid} or folder.stat().st_uid != account.uid:
        raise OSError(errno.EPERM, f"it does not belong to {account.name}", str(folder))
    if not folder.stat().st_mode & stat.S_IWUSR:
        raise OSError(errno.EACCES, "it is read-only", str(folder))
    if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
        folder.chmod(0o700)


def open_state_folder(named: Optional[str], account: Account) -> tuple[Path, Account]:
    """The folder, and who keeps it: the run-as user, or root where only root can."""
    if named:
        choices = [(Path(named).expanduser().absolute(), keeper) for keeper in (account, Account.current())]
    else:
        choices = [(folder, account) for folder in default_folders(account)]
    for folder, keeper in choices:
        try:
            with keeper.files():
                make_private(folder, keeper)
                make_private(folder / "checks", keeper)
            return folder, keeper
        except OSError as error:
            problem = error
    if named and problem.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        raise ProbeError(f"the state folder {named} cannot be used: {problem.strerror}")
    raise problem
