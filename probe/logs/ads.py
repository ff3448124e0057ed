"""Read ClassAds in any of their spellings: long form, new ClassAd, JSON, XML, or a Python dict.

Only the attributes that describe failures are picked out, so a cut-off or filtered ad reads as well as a
whole one. That is also why the bindings' parser, which needs a well-formed ad, is not used.
"""

import html
import re
from collections.abc import Iterator
from typing import Optional

from probe.catalogue.codes import LOOP_FAILURES, failures_counted
from probe.logs import events
from probe.logs.layout import cut, tidy
from probe.logs.sample import job_id
from probe.model import Evidence

_REASONS = ("holdreason", "lastholdreason", "vacatereason", "lastvacatereason", "lastshadowexception")
# These are matched as the text `Name = value`, and are failures only if a signature matches.
_QUOTED = (
    "SlotBrokenReason", "DockerOfflineReason", "NumHoldsByReason", "RemoveReason",
    "StatusDetails", "RecentDaemonCoreDutyCycle",
)  # fmt: skip
_UNMATCHED = ("LastRejMatchReason",)
_COUNTERS = ("NumShadowExceptions", "NumShadowStarts", "NumJobStarts", "NumJobReconnects", "NumHolds")
_EVENT_TEXT = (
    "holdreason",
    "reason",
    "message",
    "errormsg",
    "disconnectreason",
    "startdname",
    "executehost",
    "slotname",
)
_EVENT_TITLES = {
    events.SUBMITTED: "Job submitted", events.EXECUTING: "Job executing on host:",
    events.EXECUTABLE_ERROR: "Job file not executable.", events.EVICTED: "Job was evicted.",
    events.SHADOW_EXCEPTION: "Shadow exception!", events.ABORTED: "Job was aborted.",
    events.HELD: "Job was held.",
    events.DISCONNECTED: "Job disconnected, attempting to reconnect", events.TERMINATED: "Job terminated.",
    events.RECONNECT_FAILED: "Job reconnection failed",
}  # fmt: skip
# Found in a transfer history, in a plugin's result for one file, and in the starter's summary of a plugin.
TRANSFER_ATTRIBUTES = {
    "transfersuccess", "transfertype", "transferfilename", "transferprotocol", "transferurl", "transfererror",
    "transferendtime", "transferhttpstatuscode", "result", "pluginbasename", "schemes", "exitbysignal",
}  # fmt: skip
END_OF_AD, END_OF_ITEM = "", "]"
_LIST_OF_TRANSFERS = re.compile(r"plugin(?:resultlist|invocations)$")
_IDENTIFYING = {
    "clusterid", "procid", "jobstatus", "jobclusterid", "jobprocid", "eventtypenumber", "transfersuccess",
    "lastremotehost", "remotehost", "globaljobid", "condorversion", "numvacatesbyreason",
    "transferfilename", "transferprotocol", "transferurl", "transfererror", "pluginbasename",
    *_REASONS, *(f"{name}{part}" for name in _REASONS for part in ("code", "subcode")),
    *(name.lower() for name in _QUOTED + _UNMATCHED + _COUNTERS),
}  # fmt: skip
_WANTED = {
    "cluster", "proc", "eventtime", "criticalerror", "terminatedbysignal", "reasoncode", "reasonsubcode",
    "machine", "enteredcurrentstatus", "memoryusage", "residentsetsize", "requestmemory",
    *TRANSFER_ATTRIBUTES, *_EVENT_TEXT, *_IDENTIFYING,
}  # fmt: skip
_PAIR = re.compile(
    r"""<a n="(?P<xml>\w+)">\s*(?:<b v="(?P<flag>\w)"\s*/>|<[sire]>(?P<body>.*?)(?:</[sire]>|\Z))"""
    r"""|(?<![\w.+])["']?(?P<name>\w{1,80})(?:["'] ?:| {0,40}=(?![=?!]))\s*"""
    r"""(?:"(?P<string>[^"\\]*(?:\\.[^"\\]*)*)"?|'(?P<single>[^'\\]*(?:\\.[^'\\]*)*)'?"""
    r"""|(?P<bare>[^\s,;\]}{\[]*))"""
    r"""|(?P<end>\}\s*,?\s*\{|\]\s*,?\s*\[|</c>)"""
)
_LONG_FORM = re.compile(r"""(\w{1,80}) {0,40}= ?(.*)""")
_ANOTHER_PAIR = re.compile(r'["\d]; \w+ = ')
_COUNT = re.compile(r"(\w{1,80}) = (\d{1,9})")
_IDLE = "1"
STOPPED_STATUSES = ("3", "4", "5")  # removed, completed or held: nothing has happened to the job since
_LOOP, _MEMORY = "shadow-exception-loop", "memory-exceeded"


