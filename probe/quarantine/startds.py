"""Read and change quarantines on the workers. The bindings can make no change that outlasts a restart."""

import os
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Callable, Optional

from probe.bindings.ads.quarantine import QuarantineAd
from probe.bindings.client import Bindings, CondorError
from probe.bindings.daemons import Collector
from probe.bindings.expressions import PARENT_SLOTS, all_of, one_of
from probe.collect.programs import run_as
from probe.deadline import Deadline, OutOfTime
from probe.judge.timers import BLOCKED_SECONDS
from probe.pool.session import Session
from probe.quarantine import records
from probe.state.memory.quarantines import QuarantineRecord
from probe.system.tokens import Token, find_idtokens
from probe.wording import some

# A draining slot shows another START, or none. A canary slot takes no users' jobs in any case.
_IGNORES_QUARANTINE = all_of(
    PARENT_SLOTS,
    "QuarantinedUntil isnt undefined && Draining isnt true && size(unparse(Start)) > 0",
    '!regexp("QuarantinedUntil|HTCondorProbe", unparse(Start))',
)
NOT_INSTALLED = "it lacks quarantine.conf; install that file, and restart its startd"
LATER_START = "install quarantine.conf after every file that sets START, and use $(START) in each slot type's"
NOT_ALLOWED = (
    "QUARANTINE_IDENTITY must name that identity, the startd must have restarted since quarantine.conf "
    "was installed, and its SPOOL must have room; its StartLog says which"
)
# From what a startd shows now, the quarantine that it is to have. `until` = 0 lifts; None leaves it alone.
Wish = Callable[[QuarantineAd], Optional[QuarantineRecord]]


class Refused(Exception):
    """Says what is missing."""


@dataclass
class Changes:
    ads: dict[str, tuple[QuarantineAd, float]] = field(default_factory=dict)  # and the clock's lead
    changed: set[str] = field(default_factory=set)
    problems: dict[str, str] = field(default_factory=dict)

    def applied_to(self, known: Mapping[str, QuarantineRecord]) -> records.Records:
        shown = {
            node: records.seen(known.get(node, QuarantineRecord()), ad, ahead, time.time())
            for node, (ad, ahead) in self.ads.items()
            if ad.closed or node in known
        }
        return {**known, **shown}


def advertised(session: Session, also: Collection[str], deadline: Deadline) -> list[QuarantineAd]:
    """In one request, the ads of the closed nodes and of those named."""
    if not also and not any(machine.ad.quarantined_until for machine in session.survey.machines.values()):
        return []  # the request would have the collector scan every slot
    wanted = f"QuarantinedUntil > MyCurrentTime || {one_of('Machine', sorted(also))}"
    return session.collector.ads(QuarantineAd, "Startd", deadline, all_of(PARENT_SLOTS, wanted))


def ignoring_slots(session: Session, deadline: Deadline) -> list[QuarantineAd]:
    """Those whose START was set after quarantine.conf. Only the collector can be asked this."""
    return session.collector.ads(QuarantineAd, "Startd", deadline, _IGNORES_QUARANTINE)


