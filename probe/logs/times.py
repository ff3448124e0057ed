"""Read time stamps in any of the formats that HTCondor, a site or a log shipper gives them."""

import calendar
import re
import time
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Optional

DAY = 86_400
# The names that `%Z` gives, by hours east of UTC. Of several zones with one name, the first is the default.
_ZONE_NAMES = {
    0: "UTC GMT WET", -8: "PST AKDT", -7: "PDT MST", -6: "MDT CST", -5: "CDT EST COT PET", -4: "EDT AST CLT",
    -3: "ADT BRT ART CLST", -3.5: "NST", -2.5: "NDT", -9: "AKST HDT", -10: "HST", 5.5: "IST",
    1: "CET MET MEZ BST WEST WAT IST", 2: "CEST MEST MESZ EET SAST CAT IST", 3: "EEST MSK EAT IDT", 5: "PKT",
    7: "WIB ICT", 8: "CST HKT SGT AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
    12: "NZST", 13: "NZDT",
}  # fmt: skip
_KNOWN = {name for names in _ZONE_NAMES.values() for name in names.split()}
ZONE = rf"Z\b|(?: (?:UTC|GMT)| ?)[+-]\d\d(?::?\d\d|(?= |$))| (?:{'|'.join(sorted(_KNOWN))})\b"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?: ?(?P<half>[AP])M)?"
    rf"(?P<zone>{ZONE})?"
)
_COMPACT = re.compile(r"(\d{8})[T_-]?(\d\d)(\d\d)(\d\d)(?!\d)")
_EPOCH = re.compile(r"\d{10}(?:\.\d+)?(?!\d)")
_BEFORE_THE_CLOCK = re.compile(r"(?:(?<!\d)(\d{1,4}[/.-]\d\d?[/.-]\d{1,4}|\d{8}):)(?=\d\d:\d\d:\d\d)")
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[/.-]?(?P<month>\d\d?)[/.-]?(?P<day>\d\d?)",
        r"(?P<month>\d\d?)/(?P<day>\d\d?)(?:/(?P<year>\d{4}|\d\d))?",
        r"(?:(?P<year>\d\d)-)?(?P<month>\d\d?)-(?P<day>\d\d?)",
        r"(?P<month>\d\d?)-(?P<day>\d\d?)-(?P<year>\d{4})",
        r"(?P<day>\d\d?)[./-](?P<month>\d\d?)(?:[./-](?P<year>\d{4}|\d\d))?",
        r"(?P<month>[a-z]{3})[a-z]* +(?P<day>\d\d?)(?:,? (?P<year>\d{4}))?",
        r"(?P<day>\d\d?)[ /-](?P<month>[a-z]{3})[a-z]*[ /-](?P<year>\d{4}|\d\d)",
    )
]
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_LEAP_YEAR = 2000


class Moment(NamedTuple):
    date: str  # MM/DD or as written; "epoch" where `seconds` counts from 1970
    seconds: int


class _Stamp(NamedTuple):
    year: Optional[int]
    month: int  # 0 if it has only a clock
    day: int
    seconds: float  # since midnight
    zone: Optional[int] = None  # seconds east of UTC

    def wall_clock(self, year: int) -> float:
        return calendar.timegm((year, self.month, self.day, 0, 0, 0)) + self.seconds

    def epoch(self, year: int) -> float:
        if self.zone is not None:
            return self.wall_clock(year) - self.zone
        minutes, seconds = divmod(self.seconds, 60)
        return time.mktime((year, self.month, self.day, *divmod(int(minutes), 60), 0, 0, 0, -1)) + seconds

    def year_near(self, other: "_Stamp", others_year: int) -> int:
        if self.year:
            return self.year
        months = self.month - other.month
        return others_year + (months < -6) - (months > 6)


def epoch_of(stamp: str) -> Optional[float]:
    """The stamp in seconds since 1970, or None if it has no date.

    One without a zone is in this machine's, and one without a year in the last twelve months.
    """
    parts = _parsed(stamp)
    if not parts or not parts.month:
        return None
    if parts.year:
        return parts.epoch(parts.year)
    tomorrow = time.localtime(time.time() + DAY)  # the writer's zone may be ahead of ours
    is_past = (parts.month, parts.day) <= (tomorrow.tm_mon, tomorrow.tm_mday)
    return parts.epoch(tomorrow.tm_year - (not is_past))


