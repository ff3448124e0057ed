"""The stretch of time that `--since` and `--until` ask about."""

import math
import re
import time
from typing import NamedTuple, Optional

from probe.errors import ProbeError
from probe.logs.times import DAY, epoch_of

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(?:(second|sec|minute|min|hour|hr|day|week)s?|([smhdw])) ?")
_DATE = r"\d{4}-\d\d?-\d\d?|\d\d?/\d\d?(?:/\d\d(?:\d\d)?)?"
_WHEN = re.compile(
    rf"(?:(?P<date>{_DATE})(?:[ T_]|\Z))?"
    r"(?P<clock>(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?)?"
)


class Period(NamedTuple):
    since: float = -math.inf
    until: float = math.inf

    def holds(self, stamp: str) -> bool:
        """What has no date is not known to lie outside."""
        return self.covers(epoch_of(stamp))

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
    """A date alone stands for the whole of that day."""
    period = Period(
        -math.inf if since is None else _instant("--since", since, now, "00:00:00"),
        math.inf if until is None else _instant("--until", until, now, "23:59:59.999"),
    )
    if period.since > period.until:
        raise ProbeError(f"--since {since} is later than --until {until}")
    if period.since > now + DAY:  # a log from a zone further east may be hours ahead
        raise ProbeError(f"--since {since} is in the future")
    return period


def seconds_in(text: str) -> Optional[float]:
    """The length of an age such as `2h` or `1d12h`, or None if it is no age."""
    age = " ".join(text.lower().split()).removesuffix(" ago")
    if not age or _AGE.sub("", age):
        return None
    return sum(float(number) * _SECONDS[letter or word[0]] for number, word, letter in _AGE.findall(age))


def _instant(option: str, text: str, now: float, clock: str) -> float:
    text = " ".join(text.split())
    if (age := seconds_in(text)) is not None:
        return max(0.0, now - age)
    if text and (when := _WHEN.fullmatch(text)):
        date = when["date"] or time.strftime("%Y-%m-%d", time.localtime(now))
        if (instant := epoch_of(f"{date} {when['clock'] or clock}")) is not None:
            return instant
    raise ProbeError(
        f"{option} {text!r} is not a time: give an age such as 2h, a date such as 2025-03-14, "
        "or a date and time such as '2025-03-14 09:30'"
    )