def change(session: Session, wishes: Mapping[str, Wish], deadline: Deadline) -> Changes:
    """Tell all the nodes' startds, and only then wait until they show the change."""
    outcome, ignoring = Changes(), ignoring_slots(session, deadline) if wishes else []

    def read(node: str, address: str, bindings: Bindings, soon: Deadline) -> tuple[QuarantineAd, float]:
        ads = Collector(bindings, address).ads(QuarantineAd, "Startd", soon, PARENT_SLOTS)
        if not ads:
            raise Refused("its startd shows no slot")
        shown = outcome.ads[node] = ads[0], records.clock_ahead(ads[0].my_current_time - time.time())
        return shown

    def tell(node: str, bindings: Bindings) -> dict[str, int]:
        """Returns, by the address of each startd that was told, the stamp by which the change is known.

        The startds of one host may share the setting's file, so they are told in turn and get one stamp.
        """
        shown, told = {}, {}
        for address in (ad.my_address for ad in session.survey.machines[node].startds):
            with _problem_noted(outcome, node):
                shown[address] = read(node, address, bindings, deadline.within(BLOCKED_SECONDS))
        for address, (ad, ahead) in shown.items():
            if not (wanted := wishes[node](ad)):
                continue
            with _problem_noted(outcome, node):
                if ad.quarantined_until is None:
                    raise Refused(NOT_INSTALLED)
                if wanted.until and (slots := [slot.name for slot in ignoring if slot.machine == node]):
                    raise Refused(f"the START of {some(slots)} ignores it; {LATER_START}")
                stamp = int(
                    max(max(it.my_current_time, it.quarantine_changed + 1) for it, _ in shown.values())
                )
                _store(session, address, records.setting(wanted, stamp, ahead), deadline)
                told[address] = stamp
        return told

    for node, told in zip(wishes, session.in_parallel(list(wishes), tell)):
        for address, stamp in told.items():
            soon = deadline.within(BLOCKED_SECONDS)
            with _problem_noted(outcome, node):
                while read(node, address, session.bindings, soon)[0].quarantine_changed != stamp:
                    soon.sleep(1)
                outcome.changed.add(node)
    outcome.changed -= outcome.problems.keys()
    return outcome


def tokens(session: Session) -> list[Token]:
    directory = session.request.config.quarantine.token_dir
    return find_idtokens(session.request.account, {"SEC_TOKEN_DIRECTORY": directory}) if directory else []


def token_problem(session: Session) -> str:
    """Why `token_dir` holds no token that can set a quarantine, or nothing."""
    directory, account = session.request.config.quarantine.token_dir, session.request.account
    if not directory:
        return "[quarantine] token_dir is not set"
    problem = f"{directory} holds no token that {account.name} can read"
    for token in tokens(session):
        if token.flaw or token.expired(time.time()):
            problem = f"{token.source} {token.flaw or 'has expired'}"
        elif token.scopes and "condor:/CONFIG" not in token.scopes:
            problem = f"{token.source} lacks the scope CONFIG"
        else:
            return ""
    return problem


def run_tool(session: Session, name: str, arguments: Sequence[str], deadline: Deadline) -> bool:
    """Whether one of HTCondor's tools succeeds with the quarantine's token, which nothing else uses."""
    places = os.pathsep.join(filter(None, [session.local.get("BIN"), *os.get_exec_path()]))
    if not (program := shutil.which(name, path=places)):
        raise Refused(f"{name} is not installed on this machine")
    if problem := token_problem(session):
        raise Refused(problem)
    environment = {
        "_CONDOR_SEC_TOKEN_DIRECTORY": session.request.config.quarantine.token_dir,
        # On the worker's own host, FS would come first and give the account's name.
        "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS",
    }
    deadline.check()
    session.bindings.load.queries += 1
    try:
        status = run_as(session.request.account, [program, *arguments], deadline, environment).status
    except OSError as error:
        raise Refused(f"{program} cannot be run: {error.strerror}") from None
    if status is None:
        raise OutOfTime
    return status == 0


@contextmanager
def _problem_noted(outcome: Changes, node: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        outcome.problems[node] = str(error)
    except CondorError as error:
        outcome.problems[node] = f"its startd does not answer: {error}"
    except OutOfTime:
        outcome.problems[node] = "the time ran out before its startd showed the change"


def _store(session: Session, address: str, setting: str, deadline: Deadline) -> None:
    arguments = ["-address", address, "-startd", "-set", setting]
    if not run_tool(session, "condor_config_val", arguments, deadline.within(BLOCKED_SECONDS)):
        raise Refused(f"its startd refused the token of {tokens(session)[0].subject}; {NOT_ALLOWED}")
