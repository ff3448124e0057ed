"""What readers hand to the judge. It is plain data, so it can be recorded on a site and replayed.

Times are seconds since the epoch, and those that are judged together are all by one clock.
"""

import ipaddress
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal, Optional

from msgspec import Struct

from probe.judge.timers import Wait
from probe.model import POOL_WIDE, DisruptionKind, Evidence


class Place(Struct, frozen=True, omit_defaults=True):
    host: str = ""
    daemon: str = ""  # in lower case, such as "startd"; empty for the whole host
    slot: str = ""  # such as "slot1_3"
    job: str = ""

    def contains(self, other: "Place") -> bool:
        """Whether what happens here happens there too. What is not known matches nothing."""
        if self.host and other.host:
            located = same_host(self.host, other.host)
        else:
            located = self.daemon in POOL_WIDE or bool(self.job and not self.host)
        parts = ((self.daemon, other.daemon), (self.slot, other.slot), (self.job, other.job))
        return located and all(own in ("", theirs) for own, theirs in parts)


class Attempt(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One try of one job on one node, a canary's or a user's."""

    job: str
    schedd: str = ""  # its host
    node: str = ""
    slot: str = ""
    owner: str = ""
    began: float = 0
    ended: Optional[float] = None  # None while it runs
    symptom: str = ""  # of its failure

    def failure(self, now: float, excused_before: int = 0) -> "Failure":
        """An attempt depends on its slot and on its schedd."""
        places = Place(self.node, "startd", self.slot, self.job), Place(self.schedd, "schedd", job=self.job)
        ended = now if self.ended is None else self.ended
        return Failure(self.symptom, places, self.began or ended, ended, excused_before=excused_before)


class Failure(Struct, frozen=True, omit_defaults=True):
    """The question that is put to the judge."""

    symptom: str
    places: tuple[Place, ...]  # where it showed, and then the daemons that it depends on
    began: float  # it arose between these two times
    seen: float
    # For a state that is normal for a time, such as an absence: it has held from `began` to `seen`,
    # and is a failure only once it has outlasted this wait.
    outlasts: Wait = "none"
    excused_before: int = 0  # how often the same try has been excused and repeated
    # Where a message's wording says more than its symptom, these stand in for the symptom's.
    caused_by: Optional[tuple[DisruptionKind, ...]] = None


class Disruption(Struct, frozen=True, omit_defaults=True):
    kind: DisruptionKind
    place: Place
    start: float
    end: Optional[float]  # None if it was not seen to end
    reason: str  # in an admin's words, such as "the node is draining"
    proof: Optional[Evidence] = None


class Contact(Struct, frozen=True):
    """One question to a daemon. One that refuses has answered. For one that is down, only its host has."""

    place: Place
    time: float
    outcome: Literal["answered", "refused", "down", "silent"]


class Facts(Struct, frozen=True, dict=True, omit_defaults=True):
    disruptions: tuple[Disruption, ...] = ()
    contacts: tuple[Contact, ...] = ()

    def disruptions_at(self, place: Place) -> Iterator[Disruption]:
        keys = dict.fromkeys((_label(place.host), place.job, ""))
        return (each for key in keys for each in self._index.get(key, ()) if each.place.contains(place))

    @cached_property
    def _index(self) -> dict[str, list[Disruption]]:
        index = defaultdict(list)
        for each in self.disruptions:
            place = each.place
            index["" if place.daemon in POOL_WIDE else place.job or _label(place.host)].append(each)
        return index


@lru_cache(maxsize=4096)
def same_host(one: str, other: str) -> bool:
    """Whether two names are known to be one host. A short name stands for any of its long forms."""
    short, long = sorted((one.lower().rstrip("."), other.lower().rstrip(".")), key=len)
    return bool(short) and (short == long or (long.startswith(f"{short}.") and not _is_address(long)))


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _label(host: str) -> str:
    return host.partition(".")[0].lower()
