"""The summary is the most specific thing that the text says, and the remedy fits the case."""

import json

import pytest

from probe.logs import read_text
from probe.model import Evidence
from probe.privacy import scrub
from probe.rules import diagnose
from probe.rules.excerpts import cut
from tests.rules.samples import ANALYSIS, CATALOGUE, event, findings_in, log, symptoms_in

REJECTED = ANALYSIS.format(rejected=40, rejecting=0, busy=0, able=0)
STEPS = 'Step    Matched  Condition\n-----  --------  ---------\n[0]  40  TARGET.Arch == "X86_64"\n'
BATCHES = "OWNER BATCH_NAME SUBMITTED DONE RUN IDLE HOLD TOTAL JOB_IDS\nmira fit 3/3 10:00 _ 2 3 {} 9 81.0-8"
WRAPPED_404 = (
    "Transfer output files failure at execution point slot1_2@wn3.example.net while sending files to access "
    "point ap. Details: STARTER at 198.51.100.7 failed to send file(s) to <198.51.100.3:9618>: "
    "FILETRANSFER:1:Multi-file plugin at moon_plugin did not produce valid response; missing TransferUrl|"
    "FILETRANSFER:1:non-zero exit (1) from /opt/moon_plugin. |Error: could not begin: could not look up "
    f"moon:///craters/tyco: {'asked the next server: ' * 12}404: no such crater|; SHADOW failed to receive "
    "file(s) from <198.51.100.7:4021>"
)
# The text, its symptom, and what its summary must say.
SUMMARIES = {
    "the reason under a refusal": (
        "ERROR: Failed to commit job submission into the queue.\nJobs must name a project\n$ exit",
        "submit-refused",
        "refused: Jobs must name a project",
    ),
    "the reason after a blank line": (
        "ERROR: Failed to commit job submission into the queue.\n\nERROR: /moon is out of bounds",
        "submit-refused",
        "/moon is out of bounds",
    ),
    "the tool's error before DAGMan's": (
        log(
            "10:00:00 From submit: condor_submit: invalid attribute name '+Moon' for attrib=value assigment",
            "10:00:00 ERROR: submit attempt failed",
        ),
        "submit-refused",
        "'+Moon'",
    ),
    "a script of a DAG": (
        log(
            "10:00:00 POST Script of node fit failed with status 2",
            "10:00:00 DAG status: 2 (DAG_STATUS_NODE_FAILED)",
            "10:00:00 Error: Job exited with status 3 and POST Script failed with status 2",
        ),
        "dag-failed",
        "POST script of DAG node fit",
    ),
    "the end of a chain": (WRAPPED_404, "transfer-plugin-failed", "404: no such crater"),
    "the stack under a tool's error": (
        "AUTHENTICATE:1003:Failed to authenticate with any method\n"
        "AUTHENTICATE:1004:Failed to authenticate using IDTOKENS\n"
        "AUTHENTICATE:1004:Failed to authenticate using FS\n",
        "authentication-failed",
        "using IDTOKENS, FS",
    ),
    "the daemon whose socket failed": (
        "CEDAR:6001:Failed to connect to <198.51.100.2:9618>\n"
        "Error: Couldn't contact the condor_collector on cm.example.net.\n",
        "daemon-unreachable",
        "condor_collector on cm.example.net",
    ),
    "the cause in the line before": (
        log(
            "10:00:00 attempt to connect to <198.51.100.2:9618> failed: No route to host",
            "10:00:00 ERROR: SECMAN:2003:TCP connection to collector cm.example.net failed.",
        ),
        "daemon-unreachable",
        "collector cm.example.net failed; attempt to connect to <198.51.100.2:9618> failed: No route",
    ),
    "the error before an exception": (
        log(
            "10:00:00 ERROR: the moon is full", '10:00:00 ERROR "Failed to start" at line 9 in file main.cpp'
        ),
        "daemon-crashed",
        "Failed to start, after: ERROR: the moon is full",
    ),
    "the clause that no slot meets": (
        f"{STEPS}[1]  0  TARGET.HasMoon\n[2]  40  TARGET.Disk >= RequestDisk\n\n{REJECTED}",
        "no-match",
        "none meets TARGET.HasMoon",
    ),
    "that clause in an old table": (
        f"{REJECTED}\nCondition  Machines Matched  Suggestion\n---------  ------  ------\n"
        "1  ( TARGET.Cpus >= 64 )  0  MODIFY TO 48\n2  ( TARGET.Disk >= 10 )  40\n",
        "no-match",
        "none meets ( TARGET.Cpus >= 64 )",
    ),
    "an error under a command": ("$ condor_submit fit.sub\nERROR: no moon", "submit-refused", "no moon"),
    "an error that names a submit command": (
        "ERROR: request_moons needs a MOON_HOST",
        "submit-refused",
        "MOON_HOST",
    ),
    "an unknown tool's error": ("$ condor_qedit 81 A 1\nNo such moon", "unclassified", "condor_qedit failed"),
    "an exception of the bindings": ("htcondor2.HTCondorException: no moon", "unclassified", "no moon"),
    "a tool's error in a quoted Python string": (
        "result: <Task error=RuntimeError('Exit code: 1\\nstderr:\\n\\nERROR: Can\\'t find address of local "
        "schedd\\n')>\nRuntimeError: the command did not work",
        "daemon-unreachable",
        "Can't find address of local schedd",
    ),
    "the exception under a traceback": (
        '  File "go.py", line 3, in <module>\n    go()\nHTCondorIOError: Failed to create new proc ID.',
        "submit-refused",
        "refused: HTCondorIOError: Failed",
    ),
    "the expression that cannot be parsed": (
        "ERROR: Parse error in expression:\n\tProject = full moon\n\t^^^",
        "submit-refused",
        "Project = full moon",
    ),
    "the most telling wording of a cause": (
        log(
            "10:00:00 Sock::bind failed: errno = 98 Address already in use",
            "10:00:00 Failed to find the moon",
            '10:00:00 ERROR "BindAnyCommandPort failed" at line 9 in file main.cpp',
        ),
        "daemon-crashed",
        "Address already in use",
    ),
    "why a certificate was refused": (
        log(
            "10:00:00 err 20:unable to get local issuer certificate",
            "10:00:00 SECMAN: required authentication with collector cm failed, so aborting command QUERY.",
        ),
        "authentication-failed",
        "A certificate was not accepted: unable to get local issuer",
    ),
    "an unknown error before DAGMan's exit": (
        log("10:00:00 Error: no moon", "10:00:00 **** dagman (condor_DAGMAN) pid 7 EXITING WITH STATUS 1"),
        "dag-failed",
        "no moon",
    ),
    "a site's hold reason, listed without its code": (
        "$ condor_q -held -af ClusterId HoldReason\n81 Excessive use of cores",
        "policy-hold",
        "Excessive use of cores",
    ),
    "a dated error under a command": (
        "$ condor_ce_trace ce\n2022-03-03 10:00:00 ERROR: no moon",
        "unclassified",
        "no moon",
    ),
    "hold reasons that were counted": (
        "$ condor_q -af HoldReason | sort | uniq -c\n  7 The moon was full",
        "unclassified",
        "The moon was full",
    ),
    "held jobs in a listing without reasons": (BATCHES.format(5), "unclassified", "Jobs are held"),
    "errors in a Python list": (
        "['AUTHENTICATE:1003:Failed to authenticate with any method\\n', \"GSI:5006:Failed to authenticate "
        "because the subject '/CN=moon' is not currently trusted by you.\\n\"]",
        "authentication-failed",
        "'/CN=moon' is not currently trusted",
    ),
    "a DAG's script that is missing": (
        log(
            "10:00:00 Running PRE script of Node fit...",
            '10:00:00 Create_Process: Cannot access specified executable "pre.sh": errno = 2',
        ),
        "dag-failed",
        "cannot start the script pre.sh",
    ),
    "a rescue file": ("# Nodes that failed: 1\n#   fit,<ENDLIST>\n", "dag-failed", "failed: fit"),
    "the reason that a mail wrapped onto the next line": (
        "> Cannot access initial working directory\n"
        "> /data/projects/moon/craters/runs/2022: Permission denied",
        "user-log-or-iwd-unusable",
        "2022: Permission denied",
    ),
    "an attribute wrapped before an equals sign": (
        'HoldReason = "submission command failed (exit\ncode = 1) (stderr:qsub: no moon)"\nJobStatus = 5',
        "job-not-routed",
        "qsub: no moon",
    ),
    "a refusal under a workflow manager's own error": (
        "ERROR ~ task 7 did not start\n\n  ERROR: No 'executable' parameter was provided",
        "submit-refused",
        "'executable'",
    ),
    "a removal in a site's own words": (
        event(9, 81, "Job was aborted.", "The moon is full"),
        "policy-hold",
        "the job: The moon is full",
    ),
}


