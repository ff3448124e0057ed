"""The report for a person at a terminal."""

import io
from collections.abc import Sequence
from typing import Optional, TypeVar

from msgspec.structs import replace
from rich.console import Console
from rich.table import Table
from rich.text import Text

from probe.formats import tables, wording
from probe.formats.wording import clip, location, printable, printable_lines
from probe.model import CanaryResult, Comparison, Evidence, Finding, Report
from probe.system.wrapping import wrap
from probe.wording import count, some, span

STYLES = {
    "OK": "bold green",
    "INFO": "bold cyan",
    "WARNING": "bold yellow",
    "CRITICAL": "bold red",
    "UNKNOWN": "bold magenta",
    "passed": "green",
    "failed": "bold red",
    "pending": "yellow",
    "skipped": "dim",
}
MARKS = {"passed": "pass", "failed": "FAIL", "pending": "pending", "skipped": "skipped"}
USUAL_WIDTH = 100
LABEL_WIDTH = 12
COLUMN_GAP = 3
LONG_QUEUE_SECONDS = 60.0

_Item = TypeVar("_Item")


def render(
    report: Report, *, colour: bool = False, width: Optional[int] = None, verbose: bool = False
) -> str:
    """With a width, all but commands are wrapped. Without, the verdict and log lines stay whole for grep."""
    page = _Page(colour, width, verbose)
    page.verdict(report.status, report.summary + wording.silence_remark(report))
    for label, value in wording.run_facts(report):
        page.prose(f"{label}:", value, len(label) + 2)
    for title, entries in wording.planned_work(report, None if verbose else 10).items():
        page.listing(title, entries)
    if report.command == "validate" or report.comparison:
        page.version_table(tables.version_table(report))
    page.grid(report)
    for finding in page.capped(report.findings, 20):
        page.finding(finding, said=wording.is_headline(finding, report))
    page.left_out(report.findings, 20, "finding")
    page.listing("Skipped nodes", tables.skipped_nodes(report))
    page.listing("Not read", [line for line in wording.unread_lines(report) if line not in page.quoted])
    page.listing("Excused", wording.excuse_lines(report) if verbose else [])
    page.listing("Notes", report.notes + (report.details if verbose else []))
    if report.comparison:
        page.comparison(report.comparison)
    elif report.problems:  # the top may have scrolled away
        page.blank()
        page.verdict(report.status, f"{count(len(report.findings), 'finding')}, shown above")
    return "".join(line.rstrip(" ") + "\n" for line in page.buffer.getvalue().splitlines())


def _text(text: str, style: str = "") -> Text:
    """Wrap the string in a Text, so that rich does not read markup in what a log or an ad says."""
    return Text(printable(text), style=STYLES.get(style, style), overflow="fold")


