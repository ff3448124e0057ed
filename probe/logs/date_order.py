"""Tell from all of a file's dates whether its 03/12/26 is in March, in December or in 2003."""

import re
import time
from collections.abc import Iterable, Iterator
from datetime import date

from probe.logs.times import DAY

_DATE = r"(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)(?=,?[ _T:-]+\d\d?:\d\d)"
_IN_STAMP = re.compile(rf"(?<!\d){_DATE}")
_IN_TEXT = re.compile(rb"(?<![\d/.-])" + _DATE.encode())
_HTCONDORS_OWN = re.compile(r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d")
_LINES_SEEN = 200
_USUAL = {"/": ("mdy", "dmy", "ymd"), "-": ("ymd", "mdy", "dmy"), ".": ("dmy", "ymd")}


class DateOrder:
    def __init__(self) -> None:
        self._orders = dict(_USUAL)  # by separator, those that every date so far allows

    def watching(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            lines = block.split(b"\n")  # dates change seldom, so some lines of a large block are enough
            some = b"\n".join([*lines[:: len(lines) // _LINES_SEEN + 1], *lines[-_LINES_SEEN:]])
            for parts in set(_IN_TEXT.findall(some)):
                first, mark, second, third = map(bytes.decode, parts)
                orders = self._orders[mark]
                possible = tuple(order for order in orders if _iso(order, first, second, third))
                self._orders[mark] = possible or orders
            yield block

    def readings(self, stamp: str) -> list[str]:
        """The stamp with each date that it can mean, the likeliest first."""
        found = _IN_STAMP.search(stamp)
        if not found:
            return [stamp]
        first, mark, second, third = found.groups()
        orders = self._orders[mark]
        if orders[0] == "mdy" and _HTCONDORS_OWN.match(stamp):
            orders = tuple(order for order in orders if order != "ymd")
        dates = dict.fromkeys(filter(None, (_iso(order, first, second, third) for order in orders)))
        return [stamp.replace(found[0], each) for each in dates] or [stamp]

    def is_default(self, stamp: str) -> bool:
        """Whether it looks as HTCondor writes by default, month first, and nothing says otherwise."""
        return self._orders["/"][0] == "mdy" and bool(_HTCONDORS_OWN.match(stamp))


def _iso(order: str, *parts: str) -> str:
    """The date, if there is such a day and a log can have been written on it."""
    year, month, day = (int(parts[order.index(letter)]) for letter in "ymd")
    try:
        read = date(year if year > 99 else year + (2000 if year < 70 else 1900), month, day)
    except ValueError:
        return ""
    return read.isoformat() if read <= date.fromtimestamp(time.time() + DAY) else ""