@pytest.mark.parametrize(("text", "symptom", "says"), SUMMARIES.values(), ids=SUMMARIES)
def test_the_summary_says_the_cause(text, symptom, says):
    (finding,) = findings_in(text)
    assert (finding.symptom, finding.count) == (symptom, 1)
    assert says in finding.summary
    assert len(finding.summary) <= 220


@pytest.mark.parametrize(
    "text",
    [
        "$ condor_submit bad.sub\nSubmitting job(s).\n1 job(s) submitted to cluster 81.\n\nIt failed.",
        "$ condor_q -af Err\nrun.error\nfailed.txt",
        "$ condor_q -af HoldReason\nundefined",
        "$ condor_q -af HoldReason\n$ exit",
        "$ condor_q -af HoldReason\nvia condor_hold (by user mira)",
        "$ condor_q -af HoldReason | wc -l\n7",
        BATCHES.format("_"),
        "# Nodes that failed: 0\n#   <ENDLIST>\n",
        "$ condor_q\n$ make\nERROR: no rule",
        "condor_submit is fine, I think.\nMy own script failed.",
        f"{STEPS}[1]  0  TARGET.HasMoon\n[2]  40  TARGET.HasSun\n[3]  40  [1] || [2]\n",
        event(9, 81, "Job was aborted.", "wrong input (by user mira)"),
        event(
            9,
            81,
            "Job was aborted.",
            "removed because <OtherJobRemoveRequirements = DAGManJobId =?= 80> fired",
        ),
    ],
)
def test_the_nearest_innocent_text_raises_nothing(text):
    assert symptoms_in(text) == []


