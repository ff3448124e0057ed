"""Why the schedd on this host or its shadows fail, by its disks and its logs."""

import errno
import re
from collections.abc import Sequence
from typing import Optional

from probe.catalogue import Catalogue
from probe.collect.inspection import Inspection
from probe.investigation import exits
from probe.investigation.cause import Cause, from_log
from probe.investigation.disks import write_flaw
from probe.model import Evidence
from probe.rules import diagnose
from probe.wording import some

_REASON = re.compile(r"SCHEDD:(\d+):\s*(.+?)(?= \([^(]*(?:ERROR|WARNING|errno)|\|\w+:\d+:|$)")


def why_failing(
    name: str, inspection: Inspection, recent: Sequence[Evidence], catalogue: Catalogue
) -> Optional[Cause]:
    """`recent` is from the last minutes of SchedLog and MasterLog."""
    fatal = catalogue.having("stops-a-daemon")  # its log also tells of its users' troubles
    told = next((each for each in diagnose(recent, catalogue) if each.symptom in fatal), None)
    quoted = told.evidence[:3] if told else []
    for directory in inspection.directories.values():
        if flaw := write_flaw(directory):
            return Cause(
                f"{directory.setting.lower()}-{flaw.kind}",
                "disk-full",
                f"schedd {name} cannot work: its {directory.setting} directory {directory.path} {flaw.text}",
                proved="The probe looked at that file system.",
                remedy="" if flaw.kind == "full" else flaw.remedy,
                quoted=quoted,
            )
    return from_log(told, "told")._replace(summary=f"schedd {name} is down: {told.summary}") if told else None


def why_shadow_died(host: str, code: int, said: Sequence[Evidence], inspection: Inspection) -> Cause:
    symptom, detail = "daemon-crashed", ""
    remedy = "On the access point, run condor_shadow -classad by hand, and read ShadowLog."
    if code == exits.NOT_LOADED:
        lacking = inspection.missing_libraries
        symptom, detail = "missing-library", f" ({some(lacking)})" if lacking else ""
        remedy = "Install what ldd reports as not found for condor_shadow, or reinstall HTCondor there."
    elif code in (exits.LOG_FAILURE, exits.EXCEPTION):  # and it has logged nothing
        log = inspection.directories.get("LOG")
        if log and (flaw := write_flaw(log)):
            symptom, detail, remedy = "disk-full", f"; {log.path} {flaw.text}", flaw.remedy
        else:
            symptom = "config-invalid"
            detail = inspection.about("SHADOW_LOG", "; ") + inspection.about("LOCK", "; ")
            remedy = "Let HTCondor's account write to SHADOW_LOG and in LOCK, and check the configuration."
    elif code == exits.NOT_EXECUTABLE:
        detail = inspection.about("SHADOW", "; ")
    return Cause(
        f"shadow-exit{code}",
        symptom,
        f"condor_shadow on {host} {exits.describe_exit(code)}{detail}",
        proved="SchedLog has this exit status for the canary's shadow, so the workers are not at fault.",
        remedy=remedy,
        commands=[
            'ldd "$(condor_config_val SHADOW)"  # on the access point; any account',
            'grep "Shadow pid" "$(condor_config_val SCHEDD_LOG)" | tail  # on the access point; any account',
        ],
        side="access-point",
        quoted=said,
    )


def why_turned_down(name: str, reply: str) -> Optional[Cause]:
    """The schedd's own reason for refusing a canary, without what the bindings logged around it."""
    if not (said := _REASON.search(reply)):
        return None
    kind, reason = "policy", said[2].rstrip(". ")
    summary = f"schedd {name} refuses the probe's job: {reason}; see [submit] in the probe's configuration"
    remedy = "Give the canaries what the site asks of every job, such as a project, under [submit]."
    if said[1] == str(errno.EACCES):
        kind, summary = "account-barred", f"schedd {name} refuses the probe's account: {reason}"
        remedy = "Enable that account on the schedd with condor_qusers, or run the probe as another."
    return Cause(kind, "submit-refused", summary, "The schedd gave this reason.", remedy=remedy)
