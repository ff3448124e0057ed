import bz2
import gzip
import io
import json
import lzma

import msgspec
import pytest

from probe.cli.main import main
from probe.logs import files
from probe.model import CanaryResult, Evidence, Report
from tests.harness import PROJECT, run_probe
from tests.rules import samples
from tests.rules.samples import CATALOGUE, LOGS

EARLY_EXIT = samples.EARLY_EXIT.encode()
HELD_TABLE = samples.HELD_TABLE.encode()


@pytest.fixture
def diagnose(capsys):
    def run(*arguments):
        code = main(["diagnose", "--format", "json", *map(str, arguments)])
        report = json.loads(capsys.readouterr().out)
        assert code == ["OK", "WARNING", "CRITICAL", "UNKNOWN"].index(report["status"])
        return report

    return run


@pytest.fixture
def saved(tmp_path):
    def save(data, name="saved"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def symptoms(report):
    return [finding["symptom"] for finding in report["findings"]]


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("proxy-delegation-23.9", ["proxy-delegation-failed"]),
        ("starter-dies-23.9", ["starter-crashed", "shadow-exception-loop"]),
        ("starter-dies-25.14", ["starter-crashed"]),
        ("missing-library-25.14", ["missing-library"]),
        ("stream-setup-23.9", ["stream-setup-failed"]),
        ("stream-setup-25.14", ["stream-setup-failed"]),
        ("execute-dir-23.9", ["execute-dir-unusable"]),
        ("execute-dir-25.14", ["execute-dir-unusable"]),
        ("transfer-plugin-23.9", ["transfer-plugin-failed"]),
        ("transfer-plugin-25.14", ["transfer-plugin-failed"]),
        ("claim-denied-25.14", ["claim-activation-failed"]),
        ("no-negotiator-25.14", ["daemon-unreachable"]),
        ("stuck-claim-25.14", ["shadow-connection-lost", "stuck-claim"]),
        ("starter-dies-23.9/job.events", ["starter-crashed", "shadow-exception-loop"]),
        ("starter-dies-25.14/job.events", ["starter-crashed"]),
        ("missing-output-25.14/events.xml", ["output-transfer-failed"]),
        ("missing-output-25.14/events.json", ["output-transfer-failed"]),
        ("missing-output-25.14/held.table", ["output-transfer-failed"]),
    ],
)
def test_a_real_faults_logs_give_its_symptom(diagnose, folder, expected):
    assert symptoms(diagnose(LOGS / folder)) == expected


def test_each_log_of_a_healthy_pool_is_recognised_and_ok(diagnose):
    reports = {path: diagnose(path) for path in [*LOGS.glob("healthy-*"), *LOGS.glob("healthy-*/*")]}
    assert len(reports) > 20
    assert [path for path, report in reports.items() if report["status"] != "OK" or report["findings"]] == []


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(EARLY_EXIT),
        bz2.compress(EARLY_EXIT, 1),
        lzma.compress(EARLY_EXIT),
        gzip.compress(samples.EARLY_EXIT.encode("utf-16")),
        samples.EARLY_EXIT.replace("\n", "\r\n").encode("utf-16"),
        samples.EARLY_EXIT.encode("utf-16-le"),
        samples.EARLY_EXIT.encode("utf-16-be"),
        samples.EARLY_EXIT.encode("utf-8-sig"),
        EARLY_EXIT.replace(b"\n", b"\r"),
        bytes(4096) + EARLY_EXIT.replace(b"exited", b"exi\xffted"),
    ],
    ids=range(10),
)
def test_a_log_is_read_however_it_was_saved(diagnose, saved, monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    for source in (saved(data), "-"):
        (finding,) = diagnose(source)["findings"]
        assert (finding["symptom"], finding["evidence"][0]["line"]) == ("starter-crashed", 2)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"Dear list, my HTCondor jobs fail.\n",
        b"2022-03-03 10:00:00 ERROR backup failed\n",
        b"\x7fELF" + EARLY_EXIT,
    ],
)
def test_input_without_htcondor_output_is_unknown(diagnose, saved, data):
    report = diagnose(saved(data))
    assert report["status"] == "UNKNOWN"
    assert "no HTCondor output" in report["summary"]


def test_a_missing_file_and_an_empty_folder_are_unknown(diagnose, tmp_path):
    assert "No such file" in diagnose(tmp_path / "absent")["summary"]
    assert diagnose(tmp_path)["status"] == "UNKNOWN"


def test_rotated_logs_are_counted_together_and_each_once(diagnose, saved, tmp_path):
    saved(gzip.compress(EARLY_EXIT), "StartLog.20220303T100000.gz")
    saved(EARLY_EXIT, "StartLog.old")
    assert diagnose(tmp_path, saved(EARLY_EXIT, "StartLog"))["findings"][0]["count"] == 3


def test_a_cut_off_archive_gives_what_it_has_but_never_ok(diagnose, saved):
    healthy = (LOGS / "healthy-23.9/StartLog").read_bytes()
    assert symptoms(diagnose(saved(gzip.compress(EARLY_EXIT + healthy)[:-20]))) == ["starter-crashed"]
    report = diagnose(saved(gzip.compress(healthy)[:-20]))
    assert report["status"] == "UNKNOWN"
    assert "cut short" in report["unread"][0]["reason"]