def test_a_long_text_is_cut_around_its_focus_or_else_keeps_its_end():
    text = f"first words {'filler ' * 60}the heart of it {'padding ' * 60}why: last words"
    assert cut(text, "the heart", 100).startswith("first words")
    assert "the heart of it" in cut(text, "the heart", 100)
    assert cut(f"no {'moon ' * 40}", "no moon", 60).count("no ") == 1
    assert cut(text, "", 100).endswith("last words")
    assert cut(text.replace(":", ""), "", 100).endswith("filler...")
    assert max(len(cut(text, focus, 100)) for focus in ("", "first", "the heart", "last")) <= 100


def test_a_mistyped_url_is_the_users_and_no_broken_plugin():
    (finding,) = findings_in(WRAPPED_404)
    assert finding.fault == "user"
    assert "Correct the URL" in finding.remedy
    (broken,) = findings_in(WRAPPED_404.partition("|")[0])
    assert (broken.fault, broken.likely) == ("pool", "The plugin is broken on that worker, whatever the URL.")


def test_a_plugin_that_the_transfer_did_not_need_is_not_its_cause():
    (finding,) = findings_in(
        "FILETRANSFER:1:non-zero exit (1) from /opt/curl_plugin. |Error: Connection timed out|"
        "|FILETRANSFER:1:Failed to execute /opt/box_plugin -classad: No such file or directory skipping"
    )
    assert finding.summary.endswith("curl_plugin: Connection timed out")
    assert "timed out" in finding.likely


