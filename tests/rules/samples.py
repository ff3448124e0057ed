"""Logs for the tests.

`logs/` holds the starts of real daemons' logs, from the private pool, with paths and names replaced. The
texts here have the shapes that older releases wrote, with made-up values.
"""

from pathlib import Path

from probe.catalogue import load_catalogue
from probe.logs import read_text
from probe.rules import diagnose

LOGS = Path(__file__).parent.parent / "samples" / "logs"
CATALOGUE = load_catalogue()


def findings_in(*texts):
    evidence = [each for n, text in enumerate(texts) for each in read_text(text, f"log{n}")]
    return diagnose(evidence, CATALOGUE)


def symptoms_in(*texts):
    return [finding.symptom for finding in findings_in(*texts)]


def log(*lines):
    """A daemon's log of one day, from lines that begin with a clock."""
    return "".join(f"03/03/22 {line}\n" for line in lines)


def event(number, job, title, *body, clock="10:00:00"):
    lines = [f"{number:03} ({job:03}.000.000) 2022-03-03 {clock} {title}", *(f"\t{line}" for line in body)]
    return "\n".join([*lines, "...\n"])


def transfer_record(name, success):
    return (
        f'***\nJobClusterId = 81\nJobProcId = 0\nTransferFileName = "{name}"\nTransferProtocol = "cedar"\n'
        f'TransferSuccess = {success}\nTransferType = "download"\n'
    )


FAILED_DOWNLOAD = """\
03/03/22 10:00:01 slot1_4: Remote job ID is 81.0
03/03/22 10:00:02 Starter pid 4410 exited with status 4
03/03/22 10:00:02 slot1_4: State change: starter exited
03/03/22 10:00:03 Error: problem finding resource for 403 (DEACTIVATE_CLAIM)
""" + "".join(map(transfer_record, ["grid.proxy", "marker", "fit.sh"], ["true", "false", "false"]))

APPEND_SEEK = """\
03/03/22 10:00:01 ** condor_starter (CONDOR_STARTER) STARTING UP
03/03/22 10:00:01 ** $CondorVersion: 8.8.5 Sep 04 2019 $
03/03/22 10:00:01 Starting a VANILLA universe job with ID: 81.0
03/03/22 10:00:01 Couldn't seek to end of /data/run.out for stream stdout when append mode was requested: \
Success
03/03/22 10:00:02 IO: Failed to read packet header
03/03/22 10:00:02 Lost connection to shadow, waiting 2400 secs for reconnect
"""

NO_GLOBUS = """\
03/03/22 10:00:01 (81.0) (900): Request to run on slot2@wn3.example.net <198.51.100.7:9618> was ACCEPTED
03/03/22 10:00:02 (81.0) (900): ReliSock::put_x509_delegation(): delegation failed: x509_send_delegation \
failed at line 1200
03/03/22 10:03:00 (pid:77) ReliSock::get_x509_delegation(): delegation failed: Failed to open GSI libraries: \
libglobus_callout.so.0: cannot open shared object file: No such file or directory
03/03/22 10:03:00 (pid:77) DoDownload: STARTER at 198.51.100.7 failed to receive file /scratch/dir_76/proxy
"""

NO_LEASE = """\
03/03/22 10:00:01 (pid:77) condor_read(): Socket closed abnormally when trying to read 5 bytes
03/03/22 10:00:01 (pid:77) Lost connection to shadow, no job lease specified
03/03/22 10:02:00 (81.0) (900): ERROR "Can no longer talk to condor_starter <198.51.100.7:9618>" at line 200 \
in file /build/src/condor_shadow.V6.1/NTreceivers.cpp
"""

EARLY_EXIT = """\
03/03/22 10:00:01 condor_read(): Socket closed abnormally when trying to read 5 bytes from <127.0.0.1:4000>
03/03/22 10:00:01 Starter pid 4410 exited with status 1
03/03/22 10:00:01 slot2: State change: starter exited
"""

OLD_OUTPUT_HOLD = event(
    12,
    81,
    "Job was held.",
    "Error from slot2@wn3.example.net: STARTER at 198.51.100.7 failed to send file(s) to <198.51.100.3:9618>:"
    " error reading from /scratch/dir_76/fit.root: (errno 2) No such file or directory",
    "Code 13 Subcode 2",
)

HELD_TABLE = """\
-- Schedd: ap.example.net : <198.51.100.3:9618?...
 ID      OWNER   HELD_SINCE  HOLD_REASON
  81.0   mira     3/3  10:00 Error from slot2@wn3.example.net: Job has gone over memory limit of 512 MB.
  82.0   mira     3/3  10:01 via condor_hold (by user mira)
"""

ANALYSIS = """\
081.000:  Run analysis summary ignoring user priority.  Of 40 machines,
     {rejected} are rejected by your job's requirements
      {rejecting} reject your job because of their own requirements
      0 match and are already running your jobs
      {busy} match but are serving other users
      {able} are able to run your job
"""

# The text, the symptom that must come first, and what its summary must name.
FAILURES = {
    "failed download": (FAILED_DOWNLOAD, "input-transfer-failed", "marker"),
    "append seek": (APPEND_SEEK, "stream-setup-failed", "/data/run.out"),
    "no Globus": (NO_GLOBUS, "missing-library", "libglobus_callout.so.0"),
    "no lease": (NO_LEASE, "shadow-connection-lost", "no job lease"),
    "early exit": (EARLY_EXIT, "starter-crashed", "status 1"),
    "old output hold": (OLD_OUTPUT_HOLD, "output-transfer-failed", "fit.root"),
    "held table": (HELD_TABLE, "memory-exceeded", "512"),
    "analysis": (ANALYSIS.format(rejected=40, rejecting=0, busy=0, able=0), "no-match", "40"),
}
