"""Phrases about availability and lost core-hours, for the text and HTML forms of `history`."""

import math
from collections.abc import Sequence
from typing import Optional

from probe.state.memory.availability import Availability, Cost
from probe.state.memory.episode_records import Episode
from probe.wording import count, span


def percent(share: Optional[float]) -> str:
    """Rounded down, so that a period with an outage never reads 100%."""
    return "unknown" if share is None else f"{math.floor(share * 10_000 + 1e-6) / 100:g}%"


def amount(core_hours: float) -> str:
    return f"{core_hours:,.0f}" if core_hours >= 10 else f"{core_hours:.2g}"


def watch(figures: Availability) -> str:
    """How much of the period was covered by checks."""
    if not figures.watched:
        return "never watched"
    share = percent(figures.watched / (figures.watched + figures.unwatched))
    gaps = f", and not watched for {span(figures.unwatched)}" if figures.unwatched else ""
    return f"watched for {span(figures.watched)} ({share} of the period){gaps}"


def availability_facts(figures: Availability) -> list[tuple[str, str]]:
    shares = f"the pool {percent(figures.pool)}, its cores {percent(figures.cores)} of the watched time"
    jobs = count(figures.jobs_lost, "user's job", "users' jobs")
    silenced = f"{amount(figures.core_hours_silenced)} core-hours, not counted above"
    facts = [
        ("Availability", shares if figures.watched else "unknown"),
        ("Time", watch(figures)),
        ("Lost", f"{amount(figures.core_hours_lost)} core-hours and {jobs}"),
        ("Silenced", silenced if figures.core_hours_silenced else ""),
        ("Costliest causes", _costs(figures.causes)),
        ("Costliest nodes", _costs(figures.nodes)),
    ]
    return [(label, value) for label, value in facts if value]


def episode_remarks(group: Sequence[Episode]) -> str:
    jobs = sum(episode.jobs_lost for episode in group)
    remarks = {
        f"{count(jobs, 'job')} lost": jobs,
        "silenced": group[0].silenced,
        "seen only by a run by hand": group[0].by_hand,
    }
    return "".join(f"; {remark}" for remark, applies in remarks.items() if applies)


def _costs(costs: Sequence[Cost]) -> str:
    return ", ".join(
        f"{cost.name} ({amount(cost.core_hours_lost)} core-hours"
        + (f", {count(cost.jobs_lost, 'job')})" if cost.jobs_lost else ")")
        for cost in costs
    )
