"""A worker's logs through condor_fetchlog, which needs ADMINISTRATOR and is not in the bindings."""

import os
import shutil

from probe.collect.daemon_logs import Log
from probe.collect.evidence import START_LOG, shortened
from probe.collect.programs import run_as
from probe.deadline import Deadline
from probe.pool.session import Session


def fetch_log(session: Session, startd: str, name: str, deadline: Deadline) -> Log:
    """The end of "StartLog" or "StarterLog.SLOT". Raises OSError with the reason."""
    request = session.request
    places = os.pathsep.join(filter(None, [session.local.get("SBIN"), *os.get_exec_path(), "/usr/sbin"]))
    if not (program := shutil.which("condor_fetchlog", path=places)):
        raise OSError(0, "condor_fetchlog is not installed")
    if startd.startswith("-"):
        raise OSError(0, "condor_fetchlog would take the startd's name for an option")
    pool = ["-pool", session.collector.address] if session.collector.address else []
    log = "STARTD" if name == START_LOG else f"STARTER.{name.partition('.')[2]}"
    tokens = request.config.investigation.admin_token_dir
    environment = {"_CONDOR_SEC_TOKEN_DIRECTORY": tokens} if tokens else {}
    session.bindings.load.queries += 1
    text, status = run_as(request.account, [program, *pool, "-startd", startd, log], deadline, environment)
    if status is None:
        raise OSError(0, f"condor_fetchlog did not deliver {name} within the limits of time and size")
    if status:
        said = shortened(text.strip().rpartition("\n")[2])
        raise OSError(0, f"condor_fetchlog failed, as it does without ADMINISTRATOR: {said}")
    return Log(text.split("\n"), 1)
