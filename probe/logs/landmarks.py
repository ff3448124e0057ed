"""Lines that report no failure, but say which log this is, whose job it is, or that all went well."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from probe.catalogue.messages import DAEMON_PREFIX
from probe.catalogue.phrases import Phrase, PhraseIndex
from probe.model import Evidence

WORKERS_LOGS = ("StartLog", "StarterLog")
_LANDMARKS = {
    "start": [r"\*\* (?:\S+ )?\(CONDOR_(?P<value>\w+)\) STARTING UP"],
    "exit": [r"\*\*\*\* \S+ \(condor_\w+\) pid \d+ EXITING WITH STATUS"],
    "version": [r"\$CondorVersion: (?P<value>\d+\.\d+\.\d+)"],
    "node": [r"DaemonCore: (?:private )?command socket at <\S{0,500}?[?&]alias=(?P<value>[\w.-]+)"],
    "schedd": [r"Communicating with shadow <(?:\S{0,500}?[?&]alias=)?(?P<value>[\w.-]+)"],
    "retry": [r"Authentication was a Success"],
    "job": [
        r"Starting a \w+ universe job with ID: (?P<value>\d+\.\d+)",
        r"Skipping execution of Job (?P<value>\d+\.\d+)",
    ],
    "slot_job": [r"^(?P<slot>slot\w+)\S{0,20}: Remote job ID is (?P<value>\d+\.\d+)"],
    "slot_freed": [r"^(?P<value>slot\w+)\S{0,20}: State change: starter exited"],
    "placed": [
        r"Request to run on (?P<value>\S+)",
        r"Found starter: <\S{0,500}?[?&]alias=(?P<value>[\w.-]+)",
        r"is being evicted from (?P<value>slot\S+)",
    ],
    "already_gone": [r"Failed to send (?:STARTER_\w+|RELEASE_CLAIM) to [^<]{0,300}(?P<value><[^\s?>]+)"],
    "shutdown": [r"Got SIG(?:TERM|QUIT)\. Performing (?:graceful|fast) shutdown"],
    "withdrawn": [
        r"Job \d+\.\d+ (?:going into Hold state|is being removed)",
        r"Requesting \w+ removal of job",
    ],
    "reconnect": [
        r"Reconnect SUCCESS",
        r"Accepted request to reconnect from",
        r"Recovered connection to shadow",
        r"CCBListener: registered with CCB server",
        r"resource \S+ is now up",
    ],
    "match": [
        r"Successfully matched with",
        r"Matched \d+\.\d+ \S+ ",
        r"Started shadow for job",
        r"Shadow pid \d+ for job \S+ exited with status (?:100|115)\b",
        r"Finished negotiating for .{1,200}?: [1-9]\d* matched",
        r"State change: claiming protocol successful",
    ],
    "killed": [
        r"Sent signal \d+ to \S+ \[pid (?P<value>\d+)\]",
        r"starter \(pid (?P<value>\d+)\) is not responding to the request to hardkill",
        r"^(?P<value>slot\w+)\S{0,20}: Changing (?:state and )?activity: \S+ -> (?:Preempting/)?Killing",
    ],
    "dag_node": [
        r"Submitting (?:HT)?Condor Node (?P<value>\S+) job",
        r"Submitting node (?P<value>\S+) from file",
    ],
    "submitted": [
        r"assigned (?:HT)?Condor ID",
        r"JobRouter \(src=(?P<value>\d+\.\d+)[^)]{0,300}\): (?:submitted|finalized) job$",
    ],
    "dag_done": [r"\(condor_DAGMAN\) pid \d+ EXITING WITH STATUS 0$"],
    "not_idle": [
        r"^(?:(?P<value>\d+\.\d+): )?(?:Job|Request) is (?:running|completed|removed|held|being serviced)"
    ],
}
# Phrases that show which daemon's log a line is from. They are matched with every digit replaced by 0.
_KINDS = {
    "StartLog": (
        "(CONDOR_STARTD)", "State change: ", "Changing state", "Changing activity", "Starter pid ",
        "activate_claim", "Remote job ID", "Remote owner is", "find resource with ClaimId",
        "finding resource for", "New machine resource", "Request accepted", "shutdown fast",
        "shutdown graceful",
    ),
    "StarterLog": (
        "_STARTER)", "with shadow <", "Submitting machine is", "connection to shadow", "universe job with ID",
        "Create_Process succeeded", "Process exited, pid", "ShutdownFast all jobs", "About to exec",
        "DoDownload: STARTER", "DoUpload: STARTER", "src/condor_starter", "All jobs have exited",
        "set to execute immediately", "Initialized IO Proxy", "Done setting resource limits",
    ),
    "SchedLog": (
        "(CONDOR_SCHEDD)", "TransferQueueManager", "Shadow pid ", "Started shadow", "egotiating for ",
        "Sent ad to ", "Match record", "job factories", "DoDownload: SCHEDD", "JobFilesWorkerThread",
        "REQUEST_CLAIM to", "Number of Active Workers",
    ),
    "NegotiatorLog": ("(CONDOR_NEGOTIATOR)", "Negotiation Cycle", "Negotiating with ", "Phase 0"),
    "CollectorLog": (
        "(CONDOR_COLLECTOR)", "Inserting ** ", "Housekeeper:", "Got QUERY_", "Query info: ",
        "Got INVALIDATE_", "Removing stale ad", "QueryWorker: ",
    ),
    "MasterLog": (
        "(CONDOR_MASTER)", "Started DaemonCore process", "Master restart", "Preen ", "All daemons are gone",
        "Sending obituary", "restarting /", "Handling DAEMON", "Reconfiguring all managed daemons",
    ),
    "SharedPortLog": ("(CONDOR_SHARED_PORT)", "SharedPortServer: ", "statistics in shared_port daemon ad"),
    "JobRouterLog": (
        "(CONDOR_JOB_ROUTER)", "JobRouter: ", "JobRouter (", "JobRouter failure", "JobRouter WARNING",
    ),
    "CredLog": ("(CONDOR_CREDD)",),
    "GridmanagerLog": ("(CONDOR_GRIDMANAGER)", "gm state change: ", "doEvaluateState called"),
    "dagman.out": (
        "(CONDOR_DAGMAN)", "(condor_DAGMAN)", "DAG status: ", "Submitting node ", "Condor Node ", "DAGMAN_",
        "Event: ULOG_", "Job submit try ", "Aborting DAG", "Rescue DAG", "DAGMan Runtime", "nodes total:",
        "Condor log file(s)", "Pending DAG nodes", "script of Node ",
    ),
    "ShadowLog": ("(CONDOR_SHADOW)",),
}  # fmt: skip
_KIND_OF = {phrase: kind for kind, phrases in _KINDS.items() for phrase in phrases}
_KIND_PHRASE = re.compile("|".join(map(re.escape, _KIND_OF)))
_MASTERS_REPORT = re.compile(r"The [A-Z_\d]+ \(pid \d+\) ")
_KIND_IN_NAME = re.compile(
    "(?:^|[/._-])(" + "|".join(map(re.escape, [*_KINDS, "ProcLog"])) + r")(?![A-Za-z])[^/]*\Z"
)
_SLOT_OR_ROTATION = re.compile(r"\.(?:slot[\d_]*|old|testing|gz|bz2|xz|zst|log|txt)\b|[.-]\d[\dT]*\b")
_SLOT = re.compile(r"\bslot\d\w{0,20}(?![\w/])")
_DAEMON_WORDS = re.compile(
    r"[Cc]ondor_\w|CONDOR_|DaemonCore|ClassAd|\bslot0|\b(?:[Ss]chedd|[Ss]tartd)\b|SharedPort|CCB|SECMAN|DAG"
    r"|FILETRANSFER|DockerAPI|[Ss]ingularity|ProcD|File transfer completed"
    r"|IO: Failed to read|\.(?:update|job|machine)\.ad"
)
_TOOL_OUTPUT = re.compile(
    r"-- (?:Schedd|Submitter): |0+ jobs; 0+ completed, |job\(s\) submitted to cluster|\$CondorVersion: "
    r"|OpSys +Arch +State +Activity|Total +Owner +Claimed +Unclaimed|Run analysis summary"
    r"|ID +OWNER +SUBMITTED"
    r"|The Requirements expression for|Run Bytes Sent By Job|slot[0_]+@\S+ +(?:LINUX|WINDOWS)"
    r"|slot[0_]+: (?:State change|Changing)|DaemonCore: |Create_Process succeeded|STARTING UP"
    r"|TransferQueueManager|(?:Job 0+\.0+|in cluster 0+ have been) (?:released|held|marked for removal)"
    r"|All daemons are responding|^0+\.0+: (?:Job|Request) is (?:running|completed)"
)


class Mark(NamedTuple):
    """A landmark, and where in the message its values are."""

    name: str
    value: slice
    slot: slice


@cache
def landmark_index() -> PhraseIndex[str]:
    return PhraseIndex(Phrase(pattern, name) for name, patterns in _LANDMARKS.items() for pattern in patterns)


def marks_in(text: str, landmarks: Iterable[Phrase[str]]) -> list[Mark]:
    matches = ((phrase.meaning, phrase.regex.search(text)) for phrase in landmarks)
    return [Mark(name, span_of(match, "value"), span_of(match, "slot")) for name, match in matches if match]


def span_of(match: "re.Match[str]", group: str) -> slice:
    """Where a named group matched. The slice is empty if it did not, or if the pattern has no such group."""
    return slice(*match.span(group)) if group in match.re.groupindex and match[group] else slice(0, 0)


def log_kind(message: str) -> str:
    """The daemon log that a message comes from, if it says."""
    match = _KIND_PHRASE.search(message)
    return _KIND_OF[match[0]] if match else "MasterLog" if _MASTERS_REPORT.match(message) else ""


def kind_by_name(source: str) -> str:
    """The daemon log that a file is named like, however it was rotated."""
    match = _KIND_IN_NAME.search(source)
    return match[1] if match else ""


@lru_cache(maxsize=4096)
def log_directory(source: str) -> str:
    """A key that one host's logs share: their directory, plus any extra in the name, as in wn3.StartLog."""
    match = _KIND_IN_NAME.search(source)
    if not match:
        return source[: source.rfind("/") + 1]
    return source[: match.start(1)] + _SLOT_OR_ROTATION.sub("", source[match.end(1) :])


def slot_of(evidence: Evidence) -> str:
    match = _SLOT.search(f"{evidence.attempt} {evidence.text} {evidence.source}")
    return match[0] if match else ""


def sounds_like_htcondor(message: str, *, stamped: bool) -> bool:
    """Whether HTCondor wrote the message. Words that people use too count only after a time stamp."""
    is_own = _TOOL_OUTPUT.search(message) or DAEMON_PREFIX.match(message)
    return bool(is_own or (stamped and _DAEMON_WORDS.search(message)))


def is_from_daemon(line: Evidence) -> bool:
    """Whether a daemon wrote the line, and not the person who pasted it."""
    return bool(line.time or DAEMON_PREFIX.match(line.text))
