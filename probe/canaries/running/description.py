"""A canary's submit description. Values are escaped, so that none is read as a macro or a command."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Optional

from probe.bindings.expressions import all_of, quote
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms import sandbox as files
from probe.canaries.mechanisms.sandbox import MIB, Sandbox
from probe.config import Config
from probe.config.canary import SubmitValue
from probe.errors import ProbeError
from probe.judge import Timers
from probe.state.batch import Batch, Trial

MAX_STARTS = 10  # a failed canary that no run is watching stops here
ORDINARY_LEASE = 2400  # HTCondor's JOB_DEFAULT_LEASE_DURATION
LEASE_COMMANDS = ("job_lease_duration", "jobleaseduration", "my.jobleaseduration")
_KEY = re.compile(r"(\+|MY\.)?[A-Za-z_][A-Za-z0-9_]*", re.IGNORECASE)
# Directives, and what the probe needs in order to find, judge and remove a canary.
_RESERVED = re.compile(
    r"queue|include|if|elif|else|endif|use|error|warning|transform|"
    r"executable|arguments|output|input|log|initial_?dir|iwd|hold|noop_job|max_materialize|max_idle|"
    r"periodic_remove|leave_in_queue|transfer_(in|out)put_files|transfer_output_remaps|"
    r"my\.(htcondorprobe\w*|requirements|periodicremove|timerremove|leavejobinqueue|userlog|iwd|cmd)"
)


def site_commands(table: Mapping[str, SubmitValue], where: str) -> dict[str, str]:
    """A site's submit settings, checked and with their keys in one spelling."""
    commands = {}
    for key, value in table.items():
        if not _KEY.fullmatch(key):
            raise ProbeError(f"{where}: {key!r} is not a submit command")
        name = re.sub(r"(?i)^(\+|my\.)", "MY.", key) if re.match(r"(?i)\+|my\.", key) else key.lower()
        if _RESERVED.fullmatch(name.lower()):
            raise ProbeError(f"{where}: {key!r} is reserved for the probe")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        commands[name] = " ".join(text.splitlines()) if name == "requirements" else text
        literal(commands[name], f"{where}.{key}")
    return commands


def site_expressions(config: Config) -> Iterator[tuple[str, str]]:
    """Each ClassAd expression among the site's settings, with where it stands."""
    tables = {"submit": config.submit, **{f"canary {c.name}: submit": c.submit for c in config.canary}}
    for where, table in tables.items():
        for name, text in site_commands(table, where).items():
            if text.strip() and (name in ("requirements", "rank") or name.startswith("MY.")):
                yield f"{where}.{name}", text
    yield from ((f"canary {canary.name}: where", canary.where) for canary in config.canary if canary.where)
    if config.nodes.transient:
        yield "nodes.transient", config.nodes.transient


def literal(value: str, where: str) -> str:
    """Text that the submit language will take as it is."""
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
        raise ProbeError(f"{where}: a submit value cannot hold a line break or control character")
    if value.rstrip().endswith("\\"):
        raise ProbeError(f"{where}: a submit value cannot end in a backslash")
    if live := re.search(r"\$\$\(|\$\(DOLLAR[):]", value, re.IGNORECASE):  # no escape survives these
        raise ProbeError(f"{where}: a submit value cannot hold {live[0]!r}")
    return value.replace("$", "$(DOLLAR)")


def shortest_lease(timers: Timers, *, spooled: bool = False) -> int:
    """A shorter lease would make the schedd renew every job's lease more often until it is restarted.

    A spooled job may be passed on to a schedd whose interval is not known, so it has an ordinary job's.
    """
    return max(math.ceil(3 * timers.alive_interval), ORDINARY_LEASE if spooled else 0)


def describe(
    trial: Trial, sandbox: Sandbox, batch: Batch, home: str, config: Config, timers: Optional[Timers] = None
) -> dict[str, str]:
    site = site_commands(config.submit, "submit")
    own = site_commands(trial.canary.submit, f"canary {trial.canary.name}: submit")
    expires = int(batch.expires)
    expired = f"time() > {expires}"
    if trial.spooled:  # the schedd may be another host, with another clock
        expired = f"time() - (StageInFinish ?: QDate) > {expires - int(time.time())}"
    commands = {
        "request_cpus": "1",
        "request_memory": "64M",
        # The same for most canaries, so that they match together and can reuse each other's claims.
        # A slot's LVM volume is only as large as the request, and its file system takes a part of that.
        "request_disk": f"{max(40 * MIB, sandbox.size * 5 // 4 + 16 * MIB) // 1024}K",
        "notification": "never",
        "batch_name": "htcondor-probe",
        "job_lease_duration": str(config.canaries.lease),
        "job_max_vacate_time": "5",  # a starter that waits for its lease after a failure is killed then
        "max_transfer_input_mb": "-1",
        "max_transfer_output_mb": str(sandbox.size // MIB + 16),
        "should_transfer_files": "YES",
        "when_to_transfer_output": "ON_EXIT",
        # A spooled job that asks for its starter's log cannot be retrieved: the schedd looks for the
        # file under a name that it no longer has.
        **({} if trial.spooled else {"starter_log": files.STARTER_LOG, "starter_debug": "D_ALWAYS D_PID"}),
        **sandbox.defaults,
        **site,
        **own,
        **sandbox.commands,
        "initialdir": str(sandbox.folder),
        "executable": str(sandbox.folder / files.PAYLOAD),
        "output": files.STDOUT,
        "error": files.STDERR,
        "log": files.EVENTS,
        "requirements": all_of(
            trial.constraint,
            site.pop("requirements", "").strip(),
            own.pop("requirements", "").strip(),
            # Naming Arch stops HTCondor from asking for the access point's own.
            'TARGET.Arch isnt undefined && TARGET.OpSys == "LINUX" && TARGET.Offline isnt true',
        ),
        "periodic_remove": f"{expired} || (NumShadowStarts > {MAX_STARTS}) is true",
        "leave_in_queue": f"JobStatus == 4 && !({expired})" if trial.spooled else "false",
        "MY.HTCondorProbe": "true",
        "MY.HTCondorProbeRun": quote(batch.id),
        "MY.HTCondorProbeHome": quote(home),
        "MY.HTCondorProbeCanary": quote(trial.canary.name),
        "MY.HTCondorProbeSandbox": quote(sandbox.folder.name),
        "MY.HTCondorProbeExpires": str(expires),
    }
    floor = shortest_lease(timers or Timers(), spooled=trial.spooled)
    for name, lease in commands.items():
        if name.lower() in LEASE_COMMANDS and lease.strip() != "0":  # which is no lease at all
            is_number = lease.strip().isdecimal()
            commands[name] = str(max(int(lease), floor)) if is_number else f"max({{{lease or 0}, {floor}}})"
    if batch.may_hold and not trial.spooled:
        commands["hold"] = "true"  # until the whole set is queued
    if sandbox.inputs:
        commands["transfer_input_files"] = ",".join(dict.fromkeys(sandbox.inputs))
    literals = {name: literal(value, name) for name, value in commands.items()}
    return mechanism_of(trial.canary).amend(sandbox, literals)
