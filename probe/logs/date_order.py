"""Tell from all of a file's dates whether its 03/12/26 is in March, in December or in 2003."""

import re
import time
from collections.abc import Iterable, Iterator
from datetime import date

from probe.logs.times import DAY

_DATE = r"(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)(?=,?[ _T:-]+\d\d?:\d\d)"
_IN_STAMP = re.compile(rf"(?<!\d){_DATE}")
_IN_TEXT = re.compile(rb"(?<![\d/.-])" + _DATE.encode())
_DEFAULT_FORMAT = re.compile(r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d")
_SAMPLED_LINES = 200
_ORDERS = {"/": ("mdy", "dmy", "ymd"), "-": ("ymd", "mdy", "dmy"), ".": ("dmy", "ymd")}


class DateOrder:
    def __init__(self) -> None:
        self._orders = dict(_ORDERS)  # for each separator, the orders that fit every date so far

    def watch_dates(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            lines = block.split(b"\n")  # dates change seldom, so some lines of a large block are enough
            some = b"\n".join([*lines[:: len(lines) // _SAMPLED_LINES + 1], *lines[-_SAMPLED_LINES:]])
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
        if orders[0] == "mdy" and _DEFAULT_FORMAT.match(stamp):
            orders = tuple(order for order in orders if order != "ymd")
        dates = dict.fromkeys(filter(None, (_iso(order, first, second, third) for order in orders)))
        return [stamp.replace(found[0], each) for each in dates] or [stamp]

    def is_default(self, stamp: str) -> bool:
        """Whether the stamp is in HTCondor's default format, and every date in the file fits month first."""
        return self._orders["/"][0] == "mdy" and bool(_DEFAULT_FORMAT.match(stamp))


def _iso(order: str, *parts: str) -> str:
    """The date in ISO form, or an empty string if it does not exist or lies in the future."""
    year, month, day = (int(parts[order.index(letter)]) for letter in "ymd")
    try:
        read = date(year if year > 99 else year + (2000 if year < 70 else 1900), month, day)
    except ValueError:
        return ""
    return read.isoformat() if read <= date.fromtimestamp(time.time() + DAY) else ""
