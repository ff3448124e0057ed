"""Tell a daemon that is down from a path that is blocked."""

import shlex
from collections.abc import Sequence
from typing import Optional

from probe.collect.reaching import Unreachable, endpoint
from probe.investigation.cause import Cause
from probe.judge.timers import SLACK_SECONDS
from probe.wording import some, span

_CONNECTIONS = {"refused": "are refused", "unroutable": "find no route", "silent": "get no reply"}
_UNREGISTERED = "no daemon is currently registered"
_ALIVE = "It kept reporting to the collector while it did not answer this host, so it is up."


def is_overdue(silence: Unreachable, update_interval: float) -> bool:
    """Whether the daemon has also missed a report to the collector."""
    return not silence.heard_since and (silence.ad_age or 0) > 1.2 * update_interval + SLACK_SECONDS


def shares_schedds_path(on_access_point: bool, brokered: bool, broker_works: Optional[bool]) -> bool:
    """Behind CCB a startd must call the probe back on a port of its own, which most access points block."""
    return on_access_point and bool(broker_works or not brokered)


def is_credible(
    silence: Unreachable,
    update_interval: float,
    *,
    on_access_point: bool,
    broker_works: bool,
    schedd_failed: bool,
) -> bool:
    """Whether a startd that the probe cannot reach is out of the schedd's reach too."""
    same_path = shares_schedds_path(on_access_point, silence.brokered, broker_works)
    told = silence.brokered and _UNREGISTERED in silence.reply
    return same_path or schedd_failed or told or is_overdue(silence, update_interval)


def why_moved(name: str, here: str, now: Sequence[str], before: str) -> Cause:
    """For a collector that still accepts connections at `before`, which its name no longer leads to."""
    return Cause(
        "wrong-address",
        "daemon-unreachable",
        f"on {here} the name {name} resolves to {some(now)}, but the collector is at {before}",
        proved=f"The collector last advertised {before}, and still accepts connections there.",
        remedy=f"Correct the address of {name} in /etc/hosts on {here}, or in DNS.",
        commands=[f"getent hosts {shlex.quote(name)}  # on this host; any account"],
        side="access-point",
    )


def why_silent(
    silence: Unreachable,
    daemon: str,
    host: str,
    here: str,
    update_interval: float,
    *,
    was_reached: bool = False,
) -> Optional[Cause]:
    """For the `daemon` on `host`, which does not answer the host `here`, and `was_reached` just before."""
    overdue = is_overdue(silence, update_interval)
    heard = "" if silence.ad_age is None else f"the collector last heard from it {span(silence.ad_age)} ago"
    doubt = "" if overdue else f", or a firewall blocks the path between it and {here}"
    gone = f"{host} is down or off the network{doubt}"
    if silence.brokered and _UNREGISTERED in silence.reply:
        return Cause(
            "unregistered",
            "daemon-unreachable",
            f"the {daemon} on {host} is not registered with its CCB server, so nothing can reach it",
            proved="The CCB server said so.",
            remedy=f"Check that HTCondor runs on {host} and can connect to its CCB_ADDRESS.",
        )
    if silence.brokered and (overdue or (was_reached and not silence.heard_since)):
        return _gone(gone, "it does not answer through CCB", heard, overdue)
    if silence.brokered:
        return _behind_ccb(silence, host, here, heard)
    if not silence.connection or not (target := endpoint(silence.address)):
        return None
    port = f"{target[0]} port {target[1]}"
    if silence.connection == "unresolved":
        summary = f"{here} cannot look up {target[0]}, the host name of the {daemon}"
        remedy = f"Check the spelling of that name, and the resolver and /etc/hosts of {here}."
        return Cause("unresolved", "daemon-unreachable", summary, remedy=remedy)
    if silence.connection == "open" and silence.losing:
        return Cause(
            "lossy",
            "network-blocked",
            f"the network loses data from {here} to {host}: connections to {port} open, and then stall",
            proved="This host's kernel sends the same data again and again, and none of it is acknowledged.",
            likely="Large packets are dropped, as the small ones that open a connection get through.",
            remedy="Compare the MTU of both hosts and of the switches and tunnels between them.",
            commands=[
                f"ping -c 3 -M do -s 1472 {shlex.quote(target[0])}  # on the access point; any account"
            ],
        )
    if silence.connection == "open":
        return Cause(
            "daemon-silent",
            "daemon-unreachable",
            f"the {daemon} on {host} hangs or has died: {port} is open, but it does not answer",
            proved=f"A connection from {here} opens, so the host is up and the port is not blocked.",
            remedy=f"Read MasterLog and the {daemon}'s log on {host}, and see whether its process runs.",
        )
    connections = f"connections to {port} {_CONNECTIONS[silence.connection]}"
    if silence.heard_since:
        return Cause(
            "blocked-outward",
            "network-blocked",
            f"the network blocks {here} from reaching {host}: {connections}, though its {daemon} is up",
            proved=_ALIVE,
            remedy=f"Let {here} connect to {port}: check the route, and the firewalls of both hosts.",
        )
    if silence.connection == "refused":
        return Cause(
            "daemon-down",
            "daemon-unreachable",
            f"the {daemon} on {host} is down: {connections}",
            proved="The connection was turned away at once, as when nothing listens on that port.",
            remedy=f"Start HTCondor on {host}, and read its MasterLog for why it stopped. If it is running, "
            "a firewall rejects the connection.",
        )
    return _gone(gone, connections, heard, overdue)


def _behind_ccb(silence: Unreachable, host: str, here: str, heard: str) -> Optional[Cause]:
    if silence.ad_age is None:
        return None
    return Cause(
        "blocked-reverse",
        "network-blocked",
        f"the reverse connection (CCB) from {host} to {here} {'is' if silence.heard_since else 'seems'} "
        f"blocked: it never arrives, though {heard}",
        proved=_ALIVE if silence.heard_since else "",
        likely=""
        if silence.heard_since
        else f"A firewall, as {host} has missed no report to the collector. "
        "If it misses the next, the host is down.",
        remedy=f"A host behind CCB accepts no connections, and connects back instead. Let {host} connect to "
        f"{here}: check the firewall there first.",
    )


def _gone(what: str, sign: str, heard: str, overdue: bool) -> Cause:
    return Cause(
        "host-gone",
        "daemon-unreachable",
        f"{what}: {sign}" + (f", and {heard}" if heard else ""),
        proved="It has fallen silent both to this host and to the collector." if overdue else "",
        remedy="Check the host's power, cable and network interface, and then the firewalls on the way.",
    )
