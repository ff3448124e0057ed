"""Plugin output for Nagios, Icinga and NRPE."""

import re

from nagiosplugin import Performance

from probe.formats.measures import Measure, has_measures, measures, plain_number
from probe.formats.wording import age_remark, clip, detail_lines, printable, silence_remark
from probe.model import Report

# With the perfdata, the first line stays inside the 1,024 bytes of NRPE's protocol 2.
SUMMARY_BYTES = 240
DETAIL_BYTES = 600
# Nagios keeps 8,192 bytes, and doubles each newline and backslash before it counts.
OUTPUT_BYTES = 8000
_NUMBER = r"-?[0-9]{1,12}(\.[0-9]{1,6})?"
_RANGE = re.compile(rf"@?(({_NUMBER}|~)?:)?({_NUMBER})?")
_CUT = "(cut short: --format text shows everything)"


def render(report: Report) -> str:
    summary = _escaped(report.summary)
    remarks = age_remark(report) + silence_remark(report)
    first = f"HTCONDOR {report.status}: {clip(summary, SUMMARY_BYTES)}{remarks}"
    details = detail_lines(report)
    if len(summary.encode()) > SUMMARY_BYTES:
        details.insert(0, report.summary)
    if has_measures(report):
        first += " | " + " ".join(_perfdata(measure, report) for measure in measures(report))
    lines = [first]
    room = OUTPUT_BYTES - _stored_size(first) - _stored_size(_CUT)
    for detail in details:
        line = clip(_escaped(detail), DETAIL_BYTES)
        room -= _stored_size(line)
        if room < 0:
            lines.append(_CUT)
            break
        lines.append(line)
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    """A pipe on any line would start perfdata."""
    return printable(text).replace("||", "or").replace("|", "/")


def _stored_size(line: str) -> int:
    return len(line.encode()) + line.count("\\") + 2


def _perfdata(measure: Measure, report: Report) -> str:
    limits = (report.warning, report.critical) if measure.label == "turnaround" else ("", "")
    warning, critical = (limit if _RANGE.fullmatch(limit) else "" for limit in limits)
    value, unit = ("U", "") if measure.value is None else (plain_number(measure.value), measure.unit)
    return str(Performance(measure.label, value, unit, warning, critical, "0"))
