"""The daemons' own failures, in logs that real daemons wrote."""

import pytest

from probe.logs import read_text
from probe.logs.times import epoch_of
from probe.rules import diagnose
from tests.rules.samples import CATALOGUE, LOGS, event, findings_in, log, symptoms_in


def captured(name):
    files = sorted((LOGS / name).iterdir())
    return diagnose([each for path in files for each in read_text(path.read_text(), path.name)], CATALOGUE)


@pytest.mark.parametrize(
    ("name", "symptom", "fault", "named"),
    [
        ("bad-knob-25.14", "config-invalid", "pool", "NUM_CPUS"),
        ("bad-slots-25.14", "config-invalid", "pool", "SLOT_TYPE_1"),
        ("bad-slots-23.9", "config-invalid", "pool", "SLOT_TYPE_1"),
        ("bad-start-25.14", "config-invalid", "pool", "START"),
        ("unquoted-attribute-25.14", "config-invalid", "pool", "Site"),
        ("missing-daemon-25.14", "config-invalid", "pool", "/usr/sbin/nothing"),
        ("config-syntax-25.14", "config-invalid", "pool", "line 1 of /etc/condor/config.d/99-x"),
        ("startd-signal-25.14", "daemon-crashed", "pool", "STARTD daemon died due to signal 11"),
        ("startd-signal-23.9", "daemon-crashed", "pool", "STARTD daemon died due to signal 11"),
        ("corrupt-queue-25.14", "daemon-crashed", "pool", "SCHEDD daemon cannot use its state in SPOOL"),
        ("spool-full-25.14", "disk-full", "pool", "job_queue.log"),
        ("spool-full-23.9", "disk-full", "pool", "job_queue.log"),
        ("no-account-25.14", "job-user-unusable", "pool", "bob"),
        ("no-token-25.14", "authentication-failed", "pool", "Failed to authenticate"),
        ("no-routes-25.14", "job-not-routed", "pool", "no routes"),
        ("no-credential-25.14", "credential-unavailable", "pool", "box"),
        ("no-credential-23.9", "credential-unavailable", "pool", "box"),
        ("dag-node-25.14", "dag-failed", "user", "node A"),
        ("dag-syntax-25.14", "dag-failed", "user", "Z"),
        ("dag-syntax-23.9", "dag-failed", "user", "line 2"),
        ("collector-blocked-25.14", "daemon-unreachable", "pool", "collector cm.example.net"),
    ],
)
def test_a_real_fault_is_one_finding_that_names_its_cause(name, symptom, fault, named):
    (finding,) = captured(name)
    assert (finding.symptom, finding.fault) == (symptom, fault)
    assert named in finding.summary


def test_a_dag_whose_retry_succeeds_raises_nothing():
    assert captured("dag-retried-25.14") == []


EXCEPTION = 'ERROR "Assertion ERROR on (table)" at line 88 in file tables.cpp'


def test_a_crash_names_the_daemon_and_its_last_words():
    negotiator = log("10:00:00 ---------- Started Negotiation Cycle ----------", f"10:00:01 {EXCEPTION}")
    master = log("10:00:01 The NEGOTIATOR (pid 96) exited with status 4")
    (finding,) = findings_in(negotiator, master)
    assert finding.summary == "The NEGOTIATOR daemon stopped on an exception: Assertion ERROR on (table)"
    assert (finding.daemon, len(finding.evidence)) == ("negotiator", 2)


@pytest.mark.parametrize(
    ("line", "symptom"),
    [
        (f"(81.0) (4410): {EXCEPTION}", "unclassified"),
        (f"Starting a VANILLA universe job with ID: 81.0\n03/03/22 10:00:00 {EXCEPTION}", "starter-crashed"),
    ],
)
def test_a_shadows_or_a_starters_exception_is_no_daemons_crash(line, symptom):
    assert symptoms_in(log(f"10:00:00 {line}")) == [symptom]


def test_a_daemon_that_dies_on_a_signal_is_quoted_by_its_last_line():
    lines = [
        "Started shadow for job 81.0 on slot1@wn3",
        "Caught signal 11: si_code=1, si_pid=0",
        "Stack dump for process 96",
    ]
    master = log("10:00:01 The SCHEDD (pid 96) died due to signal 11 (Segmentation fault)")
    (finding,) = findings_in(master, log(*(f"10:00:00 {line}" for line in lines)))
    assert (
        finding.summary == f"The SCHEDD daemon died due to signal 11 (Segmentation fault), after: {lines[0]}"
    )


def test_a_debugging_backtrace_is_no_crash():
    trace = "Backtrace bt:07ec:14 is\n\tcondor_schedd(_ZN9Scheduler16insert_ownerinfoEPKc+0x12c) [0x55b9f0]"
    assert symptoms_in(log(f"10:00:00 {trace}")) == []


def test_a_setting_that_the_daemon_does_without_hides_no_crash():
    problem = "CONFIGURATION PROBLEM: Failed to insert ClassAd attribute Site = my site."
    assert symptoms_in(log(f"10:00:00 {problem}", f"10:00:01 {EXCEPTION}")) == [
        "daemon-crashed",
        "config-invalid",
    ]


AT_WORK = [f"10:00:{n % 60:02} Started shadow for job {n}.0 on slot1@wn3" for n in range(100)]


def test_an_unknown_error_in_a_working_log_is_reported_with_advice_for_that_log():
    (finding,) = findings_in(log(*AT_WORK, "10:05:00 ERROR: tide table overflowed"))
    assert (finding.symptom, finding.severity, finding.fault) == ("unclassified", "WARNING", "unknown")
    assert finding.summary == "Unrecognised error in SchedLog: ERROR: tide table overflowed"
    assert [command for command in finding.commands if "SCHEDD_LOG" not in command] == []