class Ad:
    """The wanted attributes of one ad, by their names in lower case, and the line of each."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        self.lines: dict[str, int] = {}

    def get(self, *names: str) -> str:
        return next((self.values[name] for name in names if name in self.values), "")

    def number(self, *names: str) -> Optional[int]:
        digits = re.match(r"-?\d{1,12}\b", self.get(*names))
        return int(digits[0]) if digits else None

    @property
    def job(self) -> str:
        cluster = self.number("clusterid", "jobclusterid", "cluster")
        return (
            "" if cluster is None else job_id(f"{cluster}.{self.number('procid', 'jobprocid', 'proc') or 0}")
        )

    @property
    def is_htcondor(self) -> bool:
        return not _IDENTIFYING.isdisjoint(self.values)


def attributes(text: str) -> Iterator[tuple[str, str]]:
    """The wanted names and values on a line. END_OF_AD and END_OF_ITEM come as names too."""
    long_form = _LONG_FORM.match(text)
    if long_form and _LIST_OF_TRANSFERS.search(long_form[1].lower()):
        for name, value in _pairs(long_form[2]):
            if name == END_OF_AD or name in TRANSFER_ATTRIBUTES:
                yield name or END_OF_ITEM, value
        yield END_OF_ITEM, ""
    elif long_form and not ("; " in text and _ANOTHER_PAIR.search(text)):
        name, value = long_form[1].lower(), long_form[2].strip().rstrip(";")
        if name in _WANTED and value != "undefined":
            quoted = value.startswith('"')
            yield name, tidy(cut(value[1:].removesuffix('"') if quoted else value))
    else:
        yield from _pairs(text)


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    for pair in _PAIR.finditer(text):
        name = (pair["xml"] or pair["name"] or "").lower()
        if pair["end"]:
            yield END_OF_AD, ""
        elif name in _WANTED:
            flag = {"t": "true", "f": "false"}.get(pair["flag"])
            value = (
                flag
                or html.unescape(pair["body"] or "")
                or pair["string"]
                or pair["single"]
                or pair["bare"]
                or ""
            )
            if value not in ("undefined", "null"):
                yield name, tidy(cut(value).replace("\\n", " ").replace("\\\\", "\\"))


def opens_transfers(text: str) -> bool:
    return text.endswith("[") and bool(_LIST_OF_TRANSFERS.search(text[-80:].lower().rstrip('[: "')))


def identifies(text: str) -> bool:
    """Whether the line has an attribute that only HTCondor would write."""
    return any(name in _IDENTIFYING for name, _ in attributes(text))


def as_event(ad: Ad, source: str) -> Evidence:
    """An XML or JSON event, in the words of the plain event log."""
    number = ad.number("eventtypenumber")
    words = [_EVENT_TITLES.get(-1 if number is None else number, "")]
    if number == events.REMOTE_ERROR:
        is_error = ad.get("criticalerror").lower() not in ("0", "false")
        words = [
            f"{'Error' if is_error else 'Warning'} from starter on {ad.get('executehost')}:",
            ad.get("errormsg"),
        ]
    elif number == events.TERMINATED and ad.get("terminatedbysignal"):
        words.append(f"(0) Abnormal termination (signal {ad.get('terminatedbysignal')})")
    else:
        words += map(ad.get, _EVENT_TEXT)
    return Evidence(
        text=cut(" ".join(filter(None, words))),
        source=source,
        line=next((ad.lines[name] for name in _EVENT_TEXT if name in ad.lines), ad.lines["eventtypenumber"]),
        kind="event",
        time=ad.get("eventtime"),
        job=ad.job,
        event=number,
        code=ad.number("holdreasoncode", "reasoncode"),
        subcode=ad.number("holdreasonsubcode", "reasonsubcode"),
    )


def transfer_failed(ad: Ad) -> Optional[bool]:
    """Whether a transfer's ad reports a failure, or None if it does not say."""
    if "transfersuccess" in ad.values:
        return ad.get("transfersuccess").lower() in ("false", "0")
    if ad.get("pluginbasename", "schemes") and ad.get("result"):
        return bool(ad.number("result"))
    return True if ad.get("transfererror") else None


