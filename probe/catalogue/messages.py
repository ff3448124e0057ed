"""HTCondor's wording for the few things that a rule looks for by itself, besides a symptom's signatures."""

import re

STARTER_IS_GONE = re.compile(
    r"not found at execution machine|Reconnect is not supported|Can no longer talk to (?:condor_)?starter"
)
STARTER_WAITS = re.compile(r"Lost connection to shadow")
SCHEDD_RESTARTED = re.compile(r"schedd now running again")  # the reason in a disconnection event
STARTER_GAVE_UP = re.compile(
    r"No reconnect from shadow|exited with status 2\b|reconnection failed|Reconnect FAILED"
)
EXPIRED_LEASE = re.compile(r"JobLeaseDuration \((\d{1,6}) seconds\) expired")
SHADOW_EXCEPTION = re.compile(r'^ERROR ".*condor_shadow|^Shadow exception!|^Shadow pid .* status 4\b')
FROM_A_STARTER = re.compile(r"Error from (?:slot|starter on )")
ERRNO = re.compile(r"\(errno")
NAMED_STARTD = re.compile(r"\bslot\d\w{0,20}@((?:[\w.-]{1,100}@){1,3}[A-Za-z0-9](?:[\w.-]{0,250}\w)?)")
BEHIND_CCB = re.compile(r"reversed connection to|no daemon is currently registered")
# A grid resource or CCB server. A daemon can have several, and reconnects to each separately.
PEER_NAME = re.compile(
    r"(?:\bresource (?=\S+ is (?:now|still) )|CCBListener: [a-z ]{1,40} CCB server (?!in ))(\S+)"
)

