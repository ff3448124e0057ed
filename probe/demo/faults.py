"""Ways to break the private pool. A fault on a worker hits the last one."""

import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass
from typing import Callable, Optional

from probe.demo import debian
from probe.demo.host import Host
from probe.demo.pool import PrivatePool
from probe.errors import ProbeError

Step = Callable[[PrivatePool, Host], None]


@dataclass(frozen=True)
class Fault:
    description: str
    before_start: Optional[Step] = None
    after_start: Optional[Step] = None
    release: Optional[str] = None  # what the faulty worker must run


def start_with_fault(pool: PrivatePool, name: str) -> None:
    fault, worker = FAULTS[name], pool.workers[-1]
    if fault.before_start:
        fault.before_start(pool, worker)
    pool.start()
    if fault.after_start:
        fault.after_start(pool, worker)


def stand_in(worker: Host, program: str, body: str) -> str:
    """Write a script to replace a program. It passes the startd's `-classad` query to the real one."""
    real = shlex.quote(str(worker.release.program(program)))
    passthrough = f'case " $* " in *" -classad "*) exec {real} "$@";; esac'
    return str(worker.add_script(f"{program}.sh", f"{passthrough}\n{body}"))


def _starter_dies(pool: PrivatePool, worker: Host) -> None:
    worker.settings["STARTER"] = stand_in(worker, "condor_starter", "exit 1")


def _missing_library(pool: PrivatePool, worker: Host) -> None:
    root = worker.release.prefix.parent
    patchelf = debian.patchelf_command(root) if (root / ".complete").exists() else ["patchelf"]
    copy = worker.folder / "condor_starter"
    shutil.copy(worker.release.program("condor_starter"), copy)
    try:
        subprocess.run([*patchelf, "--add-needed", "libabsent.so.1", copy], check=True)
    except FileNotFoundError:
        raise ProbeError("the missing-library fault needs patchelf, or --release new") from None
    worker.settings["STARTER"] = stand_in(worker, "condor_starter", f'exec {shlex.quote(str(copy))} "$@"')


def _stream_setup(pool: PrivatePool, worker: Host) -> None:
    rule = f'REQUIREMENTS StreamOut =?= true\nSET Out "{pool.folder}/absent/out"'
    add_transform(pool.access_point, "misdirect", rule)


def add_transform(access_point: Host, name: str, rule: str) -> None:
    access_point.settings.update({"JOB_TRANSFORM_NAMES": name, f"JOB_TRANSFORM_{name}": rule})


def _stuck_claim(pool: PrivatePool, worker: Host) -> None:
    pool.submit(requirements=f'Machine == "{worker.name}"')
    pool.wait_until(lambda: pool.status("-constraint", "GlobalJobId isnt undefined", "-af", "Name"), "a job")
    pool.access_point.kill()
    (pool.access_point.folder / "spool" / "job_queue.log").unlink()
    pool.start()


def _corruption(pool: PrivatePool, worker: Host) -> None:
    damage = """find "$_CONDOR_SCRATCH_DIR" -type f -size +0 ! -perm -100 ! -name '.*' ! -name '_condor*' |
while read -r file; do printf XX | dd of="$file" conv=notrunc 2>/dev/null; done
exec "$@\""""
    worker.settings["USER_JOB_WRAPPER"] = str(worker.add_script("wrapper.sh", damage))


def _execute_dir(pool: PrivatePool, worker: Host) -> None:
    (worker.folder / "execute").chmod(0o555)


def _transfer_plugin(pool: PrivatePool, worker: Host) -> None:
    worker.settings["FILETRANSFER_PLUGINS"] = stand_in(worker, "curl_plugin", "exit 1")


def _claim_denied(pool: PrivatePool, worker: Host) -> None:
    worker.settings["STARTD.DENY_DAEMON"] = f"{pool.account.name}@*, condor@*"
    worker.settings["SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION"] = "false"


def _no_negotiator(pool: PrivatePool, worker: Host) -> None:
    pool.manager.settings["DAEMON_LIST"] = "MASTER COLLECTOR"


def _full_pool(pool: PrivatePool, worker: Host) -> None:
    cores = sum(int(host.settings["NUM_CPUS"]) for host in pool.workers)
    pool.submit(cores)
    pool.wait_until(
        lambda: len(pool.status("-constraint", 'Activity == "Busy"', "-af", "Name")) >= cores, "a full pool"
    )


def _stopped(pool: PrivatePool, worker: Host) -> None:
    for host in pool.hosts:
        host.kill()


def _freeze(daemon: str) -> Step:
    def freeze(pool: PrivatePool, worker: Host) -> None:
        for host in (pool.manager, pool.access_point, worker):
            host.signal(daemon, signal.SIGSTOP)

    return freeze


FAULTS = {
    "proxy-delegation": Fault("a 23.9.6 worker, which cannot receive an X.509 proxy", release="old"),
    "starter-dies": Fault("the starter exits as it starts", _starter_dies),
    "missing-library": Fault("the starter needs a library that is not there", _missing_library),
    "stream-setup": Fault("a job transform sends streamed output to a missing directory", _stream_setup),
    "stuck-claim": Fault("the schedd loses its queue while a job runs", after_start=_stuck_claim),
    "silent-corruption": Fault("a job wrapper damages the input files", _corruption),
    "execute-dir": Fault("the execute directory turns read-only", after_start=_execute_dir),
    "transfer-plugin": Fault("the URL transfer plugin fails", _transfer_plugin),
    "claim-denied": Fault("the worker denies the schedd's claims", _claim_denied),
    "frozen-schedd": Fault("the schedd hangs", after_start=_freeze("schedd")),
    "frozen-collector": Fault("the collector hangs", after_start=_freeze("collector")),
    "frozen-negotiator": Fault("the negotiator hangs", after_start=_freeze("negotiator")),
    "frozen-startd": Fault("the worker's startd hangs", after_start=_freeze("startd")),
    "no-negotiator": Fault("no negotiator runs", _no_negotiator),
    "full-pool": Fault("users' jobs fill every core, which is busy and not broken", after_start=_full_pool),
    "stopped-pool": Fault("every daemon is down", after_start=_stopped),
}