def test_a_client_that_did_not_authenticate_is_not_sent_to_the_allow_lists():
    denied = 'SECMAN:2010:Received "DENIED" from server for user {}.'
    (nobody,) = findings_in(denied.format("unauthenticated@unmapped using no authentication method"))
    (known,) = findings_in(denied.format("mira@example.net using method IDTOKENS"))
    assert "did not authenticate" in nobody.likely
    assert "ALLOW" not in nobody.likely + nobody.remedy
    assert "ALLOW" in known.remedy


def test_a_directory_that_fs_cannot_make_is_no_refusal_by_the_allow_lists():
    (finding,) = findings_in(
        "AUTHENTICATE:1004:Failed to authenticate using FS|FS:1000:mkdir(/tmp/FS_1, 0700): Permission denied"
    )
    assert "/tmp" in finding.remedy


def test_the_link_that_fetches_a_credential_is_hidden():
    assert scrub(f"Please visit: https://ap.example.net/key/{'5f' * 32}").endswith("/key/[hidden]")


def test_two_errors_on_full_lines_stay_apart():
    errors = (
        "ERROR: Can't find address of schedd a-rather-long-name-of-a-host.example.net\n"
        "ERROR: Executable file fit.sh does not exist"
    )
    assert symptoms_in(errors) == ["exec-failed", "daemon-unreachable"]


OVER = "Job has gone over memory limit of 512 megabytes. Peak usage: 530 megabytes."
HELD = event(12, 81, "Job was held.", OVER, "Code 34 Subcode 102")
AD = 'ClusterId = 81\nJobStatus = {}\nHoldReason = "Too much memory"\nHoldReasonCode = 26\n'


@pytest.mark.parametrize(
    ("text", "last_step"),
    [
        (HELD, "release"),
        (HELD + event(9, 81, "Job was aborted.", "via condor_rm (by user mira)"), "submit"),
        (event(9, 81, "Job was aborted.", "Job removed by SYSTEM_PERIODIC_REMOVE due to memory"), "submit"),
        (AD.format(5), "release"),
        (AD.format(3), "submit"),
        (event(4, 81, "Job was evicted.", OVER, "Code 1002 Subcode 0"), ""),
    ],
)
def test_only_a_held_job_is_to_be_released(text, last_step):
    (finding,) = findings_in(text)
    assert finding.remedy.partition(" Then ")[2].partition(" ")[0] == last_step
    assert finding.commands[0].startswith("condor_history") == (last_step == "submit")


@pytest.mark.parametrize("text", [HELD, AD.format(5) + "RequestMemory = 512\nResidentSetSize = 542720\n"])
def test_the_remedy_has_the_figures(text):
    (finding,) = findings_in(text)
    assert "above 512 MB" in finding.remedy
    assert "530 MB" in finding.remedy


def test_no_cause_is_guessed_from_a_host_name_or_from_one_part_of_a_policy():
    (by_name,) = findings_in(
        event(12, 81, "Job was held.", "Error from slot1@disk-7: no", "Code 21 Subcode 0")
    )
    policy = "The job attribute PeriodicHold expression 'DiskUsage > 9 || NumJobStarts > 9' is TRUE"
    assert by_name.likely == ""
    assert "several parts" in findings_in(policy)[0].likely


