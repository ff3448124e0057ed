"""One line for a Checkmk local check."""

import re

from probe.formats.measures import has_measures, measures, plain_number
from probe.formats.wording import age_remark, clip, detail_lines, printable, silence_remark
from probe.model import EXIT_CODES, Report

SUMMARY_BYTES = 240
DETAIL_BYTES = 600
DETAIL_LINES = 30


def render(report: Report) -> str:
    service = " ".join(["HTCondor", *re.findall(r"[A-Za-z0-9_.-]+", report.check)])
    summary = _escaped(report.summary, SUMMARY_BYTES).strip() or report.status
    details = [_escaped(line, DETAIL_BYTES) for line in detail_lines(report)[:DETAIL_LINES]]
    text = "\\n".join([summary + age_remark(report) + silence_remark(report), *details])
    return f'{EXIT_CODES[report.status]} "{service}" {_metrics(report)} {text}\n'


def _metrics(report: Report) -> str:
    if not has_measures(report):
        return "-"
    return "|".join(
        f"{label}={plain_number(value)}" for label, value, _ in measures(report) if value is not None
    )


def _escaped(text: str, size: int) -> str:
    """Checkmk turns a backslash and an n into a line break, and has no way to escape them."""
    return clip(printable(text).replace("\\n", "\\ n"), size)
