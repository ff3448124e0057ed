import argparse
import json
import os
import pty
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from probe.cli import output
from probe.cli.main import Parser, main
from probe.errors import ProbeError
from probe.formats import FORMATS
from probe.formats.runfile import save_run
from probe.logs.saved_runs import load_run
from probe.model import Evidence
from tests.formats.picture import on_a_terminal
from tests.formats.reports import healthy, mixed, run_of, suite
from tests.harness import COMMAND, run_probe


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arguments(*argv, **others):
    parser = Parser()
    output.add_output_arguments(parser)
    return parser.parse_args(argv, argparse.Namespace(command="check", **others))


def compare_with_itself(report):
    save_run(report, "run.json")
    return [*COMMAND, "compare", "run.json", "run.json"]


@pytest.mark.parametrize("name", FORMATS)
def test_the_exit_code_is_the_same_in_every_format(name, capsys):
    statuses = ["OK", "WARNING", "CRITICAL", "UNKNOWN"]
    codes = [output.emit(replace(healthy(), status=s), arguments("--format", name)) for s in statuses]
    assert codes == [0, 1, 2, 3]
    assert capsys.readouterr().out.endswith("\n")


def test_one_run_prints_one_format_and_writes_others(tmp_path, capsys):
    args = arguments("--write", "prometheus=a=b.prom", "--write", "junit=j.xml", "--save", "run.json")
    assert output.emit(mixed(), args) == 2
    assert capsys.readouterr().out.startswith("HTCONDOR CRITICAL: ")
    assert 'htcondor_probe_status{check="default"} 2.0' in (tmp_path / "a=b.prom").read_text()
    assert ElementTree.parse("j.xml").getroot().get("failures") == "3"
    assert load_run("run.json") == mixed()


def test_a_stored_verdict_is_printed_with_its_age(capsys):
    then = time.time() - 3 * 3600
    output.emit(replace(healthy(), started=then, verdict_time=then), arguments())
    assert "\nNote: this run ended 3 h ago\n" in capsys.readouterr().out


def test_a_silent_run_still_writes(capsys):
    assert output.emit(mixed(), arguments("--write", "json=run.json"), silent=True) == 2
    assert capsys.readouterr().out == ""
    assert load_run("run.json").status == "CRITICAL"


@pytest.mark.parametrize("name", FORMATS)
def test_claim_secrets_reach_no_output(name, tmp_path, capsys):
    secret = "3f9c0a1b2d4e5f60718293a4b5c6d7e8f9012345"
    claim = f'<10.0.0.1:9618>#1700000000#7#[Encryption="YES";]{secret}'
    report = replace(mixed(), summary=claim)
    report.findings[0].evidence = [Evidence(text=f"ClaimId {claim}", source="StartLog")]
    args = arguments("--format", name, "--save", "run.json", verbose=1)
    output.emit(report, args)
    output.emit_error(claim, args)
    output.progress(args)(claim)
    assert secret not in "".join(capsys.readouterr()) + (tmp_path / "run.json").read_text()


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--write=yaml=x", "not FORMAT=FILE"),
        ("--write=json", "not FORMAT=FILE"),
        ("--write=json=", "the name is empty"),
        ("--write=json=absent/x", "there is no directory"),
        ("--write=json=-", "--format chooses"),
        ("--save=.", "it is a directory"),
        ("--save=new/", "it is a directory"),
        ("--save=link", "a link or a special file"),
        ("--save=fifo", "a link or a special file"),
    ],
)
def test_a_bad_destination_is_refused_before_the_run(option, complaint):
    os.symlink("elsewhere", "link")
    os.mkfifo("fifo")
    with pytest.raises(ProbeError, match=complaint):
        arguments(option)


@pytest.mark.parametrize("lost", ["--save=gone/run.json", "--write=html=gone/report.html"])
@pytest.mark.parametrize(("report", "code"), [(healthy(), 3), (mixed(), 2)], ids=["healthy", "broken"])
def test_a_late_write_failure_is_said_and_is_never_a_success(lost, report, code, capsys):
    os.mkdir("gone")
    args = arguments("--write=junit=j.xml", lost)
    os.rmdir("gone")
    assert output.emit(report, args, silent=True) == code
    first = capsys.readouterr().out.splitlines()[0]
    assert "cannot write" in first
    assert report.summary in first
    assert ElementTree.parse("j.xml").find(".//testcase")[0].tag in ("error", "failure")


@pytest.mark.parametrize(
    ("report", "baseline", "kept"),
    [
        (mixed(), "./base.json", True),
        (replace(mixed(), status="WARNING"), "base.json", True),
        (replace(mixed(), status="UNKNOWN"), None, True),
        (run_of(suite("wn1", proxy="pending")[-1:], status="CRITICAL"), None, True),
        (run_of([], status="CRITICAL"), None, True),
        (mixed(), None, False),
        (run_of(suite("wn9")), "base.json", False),
    ],
)
def test_a_failed_run_never_destroys_the_baseline(report, baseline, kept, capsys):
    save_run(healthy(), "base.json")
    output.emit(report, arguments("--save", "base.json", baseline=baseline))
    assert load_run("base.json") == (healthy() if kept else report)
    assert ("base.rejected.json instead" in capsys.readouterr().out) == kept
    assert not kept or load_run("base.rejected.json") == report


