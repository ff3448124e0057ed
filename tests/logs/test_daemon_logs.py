"""What the reader keeps of a daemon's log. Most signatures are the tests' own."""

import pytest

from probe.catalogue import Signature, Symptom, load_catalogue
from probe.logs import read_log_text, read_text
from probe.logs.decoding import line_blocks
from probe.logs.reader import Reader
from probe.logs.sample import Sample
from tests.cli.test_diagnose import symptoms
from tests.logs.pastes import PASTES
from tests.rules import samples
from tests.rules.samples import LOGS


def log_of(*messages, clock="10:00:00"):
    return "".join(f"03/03/22 {clock} {message}\n" for message in messages)


def gremlins(text, source="log", read=read_text, **signature):
    symptom = Symptom(id="gremlin", signatures=[Signature(pattern="gremlin", **signature)])
    return [
        each for each in read(text, source, catalogue=load_catalogue([symptom])) if "gremlin" in each.text
    ]


@pytest.mark.parametrize(
    ("kind", "daemon", "wording"),
    [
        ("MasterLog", "MASTER", "The SCHEDD (pid 77) exited with status 0"),
        ("CollectorLog", "COLLECTOR", "Housekeeper:  Ready to clean old ads"),
        ("NegotiatorLog", "NEGOTIATOR", "---------- Started Negotiation Cycle ----------"),
        ("SharedPortLog", "SHARED_PORT", "About to update statistics in shared_port daemon ad file"),
        ("JobRouterLog", "JOB_ROUTER", "JobRouter: polling state of (0) managed jobs."),
        ("CredLog", "CREDD", "** condor_credd (CONDOR_CREDD) STARTING UP"),
        ("dagman.out", "DAGMAN", "DAG status: 0 (DAG_STATUS_OK)"),
    ],
)
def test_a_log_is_known_by_its_banner_its_wording_or_its_name(kind, daemon, wording):
    by_banner = gremlins(log_of(f"** condor_x (CONDOR_{daemon}) STARTING UP", "a gremlin"))
    by_wording = gremlins(log_of(wording, "a gremlin"), "StartLog")
    by_name = gremlins(log_of("a gremlin"), f"/logs/wn3.{kind}.old")
    assert [each.kind for each in by_banner + by_wording + by_name] == [kind] * 3


@pytest.mark.parametrize(
    "header", ["03/03/22 10:00:00", "3/3 10:00:00", "1646301600 (pid:77)", "10:00:00 (D_ALWAYS)"]
)
def test_a_line_with_htcondors_header_is_its_output(diagnose, saved, header):
    assert diagnose(saved(f"{header} Sleeping now\n".encode()))["status"] == "OK"
    report = diagnose(saved(f"{header} ERROR: the moon is full\n".encode()))
    assert (report["status"], symptoms(report)) == ("WARNING", ["unclassified"])


def test_an_error_counts_wherever_in_the_text_it_proves_to_be_htcondors(diagnose, saved):
    error = "2022-03-03 10:00:00 ERROR: the moon is full\n"
    assert diagnose(saved(error.encode()))["status"] == "UNKNOWN"
    assert read_text(error, "log") == []
    assert read_text(f"{error}\nClusterId = 81\n", "log")[0].text == "ERROR: the moon is full"


def test_an_error_in_a_tools_output_needs_no_stamp():
    output = "-- Schedd: ap.example.net : <198.51.100.3:9618?...\n\nERROR: the moon is full\n"
    assert [each.line for each in read_text(output, "condor_q")] == [3]


def test_loose_wording_counts_in_an_excerpt_and_not_in_a_whole_log():
    excerpt = log_of("Sleeping now", "a gremlin")
    assert len(gremlins(excerpt, excused_by=("bulk",))) == 1
    assert gremlins(excerpt * 40, excused_by=("bulk",)) == []
    assert gremlins(excerpt, read=read_log_text, excused_by=("bulk",)) == []


def test_a_failed_submit_is_excused_only_by_its_own_nodes_success():
    def trying(node, outcome):
        return log_of(f"Submitting HTCondor Node {node} job(s)...", outcome)

    log = (
        trying("A", "gremlin in A")
        + trying("B", "gremlin in B")
        + trying("A", "\tassigned HTCondor ID (9.0.0)")
    )
    assert [each.text for each in gremlins(log, excused_by=("retry",))] == ["gremlin in B"]
    end = log_of("**** condor_scheduniv_exec.8.0 (condor_DAGMAN) pid 77 EXITING WITH STATUS 0")
    assert gremlins(log + end, excused_by=("retry",)) == []


def test_a_routers_failure_is_excused_only_by_its_own_jobs_success():
    log = log_of(
        "JobRouter failure (src=7.0,route=Local): gremlin",
        "JobRouter failure (src=8.0,route=Local): gremlin",
        "JobRouter (src=7.0,dest=31.0,route=Local): finalized job",
    )
    assert [each.line for each in gremlins(log, excused_by=("retry",))] == [2]


