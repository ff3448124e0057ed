"""The basic calls of HTCondor's bindings. Like `operations`, it is imported only by the worker process."""

import re
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from itertools import islice
from typing import Any, Optional

import classad2
import htcondor2
import msgspec

from probe.bindings import ads as further_records
from probe.bindings import ce_trust, fs_check
from probe.bindings.records import ADS, Ad, Daemon, Event

MAX_EVENTS = 300
_BATCH = 200  # ads that are converted at once
_EXPRESSION = "/Expr("  # how JSON marks what must be evaluated
_fields = cache(msgspec.structs.fields)
_RECORDS = {**ADS, **further_records.load()}
_SITE_SETS_FS_CHECK = bool(htcondor2.param.get(fs_check.KNOB, "") != "")


def start() -> None:
    # Many errors say only "failed"; the reason goes to the debug log, which the parent reads.
    htcondor2.param["TOOL_DEBUG"] = "D_ALWAYS"
    htcondor2.enable_debug()
    for knob, value in ce_trust.missing_settings(htcondor2.param).items():
        htcondor2.param[knob] = value


def prepare_for(peer: Optional[str]) -> None:
    """Set the FS authentication check for a connection to `peer`, or to the configured collector.

    The worker calls this for any operation with an argument `address`, and `_schedd` for a schedd.
    """
    peer = peer or str(htcondor2.param.get("COLLECTOR_HOST", ""))
    enforce_fs_check(not fs_check.on_same_host(peer, fs_check.old_daemons_here(htcondor2.param)))


def enforce_fs_check(enforced: bool = True) -> None:
    if not _SITE_SETS_FS_CHECK:
        htcondor2.param[fs_check.KNOB] = str(enforced)


def local_settings(names: list[str]) -> dict[str, str]:
    return {name: str(htcondor2.param.get(name, "")) for name in names}


def remote_settings(address: str, my_type: str, pattern: str) -> dict[str, str]:
    remote = htcondor2.RemoteParam(classad2.ClassAd({"MyAddress": address, "MyType": my_type}))
    settings = {}
    for name in filter(re.compile(pattern).fullmatch, list(remote)):
        with suppress(KeyError):
            settings[name] = str(remote[name])
    return settings


def parses(expression: str) -> bool:
    try:
        # In a list, "a) || (b" and "a; b = c" are both errors.
        return len(classad2.ExprTree(f"{{{expression}}}").eval()) == 1
    except (classad2.ClassAdException, TypeError):
        return False


def ads(address: Optional[str], ad_type: str, record: str, constraint: str) -> list[Ad]:
    """Ask a collector, or one daemon about itself."""
    collector = htcondor2.Collector(address)
    found = collector.query(getattr(htcondor2.AdType, ad_type), constraint, _projection(record))
    return _records(found, record)


def local_schedd() -> Ad:
    prepare_for(None)
    location = htcondor2.Collector().locate(htcondor2.DaemonType.Schedd)
    if location is None:
        raise OSError("its address is unknown")
    return _records([location], "Daemon")[0]


def jobs(schedd: dict[str, Any], record: str, constraint: str, limit: int = -1) -> list[Ad]:
    found = _schedd(schedd).query(constraint, _projection(record), limit=limit)
    return _records(found, record)


def history(
    schedd: dict[str, Any], constraint: str, limit: int, since: str = "false", record: str = "Job"
) -> list[Ad]:
    found = _schedd(schedd).history(constraint, _projection(record), limit, _until(since))
    return _records(found, record)


def epochs(
    schedd: dict[str, Any], constraint: str, limit: int, since: str = "false", record: str = "Job"
) -> list[Ad]:
    """One ad for each attempt to run a job, newest first."""
    found = _schedd(schedd).jobEpochHistory(constraint, _projection(record), limit, _until(since))
    return _records(found, record)


def startd_history(
    address: str, constraint: str, limit: int, since: str = "false", record: str = "Job"
) -> list[Ad]:
    """One ad for each starter that a startd has run, newest first."""
    startd = htcondor2.Startd(classad2.ClassAd({"MyAddress": address, "CondorVersion": htcondor2.version()}))
    return _records(startd.history(constraint, _projection(record), limit, _until(since)), record)


def claims(schedd: dict[str, Any]) -> Optional[list[str]]:
    """The slots that the schedd holds, or None where the bindings cannot ask."""
    if not hasattr(htcondor2.Schedd, "get_claims"):
        return None
    return [str(ad.get("Name")) for ad in _schedd(schedd).get_claims("true", ["Name"])]


def submit(schedd: dict[str, Any], commands: dict[str, str], spool: bool) -> int:
    # Submitting and spooling are one operation, so that both finish even if the probe is killed. A job that
    # waits for its input would never remove itself.
    queue, description = _schedd(schedd), htcondor2.Submit(commands)
    description.setQArgs("01")  # the 24.0 bindings crash on a queue statement under two characters
    result = queue.submit(description, count=1, spool=spool)
    if spool:
        queue.spool(result)
    return int(result.cluster())


def issue_credentials(schedd: dict[str, Any], commands: dict[str, str], credd: str) -> str:
    """Returns any URL that the user must visit first. No `credd` means the configured one."""
    with ExitStack() as stack:
        if credd:  # the bindings take no address, but they read the local credd's from a file
            file = stack.enter_context(tempfile.NamedTemporaryFile("w"))
            print(credd, _version(schedd), sep="\n", file=file, flush=True)
            for name, value in (("CREDD_ADDRESS_FILE", file.name), ("CREDD_HOST", "")):
                stack.callback(htcondor2.param.__setitem__, name, str(htcondor2.param.get(name, "")))
                htcondor2.param[name] = value
        prepare_for(credd or str(htcondor2.param.get("CREDD_HOST", "")) or _address(schedd))
        return htcondor2.Submit(commands).issue_credentials() or ""