def instants_of(stamp: str) -> list[float]:
    """Like `epoch_of`, for each zone that the stamp's zone name can mean."""
    when, clock = epoch_of(stamp), _CLOCK.search(stamp)
    offsets = _offsets_of(clock["zone"]) if clock and clock["zone"] else [0]
    return [] if when is None else [when + offsets[0] - offset for offset in offsets]


def seconds_between(one: str, other: str) -> Optional[int]:
    """The gap between two stamps, or None if either cannot be read.

    A missing zone, year or date is taken to be the one that gives the smallest gap.
    """
    first, second = _parsed(one), _parsed(other)
    if not first or not second:
        return None
    if not first.month or not second.month:
        gap = abs(int(first.seconds) - int(second.seconds))
        return min(gap, DAY - gap)
    year = first.year_near(second, second.year or _LEAP_YEAR - 1)
    others_year = second.year_near(first, year)
    wall_clock = abs(int(first.wall_clock(year)) - int(second.wall_clock(others_year)))
    if first.zone is None and second.zone is None:
        return wall_clock
    gap = abs(int(first.epoch(year)) - int(second.epoch(others_year)))
    return min(gap, wall_clock) if None in (first.zone, second.zone) else gap


def moment(stamp: str) -> Optional[Moment]:
    if epoch := _EPOCH.match(stamp):
        return Moment("epoch", int(float(epoch[0])))
    parts = _parsed(stamp)
    return parts and Moment(f"{parts.month:02}/{parts.day:02}" if parts.month else "", int(parts.seconds))


def _offsets_of(zone: str) -> list[int]:
    """The seconds east of UTC that a match of ZONE can mean."""
    zone = zone.strip()
    if digits := "".join(filter(str.isdigit, zone)):
        return [(int(digits[:2]) * 3600 + int(digits[2:] or 0) * 60) * (-1 if "-" in zone else 1)]
    if zone in time.tzname:  # this machine's own meaning of the name
        return [-time.timezone if zone == time.tzname[0] else -time.altzone]
    return [int(hours * 3600) for hours, names in _ZONE_NAMES.items() if zone in names.split()] or [0]


@lru_cache(maxsize=4096)
def _parsed(stamp: str) -> Optional[_Stamp]:
    stamp = " ".join(stamp.split())
    if epoch := _EPOCH.match(stamp):
        utc = time.gmtime(float(epoch[0]))
        return _Stamp(utc.tm_year, utc.tm_mon, utc.tm_mday, float(epoch[0]) % DAY, 0)
    if compact := _COMPACT.match(stamp):
        stamp = "{} {}:{}:{}".format(*compact.groups())
    elif stamp.count(":") > 2:
        stamp = _BEFORE_THE_CLOCK.sub(r"\1 ", stamp)
    clock = _CLOCK.search(stamp)
    if not clock:
        return None
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "P")
    seconds = (
        hour * 3600 + int(clock["minute"]) * 60 + float(f"{clock['second'] or 0}.{clock['fraction'] or 0}")
    )
    year, month, day = _date(stamp[: clock.start()])
    if not year and (last := re.search(r" ((?:19|20)\d\d)\Z", stamp)):  # as `date` prints it
        year = int(last[1])
    return _Stamp(year, month, day, seconds, _offsets_of(clock["zone"])[0] if clock["zone"] else None)


@lru_cache(maxsize=1024)
def _date(text: str) -> tuple[Optional[int], int, int]:
    """The year, month and day, by the first format that gives a valid date."""
    text = _WEEKDAY.sub("", text.rstrip(" T_,-").lower())
    for pattern in _DATES:
        if match := pattern.fullmatch(text):
            year = int(match["year"]) if match["year"] else None
            if year is not None and year < 100:
                year += 2000 if year < 70 else 1900
            try:
                month = int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"]) + 1
                date = datetime(year or _LEAP_YEAR, month, int(match["day"]))
            except ValueError:
                continue
            if date.year >= 1970:
                return year, date.month, date.day
    return None, 0, 0