# The daemon that writes each kind of log, as DAEMON_LIST and the *_LOG settings name it.
WRITERS = {
    "MasterLog": "MASTER",
    "CollectorLog": "COLLECTOR",
    "NegotiatorLog": "NEGOTIATOR",
    "SchedLog": "SCHEDD",
    "ShadowLog": "SHADOW",
    "StartLog": "STARTD",
    "SharedPortLog": "SHARED_PORT",
    "JobRouterLog": "JOB_ROUTER",
    "CredLog": "CREDD",
    "ProcLog": "PROCD",
}
# How a failure to connect shows which daemon it was meant for.
PEERS = {
    daemon: re.compile(pattern, re.IGNORECASE)
    for daemon, pattern in {
        "COLLECTOR": r"collector|(?:non-blocking|TCP|UDP) update|CCB server",
        "NEGOTIATOR": r"negotiator|RESCHEDULE",
        "STARTD": r"startd|_CLAIM|activate.?claim|Request to run on|requesting claim|MATCH_INFO",
        "SCHEDD": r"schedd|queue manager|submitterName|NEGOTIATE command|\S@\S+ \(<"
        r"|connection to shadow|^Starter pid|initiate file transfer|^FileTransfer: Unable",
    }.items()
}
# The words by which an error that was pasted without its command shows which tool printed it.
TOOL_OF_ERROR = {
    tool: re.compile(words)
    for tool, words in {
        "condor_submit": r"(?i:\bsubmit (?:file|descr|command)|\buniverse\b|\bjob ad\b|\bjobset|materializ"
        r"|\bqueue (?:statement|command)|(?:parse|insert) .{0,20}(?:arguments|expression|environment into))"
        r"|must eval to|specify both|parameter was provided|you specified|concurrency limit"
        r"|grid type|units suffix|expand macros|valid container image"
        r"|Executable file|Notification must|\bjobs require|\bSUBMIT_[A-Z]|(?<![\w/.-])(?:(?:request|require"
        r"|transfer|container|docker|periodic|on_exit|stream|ec2|gce|azure|vm|java|max|use|output|deferral|cron"
        r"|accounting|concurrency|gpus|job|checkpoint|allowed)_[a-z_]{2,40}|run_as_owner|should_transfer_files"
        r"|when_to_transfer_output|machine_count|grid_resource|x509userproxy|getenv)(?![\w/(-]|\.\w)",
        "condor_submit_dag": r"DAGMan|\bDAG file|\.dag\b|[Rr]escue DAG",
        "htcondor": r"(?i:condor|classad|\b(?:schedd|startd|negotiator|credd)\b)|_REQUIREMENTS\b",
    }.items()
}
# The part of a long transfer error that names the file and what went wrong, the most specific first.
TRANSFER_ERROR_DETAILS = [
    re.compile(rf"(?:{start}).*?(?=\|?; (?:STARTER|SHADOW|SCHEDD|TOOL) |\Z)", re.IGNORECASE)
    for start in (
        r"non-zero exit|exit by signal|plugin for type",
        r"file transfer plugin \S+ ",
        r"(?:(?:error )?(?:reading from|writing to|sending|receiving) (?:file )?"
        r"|failed to (?:write to|receive) file |failed to create (?:output )?directory )"
        r"(?=[/.(]|[A-Z]:\\|\S+: )",
        r"(?<=Details: )",
    )
]
# A link in a chain of errors that is no part of the failure, such as another plugin that failed its test.
IGNORED_ERROR = re.compile(r"\|+[^|]{1,600}?\b(?:ignoring|skipping)\.?(?=\||;|$| Code )")
# Parts of a chain of errors that add nothing to a summary, and what replaces each.
ABBREVIATIONS = [
    (re.compile(wrapper), shorter)
    for wrapper, shorter in {
        r"^1 total failures: first failure: |^DC_AUTHENTICATE: |^From submit: (?:ERROR: )?": "",
        r"FILETRANSFER:\d+:(?:FILETRANSFER: )?|Submitting job\(s\)\.* ?(?:ERROR: )?": "",
        r"^.{0,600}?\b(?i:stderr|output)\W{1,4}b?[\"']? ?(?=ERROR)": "",
        r'^(?:Traceback \(most|.{0,80}?File "[^"]+", line \d).*(?= [\w.]*(?:Error|Exception): )': "",
        r" ['\"], ['\"](?=[A-Z])": "|",  # lines in a Python list
        r"^\[\d+\] \([\d.]+\) (?:gmState \w+, remoteState \S+ )?|^\.\.\. |, so aborting command \w+": "",
        r"Unable to find image \S+ locally (?:docker: )?(?=\S)|Error response from daemon: ": "",
        r"non-zero exit ?\(-?\d+\) from (?:\S*/)?(\S+?)\.? \|?Error: ?": r"\1: ",
        r"Failed to create new transfer job: |Pelican Client Error: ": "",
        r"AUTHENTICATE:1003:Failed to authenticate with any method[| ](?=\w)": "",
        r"(?<=[A-Z])[| ]AUTHENTICATE:1004:Failed to authenticate using ": ", ",
        r"AUTHENTICATE:1004:": "",
        r"Failed to commit job submission into the queue\. (?:ERROR: )?(?=\S)": "",
        r"Create_Process\(([^,()]{1,600}),[^()]{0,600}\) failed:": r"\1:",
        r" ?(?<!\|)\|(?!\|) ?|(?<=\S)\|\|(?=[A-Z][a-z]+ |$)": "; ",
    }.items()
]
# The standard words around a hold reason or an exception's text.
BOILERPLATE = re.compile(
    r"^(?:Job was (?:held|evicted|aborted[ \w]*)\.(?= \S)|Shadow exception!|(?:Hold ?)?[Rr]eason:"
    r"|RemoveReason =|ERROR:? (?=[\"A-Z])|slot\w+:) ?"
    r"|Job \S+ going into Hold state \([^)]*\): |Error from (?:starter on )?\S+: "
    r"|\" at line \d+ in file \S+| ?Code -?\d+ Subcode -?\d+|\?[^\s<>]{1,1000}(?=>)| ?\( URL file = +\)"
)
REMOVAL = re.compile(
    r"^RemoveReason|\b(?:[Jj]ob (?:was )?)?[Rr]emoved (?:by|job|due)|(?:Remove|_REMOVE)\w* expression"
)
HOLD = re.compile(r"into Hold state|^Job was held|Hold ?[Rr]eason|\bheld job\b")
ERROR_STACK = re.compile(r"[A-Z_]{2,20}:\d{1,5}:")  # a line of an error stack, such as "SECMAN:2007:..."
STARTER_EXITS = re.compile(r"Starter pid \d+ exited|\(condor_STARTER\) pid \d+ EXITING")
# Prefixes that only daemons write, so that a line with one needs no time stamp to count as a log's.
DAEMON_PREFIX = re.compile(
    r"(?:DaemonCore|SECMAN|AUTHENTICATE\w*|DC_[A-Z_]+|CCB(?:Client|Listener)?|SharedPort\w+|FILETRANSFER|CREDMON"
    r"|Do(?:Up|Down)load|IPVERIFY|Create_Process(?:\(\S*\))?|CronJob\w*|ProcFamily\w+|slot\d\w*): "
    r"|JobRouter(?: failure| WARNING)? ?[(:]|(?:ReliSock|FileTransfer|DC[A-Z]\w+|DaemonCore|Scheduler)::"
)
