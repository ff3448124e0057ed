"""What can be checked without asking any daemon."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Optional

from probe.canaries.planning import library
from probe.canaries.running.description import site_expressions
from probe.canaries.running.workspace import MIN_FREE_BYTES
from probe.config.request import Request
from probe.config.schema import DEFAULT_PATH
from probe.doctor.checklist import Item
from probe.errors import ProbeError
from probe.state.folder import fallback_folders, open_state_folder
from probe.system.account import Account

LOGS = {"SchedLog": "SCHEDD_LOG", "ShadowLog": "SHADOW_LOG", "MasterLog": "MASTER_LOG"}
USUAL_STATE_DIR = "/var/lib/htcondor-probe"


def bad_configuration(error: ProbeError) -> Item:
    return Item("configuration", "UNKNOWN", str(error), "Correct that setting or flag.")


def configuration(request: Request) -> Iterator[Item]:
    try:
        request.config.catalogue()
        library.candidates(request)
        list(site_expressions(request.config))
    except ProbeError as error:
        yield bad_configuration(error)
        return
    path = request.config_path or (DEFAULT_PATH if os.path.lexists(DEFAULT_PATH) else "")
    yield Item("configuration", "OK", f"{path} is valid" if path else "no file; the defaults apply")
    account, settings = request.account, request.config.canaries
    if settings.proxy and (problem := _why_unreadable(settings.proxy, account)):
        fix = f"Put a proxy there that belongs to {account.name}, with mode 600."
        yield Item("configuration", "UNKNOWN", f"canaries.proxy {settings.proxy}: {problem}", fix)
    if settings.shared_dir and (problem := _why_unwritable(Path(settings.shared_dir), account)):
        fix = f"Name a directory that {account.name} may write to, and that the workers see."
        yield Item("configuration", "UNKNOWN", f"canaries.shared_dir {settings.shared_dir}: {problem}", fix)


def account(request: Request) -> Item:
    if request.account.uid == 0 and not request.no_canaries:
        fix = "Run the probe as an ordinary user, or add --run-as USER."
        return Item("account", "UNKNOWN", "HTCondor does not let root own jobs", fix)
    return Item("account", "OK", f"the probe runs as {request.account.name}")


def state(request: Request) -> tuple[Item, Optional[Path]]:
    """The checklist's item, and the state directory if it can be used."""
    user = request.account
    fix, create = _own_directory(request.state_dir or USUAL_STATE_DIR, user)
    try:
        directory, owner = open_state_folder(request.state_dir, user)
    except (ProbeError, OSError) as error:
        return Item("state", "UNKNOWN", str(error), fix, create), None
    if problem := _why_unwritable(directory, owner):
        return Item("state", "UNKNOWN", f"{directory}: {problem}", fix, create), None
    if (free := shutil.disk_usage(directory).free) < MIN_FREE_BYTES:
        summary = f"{directory} has {free >> 20} MiB free, and the canaries need {MIN_FREE_BYTES >> 20} MiB"
        return Item("state", "WARNING", summary, "Free some space, or use --state-dir."), directory
    if not request.state_dir and directory in fallback_folders(user):
        summary = f"{user.name} has no usable home, so state is kept in {directory}, where it may be deleted"
        return Item("state", "WARNING", summary, fix, create), directory
    return Item("state", "OK", f"{directory} can be written"), directory


def _own_directory(named: str, user: Account) -> tuple[str, list[str]]:
    """How to give the user a state directory. The command never takes one from another account."""
    wanted = os.path.abspath(os.path.expanduser(named))
    fix = f"As root, give {user.name} a directory of its own, and name it with --state-dir."
    if _is_taken(wanted, user):
        fix += f" If {wanted} is the probe's already, run the probe as its owner instead."
        wanted = f"{USUAL_STATE_DIR}-{user.name}"
    return fix, [shlex.join(["install", "-d", "-o", user.name, "-m", "700", wanted])]


def _is_taken(directory: str, user: Account) -> bool:
    """Whether another account uses it. An empty one of root's does not count: it only needs a chown."""
    try:
        owner = os.lstat(directory).st_uid
        return owner != user.uid and (owner != 0 or bool(os.listdir(directory)))
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def local_logs(settings: Mapping[str, str], user: Account) -> Item:
    """Whether the local schedd's logs can be read. A log that does not exist yet is no problem."""
    paths = {name: settings[knob] for name, knob in LOGS.items() if settings.get(knob)}
    problems = {name: _why_unreadable(path, user, absent_is_fine=True) for name, path in paths.items()}
    closed = [name for name in paths if problems[name]]
    if not closed:
        return Item("logs", "OK", f"this machine's {', '.join(paths)} can be read")
    summary = f"this machine's {', '.join(closed)} cannot be read: {problems[closed[0]]}"
    fix = f"For a cause in more findings, let {user.name} read the files in {Path(paths[closed[0]]).parent}."
    return Item("logs", "INFO", summary, fix)


def _why_unreadable(path: str, user: Account, absent_is_fine: bool = False) -> str:
    try:
        with user.files():
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return "" if absent_is_fine and isinstance(error, FileNotFoundError) else str(error.strerror)
    return ""


def _why_unwritable(directory: Path, user: Account) -> str:
    try:
        with user.files(), tempfile.TemporaryFile(dir=directory, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        return str(error.strerror)
    return ""