def test_write_never_replaces_the_baseline():
    save_run(healthy(), "base.json")
    args = arguments("--write", "json=base.json", baseline="base.json")
    output.emit(mixed(), args)
    output.emit_error("no pool", args)
    assert load_run("base.json") == healthy()


def test_an_error_refreshes_written_files_but_not_the_saved_run(tmp_path, capsys):
    args = arguments("--write", "prometheus=p.prom", "--save", "run.json", name="gpu")
    output.emit(replace(healthy(), check="gpu"), args, silent=True)
    assert output.emit_error("bad | config\non line 3\x1b", args) == 3
    assert capsys.readouterr().out == "HTCONDOR UNKNOWN: bad / config on line 3\\x1b\n"
    assert 'htcondor_probe_status{check="gpu"} 3.0' in (tmp_path / "p.prom").read_text()
    assert load_run("run.json").status == "OK"


def test_a_usage_error_honours_the_output_options():
    done = run_probe("compare", "--bogus", "--format=json", "--write", "junit=j.xml")
    assert (done.returncode, json.loads(done.stdout)["status"], done.stderr) == (3, "UNKNOWN", "")
    assert ElementTree.parse("j.xml").getroot().get("errors") == "1"
    assert run_probe("compare", "--format", "yaml").stdout.startswith("HTCONDOR UNKNOWN: argument --format")


@pytest.mark.parametrize(
    ("name", "verbose", "shown"), [("text", 0, True), ("json", 1, True), ("nagios", 0, False)]
)
def test_progress_goes_to_standard_error_for_people_only(name, verbose, shown, capsys):
    output.progress(arguments("--format", name, verbose=verbose))("sent \x1b[2J")
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.endswith("s] sent \\x1b[2J\n") if shown else printed.err == ""


@pytest.mark.parametrize(("no_color", "start"), [("", b"\x1b[1;32mHTCONDOR OK"), ("1", b"HTCONDOR OK")])
def test_a_terminal_gets_text(no_color, start):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run(compare_with_itself(healthy()), stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert shown.startswith(start)
    assert b"canary" in shown


def test_a_closed_pipe_changes_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(compare_with_itself(mixed()), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_output_lost_to_a_full_disk_is_no_success():
    with open("/dev/full", "wb") as full:
        done = subprocess.run(compare_with_itself(healthy()), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 3
    assert done.stderr == "htcondor-probe: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize(("name", "expected"), [("text", b"caf\\xe9"), ("html", "caf\xe9".encode())])
def test_an_ascii_locale_is_survived(name, expected):
    command = [*compare_with_itself(replace(healthy(), notes=["caf\xe9"])), "--format", name]
    environment = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert expected in subprocess.run(command, env=environment, capture_output=True, check=True).stdout


def test_plugin_output_loads_no_other_formats_library():
    code = "import sys; from probe.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    done = run_probe(*compare_with_itself(healthy())[-3:], command=[sys.executable, "-c", code])
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "probe.formats.nagios" in loaded
    assert not loaded & {"rich", "jinja2", "prometheus_client", "htcondor2"}


def test_a_usage_error_honours_the_arguments_given_to_main(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["host-program", "--write", "json=theirs.json"])
    assert main(["compare", "--bogus", "--format", "json", "--write=json=ours.json", "--write"]) == 3
    assert json.loads(capsys.readouterr().out)["status"] == "UNKNOWN"
    assert os.listdir() == ["ours.json"]


def test_an_error_fits_the_screen_in_text_but_is_one_line_for_nagios(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    for name, lines in [("text", 3), ("nagios", 1)]:
        output.emit_error("word " * 40, arguments("--format", name))
        assert len(capsys.readouterr().out.splitlines()) == lines


@pytest.mark.parametrize(("terminal", "lines"), [("xterm", 1), ("dumb", 30)])
def test_progress_on_a_terminal_is_one_line_that_is_erased_before_the_report(terminal, lines):
    code = """if True:
        import argparse
        from probe.cli import output
        args = argparse.Namespace(command="check")
        for number in range(30):
            output.progress(args)(f"[bold]canary {number} " + "long " * 30)
        output.emit_error("the end", args)"""
    shown = on_a_terminal([sys.executable, "-c", code], TERM=terminal, NO_COLOR="1")
    before, _, report = shown.partition("HTCONDOR")
    assert "[bold]canary 29" in before
    assert before.count("\n") == lines
    assert before.endswith("\x1b[2K") == (terminal == "xterm")
    assert report == " UNKNOWN: the end\r\n"
