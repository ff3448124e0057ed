"""Tell a daemon that is down from a path that is blocked."""

import shlex
from typing import Optional

from probe.collect.evidence import shortened
from probe.collect.reaching import Silence, endpoint
from probe.investigation.cause import Cause
from probe.model import Evidence
from probe.wording import span

_CONNECTIONS = {"refused": "are refused", "unroutable": "find no route", "silent": "get no reply"}
_UNREGISTERED = "no daemon is currently registered"
_ALIVE = "It kept reporting to the collector while it did not answer this host, so it is up."


def update_interval(setting: str) -> float:
    """How often a daemon reports to the collector, going by this host's setting."""
    return float(setting) if setting.isdecimal() else 300.0


def is_overdue(silence: Silence, update_interval: float) -> bool:
    """Whether the daemon has also missed a report to the collector."""
    return not silence.heard_since and (silence.ad_age or 0) > 1.2 * update_interval + 5


def why_silent(
    silence: Silence, daemon: str, host: str, here: str, update_interval: float, *, was_reached: bool = False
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
    if not silence.knock or not (target := endpoint(silence.address)):
        return None
    port = f"{target[0]} port {target[1]}"
    if silence.knock == "unresolved":
        summary = f"{here} cannot look up {target[0]}, the host name of the {daemon}"
        remedy = f"Check the spelling of that name, and the resolver and /etc/hosts of {here}."
        return Cause("unresolved", "daemon-unreachable", summary, remedy=remedy)
    if silence.knock == "open" and silence.losing:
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
    if silence.knock == "open":
        return Cause(
            "daemon-silent",
            "daemon-unreachable",
            f"the {daemon} on {host} hangs or has died: {port} is open, but it does not answer",
            proved=f"A connection from {here} opens, so the host is up and the port is not blocked.",
            remedy=f"Read MasterLog and the {daemon}'s log on {host}, and see whether its process runs.",
        )
    connections = f"connections to {port} {_CONNECTIONS[silence.knock]}"
    if silence.heard_since:
        return Cause(
            "blocked-outward",
            "network-blocked",
            f"the network blocks {here} from reaching {host}: {connections}, though its {daemon} is up",
            proved=_ALIVE,
            remedy=f"Let {here} connect to {port}: check the route, and the firewalls of both hosts.",
        )
    if silence.knock == "refused":
        return Cause(
            "daemon-down",
            "daemon-unreachable",
            f"the {daemon} on {host} is down: {connections}",
            proved="The connection was turned away at once, as when nothing listens on that port.",
            remedy=f"Start HTCondor on {host}, and read its MasterLog for why it stopped. If it is running, "
            "a firewall rejects the connection.",
        )
    return _gone(gone, connections, heard, overdue)


def why_not_negotiated(manager: str, access_point: str, *, served: bool, refusal: str) -> Optional[Cause]:
    """For a schedd that is up, and that the negotiator fails with. SchedLog has the other two facts."""
    if refusal:
        return Cause(
            "negotiator-denied",
            "authentication-failed",
            f"the schedd on {access_point} refuses the negotiator on {manager}",
            proved="SchedLog has the refusal.",
            remedy=f"Allow the negotiator's identity in ALLOW_NEGOTIATOR on {access_point}.",
            quoted=[Evidence(text=shortened(refusal), source="SchedLog", kind="SchedLog")],
        )
    if served or manager == access_point:
        return None
    return Cause(
        "blocked-negotiator",
        "network-blocked",
        f"the network seems to block the negotiator on {manager} from reaching the schedd on {access_point}",
        proved="The negotiator reports that it failed with this schedd, and SchedLog shows no visit from it.",
        likely="A firewall, since the schedd is up and reaches the collector.",
        remedy=f"Let {manager} connect to the schedd's port on {access_point}. NegotiatorLog has the error.",
        side="access-point",
    )


def _behind_ccb(silence: Silence, host: str, here: str, heard: str) -> Optional[Cause]:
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
