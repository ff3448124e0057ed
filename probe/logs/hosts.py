"""Tell which host wrote a log line, and which hosts a line names."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from probe.judge.facts import same_host
from probe.logs.landmarks import WORKERS_LOGS, log_directory
from probe.model import Evidence

_BANNER_LINES = 30  # a daemon names its host within so many lines of its start
_ADDRESS = re.compile(r"<\[?([\w.:]+?)\]?:\d+(?:[^\s>]*?[?&]alias=([\w.-]+))?")


class Hosts:
    """The hosts in a set of logs. One that no log names is given its directory, with a final slash."""

    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self._banners: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._in_directory: dict[str, set[str]] = defaultdict(set)
        self._at_address: dict[str, set[str]] = defaultdict(set)
        self._schedds: dict[str, set[str]] = defaultdict(set)
        names = {each.node for each in evidence}
        for each in evidence:
            own = each.node if each.kind in WORKERS_LOGS else ""
            for address, name in _ADDRESS.findall(each.text) if "<" in each.text else ():
                names.add(name)
                self._at_address[address].add(name or address)
                if "command socket at" in each.text:
                    own = name or address
                    self._banners[each.source].append((each.line or 0, own))
            self._in_directory[log_directory(each.source)].add(own)
            self._schedds[log_directory(each.source)].add(each.schedd)
        self._names = sorted(names)
        self._of_directory = lru_cache(maxsize=None)(self._host_of_directory)

    def writer(self, line: Evidence) -> str:
        if banners := self._banners.get(line.source):  # several hosts' logs may be pasted into one file
            ahead = _BANNER_LINES if "STARTING UP" in line.text else 0
            before = bisect_left(banners, (line.line or 0, ""))
            is_next = before < len(banners) and banners[before][0] <= (line.line or 0) + ahead
            return banners[before if is_next else max(before - 1, 0)][1]
        return (line.kind in WORKERS_LOGS and line.node) or self._of_directory(log_directory(line.source))

    def named_in(self, text: str) -> set[str]:
        """The host of the first address in the text, by each name that it has."""
        found = _ADDRESS.search(text)
        return {found[1], *([found[2]] if found[2] else self._at_address[found[1]])} if found else set()

    def schedds_of(self, line: Evidence) -> set[str]:
        """The access point of a worker's line. For a StartLog, those in the StarterLogs beside it."""
        named = {line.schedd} if line.schedd else self._schedds[log_directory(line.source)] - {""}
        return named.union(*(self._at_address[each] for each in named))

    def _host_of_directory(self, directory: str) -> str:
        hosts = self._in_directory[directory] - {""}
        if not hosts:  # it may be named for a host, as wn3/StartLog and wn3.StartLog are
            parts = [part.strip("._-") for part in directory.split("/")]
            hosts = {name for name in self._names if any(same_host(part, name) for part in parts)}
        longest = max(hosts, key=len, default="")
        return longest if hosts and all(same_host(each, longest) for each in hosts) else f"{directory}/"


def is_named(host: str) -> bool:
    return not host.endswith("/")