def test_loose_wording_counts_only_in_an_excerpt():
    line = "10:05:00 Failed to read the schedd's tide table"
    assert symptoms_in(log(line)) == ["unclassified"]
    assert symptoms_in(log(*AT_WORK, line)) == []


@pytest.mark.parametrize(
    ("banner", "symptom"),
    [("DAGMAN", "dag-failed"), ("JOB_ROUTER", "job-not-routed"), ("CREDD", "credential-unavailable")],
)
def test_an_unknown_error_belongs_to_the_symptom_of_its_log(banner, symptom):
    start = f"10:00:00 ** condor_{banner.lower()} (CONDOR_{banner}) STARTING UP"
    assert symptoms_in(log(start, "10:00:01 ERROR: tide table overflowed")) == [symptom]


@pytest.mark.parametrize(
    ("line", "symptom"),
    [
        ("ERROR: the signing key is made of cheese", "authentication-failed"),
        ("Could not send the tide table to the schedd", "daemon-unreachable"),
    ],
)
def test_an_unknown_error_belongs_to_the_symptom_of_its_topic_as_a_warning(line, symptom):
    assert [(f.symptom, f.severity) for f in findings_in(log(f"10:00:00 {line}"))] == [(symptom, "WARNING")]


def test_a_finding_says_when_it_was_first_and_last_seen():
    (finding,) = findings_in(log(*(f"{hour:02}:00:00 {EXCEPTION}" for hour in (9, 10, 17))))
    assert finding.first_seen == epoch_of("03/03/22 09:00:00")
    assert finding.last_seen == finding.first_seen + 8 * 3600


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DaemonCore: the tide table is missing", ["unclassified"]),
        ("JobRouter (src=81.0): giving up on the tides", ["job-not-routed"]),
        ("Error from starter on slot1@wn3.example.net: the moon is full", ["unclassified"]),
        ('ERROR "tides() called in an unexpected state"', ["daemon-crashed"]),
        ("My jobs failed, and DaemonCore: is all I see.\nslot1: State change: IS_OWNER is false", []),
    ],
)
def test_a_daemons_error_needs_no_time_stamp_but_prose_is_no_error(text, expected):
    assert symptoms_in(text) == expected


def test_a_masters_own_restart_is_no_crash_loop():
    assert (
        symptoms_in(log("10:00:00 All daemons are gone.", "10:00:00 Restarting master in 120 seconds.")) == []
    )


def test_a_grid_resource_is_unreachable_until_it_is_back():
    resource = "GridResource: condor ce.example.net ce.example.net:9619"
    down = event(26, 81, "Detected Down Grid Resource", resource)
    (finding,) = findings_in(down)
    assert (finding.symptom, finding.jobs) == ("daemon-unreachable", ["81.0"])
    assert "ce.example.net" in finding.summary
    assert symptoms_in(down + event(25, 81, "Grid Resource Back Up", resource)) == []
    lost = "10:00:00 [4410] resource ce.example.net is now down"
    assert symptoms_in(log(lost)) == ["daemon-unreachable"]
    assert symptoms_in(log(lost, "10:05:00 [4410] resource ce.example.net is now up")) == []


@pytest.mark.parametrize(
    ("lost", "back"),
    [
        ("[4410] resource {} is now down", "[4410] resource {} is now up"),
        (
            "CCBListener: connection to CCB server {} failed; will try to reconnect in 60 seconds.",
            "CCBListener: registered with CCB server {} as ccbid 198.51.100.2:9618#7",
        ),
    ],
)
def test_a_peer_that_comes_back_excuses_only_its_own_absence(lost, back):
    both = [f"10:00:00 {lost.format(peer)}" for peer in ("one.example.net", "two.example.net")]
    returns = [f"10:05:00 {back.format(peer)}" for peer in ("one.example.net", "two.example.net")]
    (finding,) = findings_in(log(*both, returns[0]))
    assert finding.symptom == "daemon-unreachable"
    assert ["two.example.net" in each.text for each in finding.evidence] == [True]
    assert symptoms_in(log(*both, *returns)) == []


def test_a_setting_that_is_ignored_is_reported_but_not_everything_that_a_daemon_does_without():
    assert symptoms_in(log("10:00:00 ignoring TIDES, it is not a valid expression: a,, b")) == [
        "config-invalid"
    ]
    assert symptoms_in(log("10:00:00 Failed to find the moon, ignoring")) == []


def test_a_fault_on_every_slot_of_a_worker_is_one_finding():
    banner = "** condor_starter (CONDOR_STARTER) STARTING UP"
    evidence, exits = [], []
    for slot in range(1, 46):
        pid = 5000 + slot
        lines = banner, f"couldn't create dir /var/lib/condor/execute/dir_{pid}: Permission denied"
        text = log(*(f"10:00:00 (pid:{pid}) {line}" for line in lines))
        evidence += read_text(text, f"StarterLog.slot1_{slot:02}")
        exits += [f"Starter pid {pid} exited with status 1", f"slot1_{slot:02}: State change: starter exited"]

    def symptoms(*more):
        startd = read_text(log(*(f"10:00:01 {line}" for line in (*exits, *more))), "StartLog")
        return [finding.symptom for finding in diagnose(evidence + startd, CATALOGUE)]

    assert symptoms() == ["execute-dir-unusable"]
    elsewhere = "Starter pid 7001 died on signal 11", "slot2: State change: starter exited"
    assert symptoms(*elsewhere) == ["execute-dir-unusable", "starter-crashed"]
