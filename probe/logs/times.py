"""Compare time stamps without knowing their format, year or zone."""

import re
from functools import lru_cache
from typing import NamedTuple, Optional

DAY = 86_400
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")
_MONTH_AND_DAY = re.compile(r"(?:\d{2,4}-(?=\d+-))?(\d\d?)[/-](\d\d?)")
_EPOCH = re.compile(r"\d{10}(?!\d)")


class Moment(NamedTuple):
    date: str  # MM/DD or as written; "epoch" where `seconds` counts from 1970
    seconds: int


@lru_cache(maxsize=4096)
def moment(stamp: str) -> Optional[Moment]:
    if clock := _CLOCK.search(stamp):
        hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        date = stamp[: clock.start()].rstrip(" T_")
        if day := _MONTH_AND_DAY.match(date):
            date = f"{int(day[1]):02}/{int(day[2]):02}"
        return Moment(date, hours * 3600 + minutes * 60 + seconds)
    epoch = _EPOCH.match(stamp)
    return Moment("epoch", int(epoch[0])) if epoch else None


def seconds_between(one: str, other: str) -> Optional[int]:
    """The gap between two stamps, at most a day if their dates differ, or None if there is no telling."""
    first, second = moment(one), moment(other)
    if not first or not second or (first.date == "epoch") != (second.date == "epoch"):
        return None
    gap = abs(first.seconds - second.seconds)
    if first.date == second.date or len(first.date) != len(second.date):
        return gap
    return DAY - gap  # the least it can be: just either side of midnight