def test_a_finding_that_is_the_pools_describes_the_pools_failure():
    def held(job, error, subcode):
        text = f"Transfer input files failure at access point ap. Details: reading from file /in: {error}"
        return Evidence(text=text, source="job ad", kind="job-ad", code=13, subcode=subcode, job=job)

    (finding,) = diagnose([held("1.0", "No such file", 2), held("2.0", "Stale file handle", 116)], CATALOGUE)
    assert finding.fault == "pool"
    assert "Stale file handle" in finding.summary


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        ("because it failed to register itself with the ProcD", "pool"),
        ("with errno 1 (Operation not permitted) before exec()", "pool"),
        ("with errno 13 (Permission denied) before exec()", "user"),
    ],
)
def test_a_process_that_the_worker_cannot_set_up_is_not_the_users_mistake(error, fault):
    (finding,) = findings_in(log(f"10:00:00 Create_Process(/scratch/dir_7/fit.sh): child failed {error}"))
    assert (finding.symptom, finding.fault) == ("exec-failed", fault)
    assert ("chmod" in finding.remedy) == (fault == "user")


@pytest.mark.parametrize(
    ("source", "program", "symptom", "fault"),
    [
        ("paste", "/opt/condor/libexec/condor_moon_monitor", "config-invalid", "pool"),
        ("StartLog", "/opt/site/health.sh", "config-invalid", "pool"),
        ("StarterLog", "/scratch/dir_7/condor_exec.exe", "exec-failed", "user"),
        ("SchedLog", "/home/mira/local-job.sh", "exec-failed", "user"),
    ],
)
def test_a_daemons_helper_is_no_users_job(source, program, symptom, fault):
    line = f'10:00:00 Create_Process: Cannot access specified executable "{program}": errno = 2'
    assert [(f.symptom, f.fault) for f in diagnose(read_text(log(line), source), CATALOGUE)] == [
        (symptom, fault)
    ]


GOOD = '[ TransferUrl = "https://a.example.net/1"; TransferSuccess = true; TransferError1 = "slow" ]'
BAD = '[ TransferUrl = "s3://a.example.net/2"; TransferError = "dial: i/o timeout"; TransferSuccess = false ]'
RAN = 'InputPluginInvocations = {{ [ Result = {}; PluginBasename = "moon_plugin"; ExitBySignal = false ] }}\n'
AS_JSON = {
    "ClusterId": 81,
    "OutputPluginResultList": [{"TransferError": "dial: i/o timeout", "TransferSuccess": False}],
}


@pytest.mark.parametrize(
    ("ad", "says"),
    [
        (
            f"ClusterId = 81\n{RAN.format(1)}InputPluginResultList = {{ {GOOD},{BAD},{GOOD} }}\n",
            "i/o timeout",
        ),
        (f"OutputPluginResultList = {{ {BAD} }}\nJobStatus = 4\nClusterId = 81\n", "a.example.net/2"),
        (f"ClusterId = 81\nInputPluginResultList = {{ {BAD[:72]}", "i/o timeo"),
        (f"ClusterId = 81\n{RAN.format(3)}", "moon_plugin; Result = 3"),
        (json.dumps([AS_JSON]), "i/o timeout"),
        (json.dumps([AS_JSON], indent=2), "i/o timeout"),
    ],
)
def test_a_plugins_failure_in_an_ad_is_found(ad, says):
    (finding,) = findings_in(ad)
    assert (finding.symptom, finding.jobs) == ("transfer-plugin-failed", ["81.0"])
    assert says in finding.summary


def test_a_transfer_that_worked_at_a_second_try_is_no_failure():
    assert symptoms_in(f"ClusterId = 81\n{RAN.format(0)}InputPluginResultList = {{ {GOOD},{GOOD} }}\n") == []


@pytest.mark.parametrize(
    ("counters", "loops"),
    [
        ("NumShadowStarts = 3\nNumJobStarts = 0", True),
        ("NumShadowStarts = 2\nNumJobStarts = 0", False),
        ("NumShadowStarts = 3\nNumJobStarts = 0\nNumHolds = 3", False),
        ("NumShadowStarts = 9\nNumJobStarts = 0\nNumVacatesByReason = [ StartdDraining = 9 ]", False),
        ("NumShadowExceptions = 3", True),
    ],
)
def test_an_ads_counters_show_a_loop_by_the_audits_rule(counters, loops):
    assert symptoms_in(f"JobStatus = 1\n{counters}\n") == ["shadow-exception-loop"] * loops
