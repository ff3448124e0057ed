"""A pool's history as one self-contained page: a heat map of nodes by time, and the turnaround."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, Optional

from probe.formats import figures, templates, wording
from probe.model import grouped
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import DAY
from probe.state.memory.views import History, group_across_nodes
from probe.wording import count, natural_order, some, span

COLUMNS = 96
CELL = 7  # pixels
ROW = 13
CHART = 110
MAX_TROUBLED_ROWS = 40
MAX_QUIET_ROWS = 12
MAX_LISTED = 300
# If several marks fall into one cell, the one that comes last here is shown.
MARKS = ("", "proved", "OK", "UNKNOWN", "WARNING", "gone", "CRITICAL")
Cells = tuple[str, ...]


class MapRow(NamedTuple):
    label: str
    remark: str
    shapes: dict[str, str]  # an SVG path for each kind of mark


class Axis(NamedTuple):
    start: float
    end: float

    @property
    def step(self) -> float:
        return (self.end - self.start) / COLUMNS

    def column(self, when: float) -> int:
        return min(COLUMNS - 1, max(0, int((when - self.start) / self.step)))

    def ticks(self) -> list[tuple[int, str]]:
        """The x position and label of each tick, at round times."""
        steps = [60, 300, 900, 3600, 3 * 3600, 6 * 3600, *(days * DAY for days in (1, 2, 7, 14, 28, 91))]
        step = next((step for step in steps if (self.end - self.start) / step <= 8), steps[-1])
        form = "%b %d" if step >= DAY else "%a %H:%M" if step > 3600 else "%H:%M"
        times = (n * step for n in range(math.ceil(self.start / step), math.ceil(self.end / step)))
        return [
            (round((t - self.start) / self.step * CELL), time.strftime(form, time.gmtime(t))) for t in times
        ]


def render(history: History, runs: Sequence[PastRun], nodes: Sequence[str]) -> str:
    first = min([*(run.time for run in runs), *(e.since for e in history.episodes)], default=history.since)
    axis = Axis(min(max(history.since, first), history.until - 60), history.until)
    cells, symptoms = _node_cells(axis, history.episodes, runs, sorted(nodes, key=natural_order))
    troubled = _troubled_rows(cells, symptoms)
    page = templates.fill(
        "history.html",
        history=history,
        axis=axis,
        size={"width": COLUMNS * CELL, "row": ROW, "chart": CHART},
        pool_rows=_pool_rows(axis, history.episodes, runs),
        troubled=troubled[:MAX_TROUBLED_ROWS],
        unshown=len(troubled[MAX_TROUBLED_ROWS:]),
        troubled_nodes=len(symptoms),
        quiet=_quiet_rows({name: row for name, row in cells.items() if name not in symptoms}),
        every=[MapRow(name, some(symptoms.get(name, []), 2), _shapes(row)) for name, row in cells.items()],
        turnaround=_turnaround(axis, runs),
        groups=group_across_nodes(history.episodes)[::-1],
        listed=MAX_LISTED,
        figures=figures,
        closed=wording.quarantine_lines(history.quarantines, 10),
        moment=wording.moment,
    )
    # Pure ASCII prints correctly in any locale.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _paint(row: list[str], first: int, last: int, mark: str) -> None:
    for column in range(first, last + 1):
        row[column] = max(row[column], mark, key=MARKS.index)


def _paint_episode(row: list[str], axis: Axis, episode: Episode) -> None:
    mark = "gone" if episode.symptom == "node-vanished" else episode.severity
    _paint(row, axis.column(episode.since), axis.column(episode.until or axis.end), mark)


def _node_cells(
    axis: Axis, episodes: Sequence[Episode], runs: Sequence[PastRun], nodes: Sequence[str]
) -> tuple[dict[str, Cells], dict[str, list[str]]]:
    rows = {name: [""] * COLUMNS for name in nodes}
    for run in runs:
        column = axis.column(run.time)
        for name in rows.keys() & run.passed:
            rows[name][column] = "proved"
    symptoms: dict[str, dict[str, None]] = defaultdict(dict)
    for episode in episodes:
        if episode.node and episode.node in rows:
            _paint_episode(rows[episode.node], axis, episode)
            symptoms[episode.node][episode.symptom] = None
    return {name: tuple(row) for name, row in rows.items()}, {n: list(s) for n, s in symptoms.items()}


def _troubled_rows(cells: dict[str, Cells], symptoms: dict[str, list[str]]) -> list[MapRow]:
    """One row for each set of nodes that failed at the same times. Current failures come first."""

    def pattern(name: str) -> tuple[Cells, tuple[str, ...]]:
        return tuple("" if mark == "proved" else mark for mark in cells[name]), tuple(symptoms[name])

    alike = grouped((name for name in cells if name in symptoms), pattern)
    ordered = sorted(alike.items(), key=lambda item: (not item[0][0][-1], item[0][0].count("")))
    return [
        MapRow(
            some(names, 1),
            some(found, 2),
            _shapes([max(marks) for marks in zip(*map(cells.__getitem__, names))]),
        )
        for (_, found), names in ordered
    ]


def _quiet_rows(cells: dict[str, Cells]) -> list[MapRow]:
    """Rows for nodes without findings. In a large pool, each row covers a range of names."""
    names, rows = list(cells), []
    size = math.ceil(len(names) / MAX_QUIET_ROWS) if len(names) > 2 * MAX_QUIET_ROWS else 1
    for band in (names[first : first + size] for first in range(0, len(names), size)):
        shares = [column.count("proved") / len(band) for column in zip(*(cells[name] for name in band))]
        bars = "".join(
            f"M{column * CELL} {ROW}v-{math.ceil(share * ROW)}h{CELL}V{ROW}z"
            for column, share in enumerate(shares)
            if share
        )
        proved = sum("proved" in cells[name] for name in band)
        if len(band) == 1:
            rows.append(MapRow(band[0], "" if proved else "not proved", _shapes(cells[band[0]])))
        else:
            label = f"{band[0].split('.')[0]} to {band[-1].split('.')[0]}"
            rows.append(MapRow(label, f"{proved:,} of {len(band):,} proved", {"proved": bars}))
    return rows


def _pool_rows(axis: Axis, episodes: Sequence[Episode], runs: Sequence[PastRun]) -> list[MapRow]:
    statuses = [""] * COLUMNS
    for column, status in {(axis.column(run.time), run.status) for run in runs}:
        _paint(statuses, column, column, status)
    rows: dict[tuple[str, str], list[str]] = defaultdict(lambda: [""] * COLUMNS)
    for episode in episodes:
        if not episode.node:
            _paint_episode(rows[episode.daemon, episode.symptom], axis, episode)
    found = [
        MapRow(place or "the whole pool", symptom, _shapes(row)) for (place, symptom), row in rows.items()
    ]
    return [MapRow("worst status", count(len(runs), "run"), _shapes(statuses)), *found]


def _shapes(row: Sequence[str]) -> dict[str, str]:
    shapes: dict[str, str] = defaultdict(str)
    column = 0
    for mark, same in groupby(row):
        length = len(list(same))
        if mark:
            top, height = (4, ROW - 8) if mark in ("proved", "OK") else (0, ROW)
            shapes[mark] += f"M{column * CELL} {top}h{length * CELL}v{height}h-{length * CELL}z"
        column += length
    return shapes


class Chart(NamedTuple):
    top: float  # seconds
    medians: str  # SVG paths
    slowest: str
    remark: str


def _turnaround(axis: Axis, runs: Sequence[PastRun]) -> Optional[Chart]:
    by_column = grouped((run for run in runs if run.turnaround), lambda run: axis.column(run.time))
    columns = {column: [run.turnaround or 0 for run in alike] for column, alike in by_column.items()}
    if not columns:
        return None
    top = max(map(max, columns.values()))
    medians = slowest = ""
    for column, seconds in columns.items():
        middle, most = (
            round(CHART * (1 - value / top)) for value in (statistics.median(seconds), max(seconds))
        )
        medians += f"M{column * CELL} {CHART}V{min(middle, CHART - 1)}h{CELL - 1}V{CHART}z"
        slowest += f"M{column * CELL + CELL // 2} {middle}V{most}"
    overall = statistics.median(value for seconds in columns.values() for value in seconds)
    return Chart(top, medians, slowest, f"median {span(overall)}, slowest {span(top)}")
