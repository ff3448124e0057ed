"""The daemons' settings that bear on transfer, streaming, leases and security, for a saved run."""

from collections import defaultdict
from contextlib import suppress
from itertools import zip_longest

from probe.bindings.client import Bindings, CondorError
from probe.deadline import Deadline, OutOfTime
from probe.model import Unread
from probe.pool.session import Session

MAX_STARTDS = 8
KNOBS = "|".join(
    [
        r"(ENABLE_URL_TRANSFERS|FILETRANSFER_PLUGINS|FILE_TRANSFER_DISK_LOAD_THROTTLE)",
        r"MAX_(CONCURRENT_(UP|DOWN)LOADS|TRANSFER_(IN|OUT)PUT_MB|TRANSFER_QUEUE_AGE|SHADOW_EXCEPTIONS)",
        r"DELEGATE_JOB_GSI_CREDENTIALS(_LIFETIME)?",
        r"STARTER_(UPLOAD_TIMEOUT|NESTED_SCRATCH)|USER_JOB_WRAPPER|MOUNT_UNDER_SCRATCH|JOB_TRANSFORM_NAMES",
        r"JOB_DEFAULT_LEASE_DURATION|ALIVE_INTERVAL|MAX_CLAIM_ALIVES_MISSED|CLAIM_WORKLIFE",
        r"SEC_(DEFAULT|CLIENT|READ|WRITE|DAEMON)_(AUTHENTICATION(_METHODS)?|ENCRYPTION|INTEGRITY|CRYPTO_METHODS)",
        r"SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION|(ALLOW|DENY)_(READ|WRITE|DAEMON|NEGOTIATOR)",
        r"(TRUST_)?UID_DOMAIN|TRUST_DOMAIN|USE_SHARED_PORT",
    ]
)


def read_settings(session: Session, deadline: Deadline) -> dict[str, dict[str, str]]:
    """From each schedd in use, and from startds of each version group in turn. Each knob is one query."""
    groups = defaultdict(list)
    for machine in sorted(session.survey.machines.values(), key=lambda machine: machine.transient):
        if not session.skips[machine.name]:
            groups[machine.version, machine.os].append(machine)
    in_turn = [machine for row in zip_longest(*groups.values()) for machine in row if machine]
    daemons = [(f"schedd {queue.name}", queue.ad.my_address) for queue in session.queues]
    daemons += [(f"startd {m.name}", m.ad.my_address) for m in in_turn[:MAX_STARTDS]]

    def read(daemon: tuple[str, str], bindings: Bindings) -> dict[str, str]:
        label, address = daemon
        reason = "no time was left"
        try:
            with suppress(OutOfTime):
                settings = bindings.settings(address, KNOBS, deadline.within(5))
                bindings.load.queries += len(settings)
                return settings
        except CondorError as error:
            reason = str(error)
        session.unread.append(Unread(f"the settings of {label}", reason))
        return {}

    return {daemon[0]: found for daemon, found in zip(daemons, session.in_parallel(daemons, read)) if found}
