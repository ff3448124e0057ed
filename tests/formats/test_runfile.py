import errno
import json
import os
from pathlib import Path

import jsonschema
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probe.errors import ProbeError
from probe.formats import render
from probe.formats.runfile import json_schema, save_run
from probe.logs import saved_runs
from probe.logs.saved_runs import load_run, parse_run
from probe.upgrade import compare_runs
from tests.formats.reports import HOSTILE_REPORTS, healthy, mixed, reports
from tests.harness import PROJECT

PUBLISHED = json.loads((PROJECT / "docs/run.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(PUBLISHED)
VERSION_1 = Path(__file__).with_name("run-version-1.json")


def essence(schema):
    """Without what differs between msgspec releases: the order of alternatives, and limits on keys."""
    if isinstance(schema, dict):
        return {key: essence(value) for key, value in schema.items() if key != "propertyNames"}
    return sorted(map(essence, schema), key=str) if isinstance(schema, list) else schema


def test_the_published_schema_is_current():
    assert essence(json_schema()) == essence(PUBLISHED), "see docs/development.md"


@settings(max_examples=30)
@given(reports(st.text(max_size=8)))
def test_a_report_survives_the_round_trip(report):
    assert parse_run(render("json", report).encode(), "run") == report


@settings(max_examples=30)
@given(HOSTILE_REPORTS)
def test_json_is_ascii_readable_and_follows_the_schema(report):
    output = render("json", report)
    VALIDATOR.validate(json.loads(output))
    assert output.isascii()
    assert parse_run(output, "run").status == report.status


@pytest.mark.parametrize("version", [{}, {"schema": 2}])
def test_the_schema_refuses_what_the_reader_refuses(version):
    assert not VALIDATOR.is_valid({**version, "status": "OK", "summary": ""})


def test_a_run_saved_in_version_1_still_loads_and_compares():
    VALIDATOR.validate(json.loads(VERSION_1.read_text()))
    report = load_run(VERSION_1)
    [failure] = compare_runs(report, report).comparison.old_failures[:1]
    assert (failure.canary, failure.versions) == ("proxy", ["23.9.6"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_run_saved_again_on_windows_loads(encoding):
    assert parse_run(render("json", mixed()).replace("\n", "\r\n").encode(encoding), "run") == mixed()


def test_fields_that_a_later_release_adds_are_ignored():
    assert parse_run(json.dumps({**msgspec.to_builtins(mixed()), "weather": 1}), "run") == mixed()


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b" \n", "is empty"),
        (render("json", mixed()).encode()[:900], "is truncated"),
        (b"HTCONDOR OK: fine", "is not a run saved by htcondor-probe"),
        (b"\x1f\x8b\x08\xff\xfe", "is not a run saved by htcondor-probe"),
        (b"[1]", "is not a run saved by htcondor-probe"),
        (b'{"status": "OK", "summary": ""}', "is not a run saved by htcondor-probe"),
        (b'{"schema": "1"}', "is not a run saved by htcondor-probe"),
        (b'{"schema": 0, "status": "OK", "summary": ""}', "is not a run saved by htcondor-probe"),
        (b'{"a": ' + b"[" * 100_000, "is not a run saved by htcondor-probe"),
        (b'{"schema": 1, "status": "FINE", "summary": ""}', r"is damaged .*\$\.status"),
        (b'{"schema": 2, "verdict": {}}', "is in the newer format 2.*upgrade"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_anything_else_is_refused_by_name(data, complaint):
    with pytest.raises(ProbeError, match=f"^before.json {complaint}"):
        parse_run(data, "before.json")


def test_a_missing_or_oversized_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ProbeError, match=r"cannot read .*absent: No such file"):
        load_run(tmp_path / "absent")
    monkeypatch.setattr(saved_runs, "MAX_RUN_BYTES", 2**20)
    with pytest.raises(ProbeError, match="larger than 1 MiB"):
        load_run("/dev/zero")


def test_a_full_disk_leaves_the_old_run_and_no_draft(tmp_path, mocker):
    path = tmp_path / "run.json"
    save_run(healthy(), path)
    mocker.patch("os.fsync", side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    with pytest.raises(ProbeError, match="No space left"):
        save_run(mixed(), path)
    assert load_run(path) == healthy()
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "run.json"
    save_run(healthy(), path)
    assert path.stat().st_mode & 0o777 == 0o644
    path.chmod(0o600)
    save_run(mixed(), path)
    assert path.stat().st_mode & 0o777 == 0o600
