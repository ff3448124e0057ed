"""What `doctor` says of the quarantine's set-up. Nothing is changed on any worker."""

import shlex
from collections.abc import Iterator
from functools import partial

from probe.bindings.ads.quarantine import QuarantineAd
from probe.bindings.client import CondorError
from probe.bindings.expressions import PARENT_SLOTS
from probe.deadline import Deadline
from probe.doctor.checklist import Item
from probe.pool.session import Session
from probe.quarantine import startds
from probe.wording import count, natural_order, some

SCOPES = {"condor:/READ", "condor:/CONFIG"}
_NEW_TOKEN = "On the central manager, issue a token for this alone, and keep it in token_dir with mode 600."
_warning = partial(Item, "quarantine", "WARNING")


def examine(session: Session, deadline: Deadline) -> list[Item]:
    """The session must have its survey."""
    settings = session.request.config.quarantine
    if not (settings.token_dir or settings.automatic):
        return [Item("quarantine", "OK", "not set up, so the probe closes no node")]
    try:
        ads = session.collector.ads(QuarantineAd, "Startd", deadline, PARENT_SLOTS)
        ready = {ad.machine: ad for ad in ads if ad.quarantined_until is not None}
        troubles = [*_workers(session, ready, deadline), *_token(session, ready, deadline)]
    except (CondorError, startds.Refused) as error:
        return [_warning(f"its set-up could not be checked: {error}")]
    how = "check closes bad nodes by itself" if settings.automatic else "only the quarantine command does"
    summary = f"{count(len(ready), 'node')} can be closed to users, and {how}"
    return troubles or [Item("quarantine", "OK", summary)]


def _workers(session: Session, ready: dict[str, QuarantineAd], deadline: Deadline) -> Iterator[Item]:
    permanent = [name for name, machine in session.survey.machines.items() if not machine.transient]
    if lacking := [name for name in permanent if name not in ready]:
        fix = "Install deploy/quarantine.conf there, and restart the startd."
        yield _warning(f"quarantine.conf is missing on {some(lacking)}", fix)
    if slots := [ad.name for ad in startds.ignoring_slots(session, deadline)]:
        summary = f"the START of {some(sorted(slots, key=natural_order))} ignores a quarantine"
        yield _warning(summary, f"On the worker, {startds.LATER_START}.")
    owner = session.request.account.name
    # A schedd on another machine may know this account by another name.
    refusing = [name for name, ad in ready.items() if ad.quarantine_admits != owner]
    if refusing and any(queue.local for queue in session.queues):
        summary = f"once closed, {some(refusing)} would refuse the canaries of {owner}"
        yield _warning(summary, f"Set CANARY_OWNER = {owner} there, and run condor_reconfig.")


def _token(session: Session, ready: dict[str, QuarantineAd], deadline: Deadline) -> Iterator[Item]:
    identity = f"quarantine@{session.local.get('TRUST_DOMAIN') or 'DOMAIN'}"
    issue = [shlex.join(["condor_token_create", "-identity", identity, "-authz", "READ", "-authz", "CONFIG"])]
    if problem := startds.token_problem(session):
        yield _warning(problem, _NEW_TOKEN, issue)
        return
    for token in startds.tokens(session):
        if not token.flaw and (not token.scopes or set(token.scopes) - SCOPES):
            yield _warning(f"{token.source} has more scopes than READ and CONFIG", _NEW_TOKEN, issue)
    for ad in [ad for name, ad in ready.items() if session.skips.get(name) == ""][:1]:
        ping = ["-address", ad.my_address, "-type", "startd", "CONFIG"]
        if not startds.run_tool(session, "condor_ping", ping, deadline):
            summary = f"{ad.machine} does not accept the token of {startds.tokens(session)[0].subject}"
            yield _warning(summary, "Set QUARANTINE_IDENTITY there to the token's identity.")