class _Page:
    def __init__(self, colour: bool, width: Optional[int], verbose: bool) -> None:
        self.width = max(width or USUAL_WIDTH, 40)
        self.on_screen = width is not None
        self.verbose = verbose
        self.quoted: set[str] = set()
        self.buffer = io.StringIO()
        self.console = Console(
            file=self.buffer,
            width=self.width,
            height=25,
            force_terminal=colour,
            color_system="standard" if colour else None,
            no_color=False,
        )

    def capped(self, items: Sequence[_Item], limit: int) -> Sequence[_Item]:
        return items if self.verbose else items[:limit]

    def left_out(self, items: Sequence[object], limit: int, noun: str, indent: int = 2) -> None:
        if not self.verbose and len(items) > limit:
            more = count(len(items) - limit, f"more {noun}")
            self.line(_text(f"{' ' * indent}and {more} (-v shows all)", "dim"))

    def line(self, *parts: Text) -> None:
        """Never wrapped, so that a command can be copied whole."""
        self.console.print(Text.assemble(*parts), soft_wrap=True)

    def blank(self) -> None:
        self.console.print()

    def prose(self, lead: str, text: str, indent: int) -> None:
        for row in wrap(printable(text), self.width - indent):
            self.line(_text(lead.ljust(indent), "dim"), _text(row))
            lead = ""

    def statement(self, lead: str, *parts: Text) -> None:
        """A line that is wrapped on a screen and whole elsewhere."""
        whole = Text.assemble(*parts)
        rows = wrap(whole.plain, self.width - len(lead)) if self.on_screen else [whole.plain]
        end = 0
        for row in rows:
            start = whole.plain.index(row, end)
            end = start + len(row)
            self.line(_text(lead, "dim"), whole[start:end])
            lead = " " * len(lead)

    def verdict(self, status: str, summary: str) -> None:
        self.statement("", _text(f"HTCONDOR {status}", status), _text(f": {summary}"))

    def listing(self, title: str, entries: Sequence[str], limit: int = 15) -> None:
        if entries:
            self.blank()
            self.line(_text(title, "bold"))
            for entry in self.capped(entries, limit):
                self.prose("  -", entry, 4)
            self.left_out(entries, limit, "line")

    def columns(self, labels: list[Text], columns: list[list[Text]]) -> None:
        """A table whose first cells are headers, continued below when it is wider than the terminal."""
        room = self.width - _widest(labels)
        batches: list[list[list[Text]]] = []
        for column in columns:
            if not batches or sum(_widest(c) + COLUMN_GAP for c in [*batches[-1], column]) > room:
                batches.append([])
            batches[-1].append(column)
        for batch in batches:
            table = Table(box=None, padding=(0, COLUMN_GAP, 0, 0), pad_edge=False, header_style="")
            header, *rows = zip(labels, *batch)
            for cell in header:
                table.add_column(cell, overflow="fold")
            for row in rows:
                table.add_row(*row)
            self.blank()
            self.console.print(table)

    def version_table(self, table: tables.VersionTable) -> None:
        columns = []
        for schedd in table.schedds:
            cells = [table.cells[schedd, worker].lines() for worker in table.workers]
            texts = [Text("; ").join(_text(line, outcome) for outcome, line in cell) for cell in cells]
            columns.append([_text(f"schedd {schedd}", "bold"), *texts])
        self.columns([_text("workers", "bold"), *map(_text, table.workers)], columns)

    def grid(self, report: Report) -> None:
        names = tables.canary_names(report)
        extra = {id(result): result for result in tables.extra_node_passes(report)}
        swept = [result for result in report.canaries if id(result) not in extra]
        places = tables.places(replace(report, canaries=swept))
        groups = [[place] for place in places] if len(places) <= 4 else tables.alike(places)
        shown = self.capped(groups, 12)
        keys = {id(group): f" [{index}]" for index, group in enumerate((g for g in shown if g[1:]), 1)}
        columns = [_grid_column(group, keys.get(id(group), ""), names) for group in shown]
        self.columns([_text("canary", "bold"), *map(_text, names)], columns)
        self.left_out(groups, 12, "column", indent=0)
        for group in shown:
            if id(group) in keys:
                members = [place.name for place in group]
                lead = keys[id(group)].strip()
                self.prose(lead, some(members, len(members) if self.verbose else 3), len(lead) + 1)
        self.listing("Also passed", tables.nodes_by_canary(extra.values()))
        self.listing("Not proved", tables.reasons(report))
        self.listing("Passed with a remark", wording.reason_lines(report, "passed"))

    def finding(self, finding: Finding, *, said: bool) -> None:
        """`said` means that the first line already quotes the summary."""
        self.blank()
        self.statement("", _text(finding.severity, finding.severity), _text(f" {finding.symptom}", "bold"))
        self.prose("", "" if said else finding.summary, 2)
        facts = dict(wording.finding_facts(finding, 1000 if self.verbose else 5))
        for label in ("Nodes", "Cost", "Likely"):
            self.prose(f"  {label}", facts.pop(label, ""), LABEL_WIDTH)
        self.prose("  Remedy", finding.remedy, LABEL_WIDTH)
        for index, command in enumerate(finding.commands):
            self.line(_text(("" if index else "  Run").ljust(LABEL_WIDTH), "dim"), _text(command, "cyan"))
        self.quotes("Evidence", finding.evidence, 2 if self.on_screen else 5)  # wrapped lines take more room
        self.quotes("Led to", finding.consequences, 1 if self.on_screen else 3)
        for label, value in facts.items():
            self.prose(f"  {label}", value, LABEL_WIDTH)

    def quotes(self, label: str, evidence: list[Evidence], limit: int) -> None:
        for index, item in enumerate(self.capped(evidence, limit)):
            lead = ("" if index else f"  {label}").ljust(LABEL_WIDTH)
            self.quoted.add(wording.cited(item))
            first, *rest = (row if self.verbose else clip(row, 600) for row in printable_lines(item.text))
            self.statement(lead, _text(f"{location(item)}: ", "magenta"), _text(first))
            for row in self.capped(rest, 6):
                self.statement(" " * (LABEL_WIDTH + 2), _text(row.lstrip()))
            self.left_out(rest, 6, "line", LABEL_WIDTH + 2)
        self.left_out(evidence, limit, "message", LABEL_WIDTH)

    def comparison(self, comparison: Comparison) -> None:
        for title, changes in wording.change_sections(comparison):
            self.listing(title, [change.summary for change in changes])
        self.blank()
        decision = comparison.decision
        if self.on_screen and comparison.regressions:  # the verdict and the list have named them
            decision = f"NO-GO: {count(len(comparison.regressions), 'regression')}, shown above"
        self.statement("", _text(decision, "OK" if comparison.go else "CRITICAL"))


def _widest(cells: list[Text]) -> int:
    return max(line.cell_len for cell in cells for line in cell.split("\n", allow_blank=True))


def _grid_column(group: list[tables.Place], key: str, names: list[str]) -> list[Text]:
    first = group[0]
    header = [_text(tables.group_title(group) + key, "bold")]
    header += [_text(first.version, "dim")] if first.version else []
    header += [_text(f"from {first.schedd}", "dim")] if first.schedd else []
    cells = [Text("\n").join(header)]
    for name in names:
        if name not in first.results:
            cells.append(_text("-", "dim"))
            continue
        outcome = first.results[name].outcome
        slowest = max((place.results[name] for place in group), key=lambda result: result.turnaround or 0.0)
        timing = _timing(slowest) if outcome in ("passed", "failed") else ""
        cells.append(Text.assemble(_text(MARKS[outcome], outcome), _text(timing, "dim")))
    return cells


def _timing(result: CanaryResult) -> str:
    """A long wait for a slot is named, so that it is not read as the time that the canary ran."""
    total = result.turnaround or 0.0
    queued = result.phases.get("match", 0.0 if result.phases else total)
    if queued < LONG_QUEUE_SECONDS:
        return f" {span(total)}" if total else ""
    return f"{f' {span(total - queued)}' if total > queued else ''}, queued {span(queued)}"
