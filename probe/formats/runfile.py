"""Write a report to a file, and describe the saved run's JSON."""

import json
import os
from pathlib import Path
from typing import Any, Optional

import msgspec

from probe import formats
from probe.errors import ProbeError
from probe.model import SCHEMA_VERSION, Report
from probe.system.atomic import AnyPath, write_atomically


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
    """Where to save a run that must not replace `path`. The name is fixed, so cron cannot fill a disk."""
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