def retrieve(schedd: dict[str, Any], constraint: str) -> None:
    _schedd(schedd).retrieve(constraint)


def remove(schedd: dict[str, Any], constraint: str, reason: str) -> None:
    _schedd(schedd).act(htcondor2.JobAction.Remove, constraint, (reason, None))


def release(schedd: dict[str, Any], constraint: str) -> None:
    _schedd(schedd).act(htcondor2.JobAction.Release, constraint, ("htcondor-probe: all are queued", None))


def vacate(schedd: dict[str, Any], constraint: str) -> None:
    _schedd(schedd).act(htcondor2.JobAction.Vacate, constraint)


def ask_for_a_cycle(schedd: dict[str, Any], constraint: str) -> None:
    """Hold and release an idle job, which makes the schedd ask for a negotiation cycle. A vacate does not.

    Both steps are one operation, so that the job is released even if the probe is killed.
    """
    queue, reason = _schedd(schedd), "htcondor-probe: asking for a negotiation cycle"
    queue.act(htcondor2.JobAction.Hold, f"({constraint}) && JobStatus == 1", (reason, None))
    ours = f'({constraint}) && regexp("^{reason}", HoldReason)'
    queue.act(htcondor2.JobAction.Release, ours, (reason, None))


def events(path: str) -> list[Event]:
    log = htcondor2.JobEventLog(path)
    try:
        return [_event(event) for event in islice(log.events(0), MAX_EVENTS)]
    finally:
        log.close()


def _until(since: str) -> Any:
    """Where a search of a history stops. Daemons reject a constant, so "false" is left out."""
    return None if since.strip().lower() in ("", "false") else classad2.ExprTree(since)


def _schedd(location: dict[str, Any]) -> Any:
    prepare_for(_address(location))
    ad = {"MyAddress": _address(location), "CondorVersion": _version(location)}
    return htcondor2.Schedd(classad2.ClassAd(ad))


def _address(location: dict[str, Any]) -> str:
    return msgspec.convert(location, Daemon).my_address


def _version(location: dict[str, Any]) -> str:
    return msgspec.convert(location, Daemon).condor_version or str(htcondor2.version())


def _projection(record: str) -> list[str]:
    return list(_RECORDS[record].__struct_encode_fields__)


def _records(found: list[Any], record: str) -> list[Ad]:
    """Ads are freed as they are converted, so a large answer is never in memory twice."""
    kind = _RECORDS[record]
    decode_all = msgspec.json.Decoder(list[kind]).decode  # type: ignore[valid-type]
    records: list[Ad] = []
    for start in range(0, len(found), _BATCH):
        batch = found[start : start + _BATCH]
        found[start : start + _BATCH] = [None] * len(batch)
        with suppress(msgspec.DecodeError, UnicodeError):
            text = ",".join(map(classad2.ClassAd.printJson, batch))
            if _EXPRESSION not in text:
                records += decode_all(f"[{text}]")
                continue
        records += (_record(ad, kind) for ad in batch)
    return records


def _record(ad: Any, kind: type[Ad]) -> Ad:
    with suppress(msgspec.DecodeError, UnicodeError):
        if _EXPRESSION not in (text := ad.printJson()):
            return msgspec.json.decode(text, type=kind)
    return _evaluate(ad, kind)


def _evaluate(ad: Any, kind: type[Ad]) -> Ad:
    """Convert an ad attribute by attribute, for expressions or odd values. `unusable` names the odd ones."""
    values: dict[str, Any] = {}
    odd = []
    for field in _fields(kind):
        try:
            value = ad.eval(field.encode_name) if field.encode_name in ad else classad2.Value.Undefined
            if value is not classad2.Value.Undefined and field.name != "unusable":
                values[field.name] = msgspec.convert(_plain(value, ad), field.type, strict=False)
        except Exception:  # anyone can put anything in an ad
            odd.append(field.encode_name)
    if "unusable" in kind.__struct_fields__:
        values["unusable"] = tuple(odd)
    return kind(**values)


def _plain(value: Any, ad: Any) -> Any:
    if value is classad2.Value.Error:
        raise ValueError(value)
    if isinstance(value, list):
        return [str(item.eval(ad) if isinstance(item, classad2.ExprTree) else item) for item in value]
    return dict(value) if isinstance(value, classad2.ClassAd) else value


def _event(event: Any) -> Event:
    def value(name: str, default: Any = None) -> Any:
        with suppress(UnicodeError):
            return event.get(name, default)
        return default

    try:
        text = str(event)
    except UnicodeError as error:
        text = bytes(getattr(error, "object", b"")).decode(errors="replace")
    return Event(
        number=int(event.type),
        time=event.timestamp,
        text=text,
        slot=str(value("SlotName") or value("StartdName") or ""),
        code=int(value("HoldReasonCode") or value("ReasonCode") or 0),
        critical=bool(value("CriticalError", True)),  # written only when false
        transfer=int(value("Type", 0)) if int(event.type) == 40 else 0,
        exit_code=value("ReturnValue"),
        signal=value("TerminatedBySignal"),
    )
