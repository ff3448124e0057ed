"""Decide when to turn off SEC_FS_ENFORCE_CHANNEL_BINDING.

Newer bindings refuse FS authentication with a daemon that lacks channel binding. If this host's own HTCondor
is that old, its tools make no such check, so the probe makes none for daemons on this host.
"""

import ipaddress
import re
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from probe.bindings.records import version_of
from probe.model import Evidence

KNOB = "SEC_FS_ENFORCE_CHANNEL_BINDING"
REFUSAL = "Directory name doesn't match server's network address"
FIX = (
    "The daemon's HTCondor predates a check that these bindings make of FS authentication. The probe omits "
    f"that check for this host's own HTCondor, unless {KNOB} is set. Unset that, upgrade HTCondor, "
    "give the account an IDTOKEN, or install the bindings of the daemon's release."
)
_IP = re.compile(r"\d+\.\d+\.\d+\.\d+|(?<=\[)[0-9a-fA-F:-]+(?=\])")
_NO_ADDRESS = re.compile(r"\b(CCBID|alias|sock|PrivNet)=[^&>]*")


def binds_fs(version: str) -> bool:
    """Whether that release has FS channel binding. An unknown version is assumed to have it."""
    number = tuple(map(int, re.findall(r"\d+", version)[:3]))
    fixed_in: dict[tuple[int, ...], tuple[int, ...]]
    fixed_in = {(24, 0): (24, 0, 22), (24, 12): (24, 12, 22), (25, 0): (25, 0, 12)}
    return not number or number >= fixed_in.get(number[:2], (25, 11, 1))


def refused_in(evidence: Iterable[Evidence]) -> bool:
    return any(REFUSAL in item.text for item in evidence)


def old_daemons_here(configured: Mapping[str, object]) -> list[str]:
    """The addresses of local daemons without channel binding.

    They come from files that only HTCondor can write, as an ad could claim any version.
    """
    addresses = []
    for knob in ("SCHEDD_ADDRESS_FILE", "MASTER_ADDRESS_FILE"):
        with suppress(OSError, ValueError):
            address, banner = Path(str(configured.get(knob, ""))).read_text().splitlines()[:2]
            if not binds_fs(version_of(banner)):
                addresses.append(address)
    return addresses


def on_same_host(peers: str, own: list[str]) -> bool:
    """Whether every one of `peers`, an address or a list of collectors, is on the host of `own`."""
    here = {ip for address in own for ip in _ips(address)}

    def is_here(peer: str) -> bool:
        ips = set() if "CCBID=" in peer else _ips(peer)  # behind CCB, any host may have our private address
        return peer in own or (bool(ips) and all(ip in here or _is_loopback(ip) for ip in ips))

    listed = peers.replace(",", " ").split()
    return bool(own and listed) and all(map(is_here, listed))


def _ips(address: str) -> set[str]:
    if found := _IP.findall(unquote(_NO_ADDRESS.sub("", address))):
        return {ip.replace("-", ":") for ip in found}
    with suppress(OSError, UnicodeError):
        return {str(each[4][0]) for each in socket.getaddrinfo(re.split("[:?]", address)[0], None)}
    return set()


def _is_loopback(ip: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(ip).is_loopback
    return False
