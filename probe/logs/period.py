"""The stretch of time that `--since` and `--until` ask about."""

import math
import re
import time
from datetime import date, timedelta
from typing import NamedTuple, Optional

from probe.errors import ProbeError
from probe.logs.times import DAY, ZONE, epoch_of, instants_of

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(?:(second|sec|minute|min|hour|hr|day|week)s?|([smhdw])) ?")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_DATE = r"(?i:today|yesterday)|\d{4}-\d\d?-\d\d?|\d\d?/\d\d?(?:/\d\d(?:\d\d)?)?"
_WHEN = re.compile(
    rf"(?:(?P<date>{_DATE})(?:[ T_]|\Z))?"
    rf"(?P<clock>(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:{ZONE})?)?"
)


class Period(NamedTuple):
    since: float = -math.inf
    until: float = math.inf

    def holds(self, stamp: str) -> bool:
        """Whether the stamp may lie in the period. One without a date always may."""
        return any(self.answers([stamp]))

    def answers(self, stamps: list[str]) -> list[bool]:
        """Whether the period holds each instant that the stamps can mean."""
        return [self.covers(when) for stamp in stamps for when in instants_of(stamp)] or [True]

    def covers(self, when: Optional[float]) -> bool:
        return not when or self.since <= when <= self.until

    def __str__(self) -> str:
        ends = (("since", self.since), ("until", self.until))
        return " and ".join(
            time.strftime(f"{word} %Y-%m-%d %H:%M:%S", time.localtime(end))
            for word, end in ends
            if math.isfinite(end)
        )


def period_of(since: Optional[str], until: Optional[str], now: float) -> Period:
    """A date alone means that whole day, and a time of day alone means its latest occurrence."""
    start = -math.inf if since is None else _instant("--since", since, now, "00:00:00")
    if start > now:
        raise ProbeError(f"--since {since} is in the future")
    period = Period(
        start, math.inf if until is None else _instant("--until", until, now, "23:59:59.999", start)
    )
    if period.since > period.until:
        raise ProbeError(f"--since {since} is later than --until {until}")
    return period


def seconds_in(text: str) -> Optional[float]:
    """The length of an age such as `2h` or `1d12h`, or None if it is no age."""
    age = " ".join(text.lower().split()).removesuffix(" ago")
    if not age or _AGE.sub("", age):
        return None
    return sum(float(number) * _SECONDS[letter or word[0]] for number, word, letter in _AGE.findall(age))


def _instant(option: str, text: str, now: float, clock: str, after: float = -math.inf) -> float:
    text = " ".join(text.split())
    if (age := 0 if text.lower() == "now" else seconds_in(text)) is not None:
        return max(0.0, now - age)
    if text and (when := _WHEN.fullmatch(text)):
        named = (when["date"] or "").lower()
        days_ago = [_DAYS_AGO[named]] if named in _DAYS_AGO else [] if named else [2, 1, 0, -1]
        dates = [str(date.fromtimestamp(now) - timedelta(days)) for days in days_ago] or [named]
        if instants := list(filter(None, (epoch_of(f"{each} {when['clock'] or clock}") for each in dates))):
            past = [each for each in instants if after <= each <= now]
            return (
                max(past) if past else min((each for each in instants if each >= after), default=instants[0])
            )
    raise ProbeError(
        f"{option} {text!r} is not a time: give today, yesterday, an age such as 2h, "
        "a date such as 2025-03-14, or a date and time such as '2025-03-14 09:30'"
    )
