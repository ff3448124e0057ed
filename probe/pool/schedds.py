"""Find the schedds that canaries go through."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Optional

from msgspec import structs

from probe.bindings.client import CondorError
from probe.bindings.daemons import Collector, Queue
from probe.bindings.records import Daemon
from probe.config.request import Request
from probe.deadline import Deadline
from probe.errors import ProbeError
from probe.judge import Timers
from probe.pool.wait_for_restart import ask_through_restart
from probe.wording import some


class NotAdvertised(CondorError):
    """The collector does not list the schedd."""


def find_queue(
    name: str,
    advertised: list[Daemon],
    collector: Collector,
    request: Request,
    local: Mapping[str, str],
    timers: Timers,
    deadline: Deadline,
) -> Optional[Queue]:
    """The schedd of that name; with no name, this machine's, else the pool's only one."""
    listings = iter([advertised])

    def locate() -> Optional[Daemon]:
        if not name and is_configured(request, local):
            return collector.bindings.call("local_schedd", Daemon, deadline)
        listed = next(listings, None)
        listed = collector.daemons("Schedd", deadline) if listed is None else listed
        return named(name, listed) if name else _default(listed, request, local)

    # A schedd that is restarting has withdrawn its ad and its address file.
    ad = ask_through_restart(locate, "schedd", timers, deadline.within(deadline.remaining / 3))
    if ad is None:
        return None
    own = not request.pool and ad.my_address == _own_address(local)
    here = (own or _is_here(ad, local)) and not request.remote
    return Queue(collector, structs.replace(ad), here, configured=own, patience=timers.restart)


def is_configured(request: Request, local: Mapping[str, str]) -> bool:
    """Whether HTCondor's configuration on this machine points at a schedd."""
    daemons = local["DAEMON_LIST"].upper().replace(",", " ").split()
    runs_here = "SCHEDD" in daemons and os.path.isdir(os.path.dirname(local["SCHEDD_ADDRESS_FILE"]))
    return not request.pool and bool(runs_here or local["SCHEDD_HOST"] or _own_address(local))


def named(name: str, advertised: list[Daemon]) -> Daemon:
    wanted = name.lower()
    found = [ad for ad in advertised if ad.name.lower() == wanted]
    found = found or [
        ad for ad in advertised if wanted in (ad.machine.lower(), ad.machine.lower().split(".")[0])
    ]
    if len(found) > 1:
        raise ProbeError(f"--schedd {name} could be any of {some([ad.name for ad in found])}")
    if not found:
        raise NotAdvertised(f"the collector lists only: {some([ad.name for ad in advertised]) or 'none'}")
    return found[0]


def _default(advertised: list[Daemon], request: Request, local: Mapping[str, str]) -> Optional[Daemon]:
    found = [ad for ad in advertised if _is_here(ad, local)] or advertised
    if not found:
        raise NotAdvertised("the collector lists none")
    if len(found) > 1 and not request.no_canaries:
        raise ProbeError(f"choose a schedd with --schedd: {some(sorted(ad.name for ad in found), 5)}")
    return found[0] if len(found) == 1 else None


def _own_address(local: Mapping[str, str]) -> str:
    try:
        return Path(local["SCHEDD_ADDRESS_FILE"]).read_text(errors="replace").partition("\n")[0]
    except OSError:
        return ""


def _is_here(ad: Daemon, local: Mapping[str, str]) -> bool:
    return ad.machine.lower() == local["FULL_HOSTNAME"].lower()