def test_a_death_is_excused_only_if_the_daemon_sent_the_signal():
    shadows = log_of(
        "Sent signal 9 to shadow [pid 71] for job 8.0", "Shadow pid 71 gremlin", "Shadow pid 72 gremlin"
    )
    assert [each.line for each in gremlins(shadows, excused_by=("killed",))] == [3]
    death = log_of("Starter pid 71 gremlin", "slot1_1: State change: starter exited")
    starters = log_of("slot1_1: Changing activity: Vacating -> Killing") + death + death
    assert [each.line for each in gremlins(starters, excused_by=("killed",))] == [4]


def test_a_kill_excuses_no_later_job_in_that_slot_or_with_that_pid():
    slot = log_of(
        "slot1_1: Changing activity: Vacating -> Killing",
        "slot1_1: Remote job ID is 9.0",
        "Starter pid 71 gremlin",
        "slot1_1: State change: starter exited",
    )
    pid = log_of("Sent signal 9 to shadow [pid 71] for job 8.0") + log_of(
        "Shadow pid 71 gremlin", clock="15:00:00"
    )
    assert [len(gremlins(log, excused_by=("killed",))) for log in (slot, pid)] == [1, 1]


def test_a_flood_of_excusable_lines_does_not_hide_a_later_outage():
    log = "".join(log_of(*["a gremlin"] * 200, clock=clock) for clock in ("10:00:00", "12:00:00", "14:00:00"))
    kept = gremlins(log, excused_by=("restart",))
    assert {each.time[-8:] for each in kept} == {"10:00:00", "12:00:00", "14:00:00"}
    assert sum(1 + each.repeats for each in kept) == 600


def test_the_line_before_a_crash_is_kept_as_its_last_words():
    evidence = read_text(log_of("Idle", "Reading the queue", "Caught signal 11: si_code=1"), "SchedLog")
    assert (evidence[0].line, evidence[0].text) == (2, "Reading the queue")


def test_a_startds_line_names_the_job_in_its_slots_brackets():
    assert [each.job for each in gremlins(log_of("slot1_3[44.0]: a gremlin"))] == ["44.0"]


@pytest.mark.parametrize(
    ("ad", "loops"),
    [
        ("NumShadowExceptions = 3", True),
        ("NumShadowExceptions = 2", False),
        ("JobStatus = 1\nNumShadowStarts = 10\nNumJobStarts = 1", True),
        ("JobStatus = 1\nNumShadowStarts = 10\nNumJobStarts = 9", False),
        ("JobStatus = 4\nNumShadowStarts = 10\nNumJobStarts = 1", False),
    ],
)
def test_a_jobs_counters_are_judged_as_numbers(ad, loops):
    assert [each.symptom for each in read_text(f"ClusterId = 81\n{ad}\n", "ad")] == [
        "shadow-exception-loop"
    ] * loops


def test_a_long_log_without_stamps_gives_what_it_gives_with_them():
    healthy = (LOGS / "healthy-25.14/StartLog").read_text()
    log = healthy * 20 + samples.FAILED_DOWNLOAD.partition("***")[0] + healthy
    stamped, bare = (samples.findings_in(text) for text in (log, PASTES["no stamps"](log)))
    assert [(each.symptom, each.count, each.jobs, each.evidence[0].line) for each in bare] == [
        (each.symptom, 1, ["81.0"], each.evidence[0].line) for each in stamped
    ]
    assert stamped


@pytest.mark.parametrize(
    "path", sorted(LOGS.glob("*/*.events")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_reading_whole_events_gives_what_reading_their_lines_gives(path, mocker):
    def read(size):
        data = (
            path.read_bytes() + samples.EARLY_EXIT.encode() + b"...\n" + samples.OLD_OUTPUT_HOLD.encode()[:-9]
        )
        sample = Sample()
        chunks = [data[start : start + size] for start in range(0, len(data), size)]
        Reader("log", samples.CATALOGUE, sample).read(line_blocks(chunks, "log"))
        return sample.evidence()

    mocker.patch("probe.logs.decoding.JUDGED_BYTES", 400)
    by_event = read(97)
    mocker.patch("probe.logs.reader.is_event_log", return_value=False)
    assert by_event == read(1 << 20)
    assert by_event


def test_another_programs_long_output_is_not_taken_for_a_log_without_stamps(diagnose, saved):
    assert diagnose(saved(b"Phase 1 of the fit\nChanging state\n" * 300))["status"] == "UNKNOWN"


def test_a_row_of_an_event_logs_summary_is_no_held_job():
    assert read_text("20003.0 slot1_1@wn3 8/9 23:33 8/9 23:37 1 0+00:04:00\n", "pasted") == []
