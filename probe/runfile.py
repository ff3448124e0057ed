"""Saved runs: writing them, reading them back, and their JSON Schema."""

import json
import os
from pathlib import Path
from typing import Any, Optional, Union

import msgspec

from probe import formats
from probe.atomic import write_atomically
from probe.errors import ProbeError
from probe.model import SCHEMA_VERSION, Report

MAX_RUN_BYTES = 256 * 2**20

AnyPath = Union[str, Path]


class _Version(msgspec.Struct):
    """Read first, so that a file in a newer format is not called a damaged one."""

    schema: int


def save_run(report: Report, path: AnyPath) -> None:
    """Write the run atomically, or raise ProbeError and leave any old file as it was."""
    write_report(report, "json", path)


def write_report(report: Report, format_name: str, path: AnyPath) -> None:
    """Write the report in any format. A file that is replaced keeps its permissions."""
    data = formats.render(format_name, report).encode()
    try:
        write_atomically(path, data, os.stat(path).st_mode & 0o777 if os.path.isfile(path) else 0o644)
    except OSError as error:
        raise ProbeError(f"cannot write {path}: {error.strerror or error}") from error


def load_run(path: AnyPath) -> Report:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_RUN_BYTES + 1)
    except OSError as error:
        raise ProbeError(f"cannot read {path}: {error.strerror or error}") from error
    return parse_run(data, str(path))


def parse_run(data: Union[bytes, str], source: str) -> Report:
    """Decode a saved run. `source` names it in the ProbeError that anything else raises."""
    if len(data) > MAX_RUN_BYTES:
        raise ProbeError(f"{source} is larger than {MAX_RUN_BYTES // 2**20} MiB, the limit for a saved run")
    if isinstance(data, bytes):
        data = data.decode(json.detect_encoding(data), errors="replace")
    content = data.lstrip("\ufeff").strip().encode(errors="replace")
    if not content:
        raise ProbeError(f"{source} is empty, not a saved run")
    _check_version(content, source)
    try:
        return msgspec.json.decode(content, type=Report)
    except msgspec.DecodeError as error:
        raise ProbeError(f"{source} is damaged or not a saved run: {error}") from error


def _check_version(content: bytes, source: str) -> None:
    foreign = f"{source} is not a run saved by htcondor-probe (--save writes one)"
    if not content.startswith(b"{"):
        raise ProbeError(foreign)
    try:
        version = msgspec.json.decode(content, type=_Version).schema
    except (msgspec.ValidationError, RecursionError) as error:
        raise ProbeError(foreign) from error
    except msgspec.DecodeError as error:
        raise ProbeError(f"{source} is truncated or damaged: {error}") from error
    if version > SCHEMA_VERSION:
        raise ProbeError(
            f"{source} is in the newer format {version}, and this htcondor-probe reads format "
            f"{SCHEMA_VERSION}: upgrade it"
        )
    if version < 1:
        raise ProbeError(foreign)


def same_file(one: AnyPath, other: Optional[AnyPath]) -> bool:
    try:
        return other is not None and os.path.samefile(one, other)
    except OSError:
        return False


def why_keep(path: AnyPath, report: Report, baseline: Optional[AnyPath]) -> str:
    """Why this run must not replace the file at `path`; empty if it may."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return ""
    if report.status == "UNKNOWN" or (report.status != "OK" and same_file(path, baseline)):
        return f"this run is {report.status}"
    if not any(result.outcome in ("passed", "failed") for result in report.canaries):
        return "this run tested nothing"
    return ""


def beside(path: AnyPath) -> Path:
    """Where a run goes when it may not replace `path`. One fixed name, so that cron cannot fill a disk."""
    kept = Path(path)
    return kept.with_name(f"{kept.stem}.rejected{kept.suffix}")


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Report)
    report = schema["$defs"]["Report"]
    report["required"].insert(0, "schema")
    report["properties"]["schema"] = {"const": SCHEMA_VERSION}
    del report["properties"]["probe_version"]["default"]  # or every release would change the schema
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