def as_failed_transfer(ad: Ad, source: str) -> Evidence:
    url, error = ad.get("transferurl"), ad.get("transfererror")
    kind = "plugin-result"
    if ad.get("pluginbasename", "schemes"):
        text = f"PluginBasename = {ad.get('pluginbasename', 'schemes')}; Result = {ad.get('result')}"
        text += f"; ExitBySignal = {ad.get('exitbysignal') or 'false'}"
    elif ad.get("transferprotocol") != "cedar" and (url or error):  # in the form that a hold reason has
        status = ad.get("transferhttpstatuscode")
        reason = error or (f"TransferHTTPStatusCode = {status}" if status else "TransferSuccess = false")
        text = f"{reason} ( URL file = {url or ad.get('transferfilename')} )"
    else:
        names = ("TransferType", "TransferFileName", "TransferProtocol", "TransferError")
        values = {"TransferType": "download", "TransferFileName": ""}
        values.update({name: ad.get(name.lower()) for name in names if ad.get(name.lower())})
        pairs = (f'{name} = "{value}"' for name, value in values.items())
        text, kind = "; ".join(["TransferSuccess = false", *pairs]), "transfer_history"
    line = ad.lines.get("transfersuccess") or min(ad.lines.values())
    return Evidence(text=text, source=source, line=line, kind=kind, time=ad.get("transferendtime"))


def reasons(ad: Ad, source: str) -> Iterator[Evidence]:
    """Why the job was held or evicted: a failure unless its code or text says otherwise."""
    for name in _REASONS:
        code = ad.number(f"{name}code")
        if ad.get(name) or code:
            yield Evidence(
                text=ad.get(name) or f"{'Hold' if 'hold' in name else 'Vacate'} code {code}",
                source=source,
                line=ad.lines.get(name) or ad.lines[f"{name}code"],
                kind="job-ad",
                code=code,
                subcode=ad.number(f"{name}subcode"),
            )


def clues(ad: Ad, source: str) -> Iterator[Evidence]:
    """Attributes that may show a failure. Counters that do show one come with their symptom."""
    for name in _QUOTED + (_UNMATCHED if _never_started(ad) else ()):
        if ad.get(name.lower()):
            text = f"{name} = {ad.get(name.lower())}"
            yield Evidence(text=text, source=source, line=ad.lines[name.lower()], kind="ad")
    used = ad.number("memoryusage") or (ad.number("residentsetsize") or 0) // 1024
    if (
        "memory" in ad.get(*_REASONS, "removereason").lower()
        and used >= (ad.number("requestmemory") or 0) > 0
    ):
        text = f"MemoryUsage = {used}; RequestMemory = {ad.number('requestmemory')}"
        yield Evidence(text=text, source=source, line=ad.lines["requestmemory"], kind="ad", symptom=_MEMORY)
    counters = {name: ad.number(name.lower()) or 0 for name in _COUNTERS if name.lower() in ad.values}
    if _failures(ad, counters) >= LOOP_FAILURES:
        text = "; ".join(f"{name} = {value}" for name, value in counters.items())
        line = min(ad.lines[name.lower()] for name in counters)
        yield Evidence(text=text, source=source, line=line, kind="ad", symptom=_LOOP)


def _never_started(ad: Ad) -> bool:
    return ad.get("jobstatus") in ("", _IDLE) and not ad.number("numshadowstarts")


def _failures(ad: Ad, counters: dict[str, int]) -> int:
    # Shadow starts without a job start are failures only if the job is idle and the ad has both counters.
    has_starts = ad.get("jobstatus") in ("", _IDLE) and "NumJobStarts" in counters
    vacates = {name: int(times) for name, times in _COUNT.findall(ad.get("numvacatesbyreason"))}
    return failures_counted(
        shadow_starts=counters.get("NumShadowStarts", 0) if has_starts else 0,
        job_starts=counters.get("NumJobStarts", 0),
        reconnects=counters.get("NumJobReconnects", 0),
        holds=counters.get("NumHolds", 0),
        exceptions=counters.get("NumShadowExceptions", 0),
        vacates=vacates if vacates and has_starts else None,
    )