def test_too_much_decompressed_data_is_refused(diagnose, saved, monkeypatch):
    bomb = saved(gzip.compress((b"x" * 99_999 + b"\n") * 200))
    assert "over 500 times its size" in diagnose(bomb)["summary"]
    monkeypatch.setattr(files, "MAX_DECOMPRESSED", 2 << 20)
    assert "over 2 MiB" in diagnose(bomb)["summary"]


def test_a_saved_run_is_diagnosed_afresh_and_keeps_its_audit(diagnose, saved):
    evidence = Evidence(text="Failed to create scratch dir", source="job ad", kind="job-ad")
    canary = CanaryResult(
        name="basic", node="wn3", outcome="failed", symptom="unclassified", evidence=[evidence]
    )
    findings = [
        CATALOGUE.finding("unclassified", "?", canaries=["basic"]),
        CATALOGUE.finding("stuck-claim", "wn4"),
    ]
    run = Report(status="CRITICAL", summary="", canaries=[canary], findings=findings)
    report = diagnose(saved(msgspec.json.encode(run)))
    assert symptoms(report) == ["execute-dir-unusable", "stuck-claim"]
    assert report["findings"][0]["nodes"] == ["wn3"]


def test_a_saved_run_that_proved_nothing_is_not_ok(diagnose, saved):
    assert diagnose(saved(msgspec.json.encode(Report(status="UNKNOWN", summary=""))))["status"] == "UNKNOWN"


def test_redact_masks_the_file_name_too(diagnose, saved):
    printed = json.dumps(diagnose("--redact", saved(samples.OLD_OUTPUT_HOLD.encode(), "mira.log")))
    assert "output-transfer-failed" in printed
    assert "mira" not in printed
    assert "wn3" not in printed


def test_redact_adds_no_path_or_pool_to_a_suggested_command(diagnose, saved):
    config = saved(
        b"""[[symptom]]
id = "site-trouble"
title = "Trouble"
severity = "CRITICAL"
explanation = "Trouble."
causes = ["Trouble."]
remedy = "Run `htcondor-probe status --name pool`."
signatures = [{ pattern = "licence checkout failed", examples = ["licence checkout failed"] }]
""",
        "mira.toml",
    )
    log = saved(b"12/01/26 10:00:00 ERROR: licence checkout failed\n", "StarterLog")
    flags = ["--config", config, "--pool", "cm.private.example", log]
    assert "mira.toml --pool cm.private" in json.dumps(diagnose(*flags))
    printed = json.dumps(diagnose("--redact", *flags))
    assert "htcondor-probe status" in printed and "mira" not in printed and "cm.private" not in printed


def test_files_need_no_htcondor_configuration(saved):
    result = run_probe(
        "diagnose", saved(EARLY_EXIT), env={"CONDOR_CONFIG": str(saved(b"not a setting", "bad"))}
    )
    assert result.returncode == 2
    assert "starter-crashed" in result.stdout


def test_explain_lists_and_describes_the_symptoms(capsys):
    assert main(["explain"]) == 0
    listing = capsys.readouterr().out
    assert all(symptom.id in listing for symptom in CATALOGUE)
    assert main(["explain", "stream-setup-failed"]) == 0
    assert "8.8.9" in capsys.readouterr().out
    assert main(["explain", "no-mach"]) == 3
    assert "did you mean 'no-match'" in capsys.readouterr().out


def test_the_documented_site_symptom_works(diagnose, saved):
    page = (PROJECT / "docs/diagnose.md").read_text()
    config = saved(page.partition("```toml\n")[2].partition("```")[0].encode(), "site.toml")
    log = saved(b"Error from slot1@wn3: CVMFS repository sw.example.net is unavailable\n\n" + HELD_TABLE)
    first, second = diagnose("--config", config, log)["findings"]
    assert (first["symptom"], first["commands"]) == ("cvmfs-down", ["ssh wn3 cvmfs_config probe"])
    assert (second["symptom"], second["severity"]) == ("memory-exceeded", "WARNING")


def test_pool_faults_leaves_users_mistakes_out_of_the_status(diagnose, saved):
    mistake = saved(samples.OLD_OUTPUT_HOLD.replace("081", "090").encode(), "job.log")
    assert diagnose(mistake)["status"] != "OK"
    report = diagnose("--pool-faults", mistake)
    assert report["status"] == "OK"
    assert [(each["fault"], each["severity"]) for each in report["findings"]] == [("user", "INFO")]
    report = diagnose("--pool-faults", mistake, saved(EARLY_EXIT.replace(b"10:00", b"18:00")))
    assert (report["status"], symptoms(report)[0]) == ("CRITICAL", "starter-crashed")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_run_saved_again_on_windows_is_diagnosed(diagnose, saved, encoding):
    run = Report(status="WARNING", summary="", findings=[CATALOGUE.finding("stuck-claim", "wn4")])
    assert symptoms(diagnose(saved(msgspec.json.encode(run).decode().encode(encoding)))) == ["stuck-claim"]


def test_a_saved_run_is_known_in_any_key_order_and_in_a_code_fence(diagnose, saved):
    run = msgspec.to_builtins(
        Report(status="WARNING", summary="", findings=[CATALOGUE.finding("stuck-claim", "wn4")])
    )
    for text in (json.dumps(dict(reversed(run.items()))), f"```json\n{json.dumps(run, indent=2)}\n```\n"):
        assert symptoms(diagnose(saved(text.encode()))) == ["stuck-claim"]
