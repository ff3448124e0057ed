"""Remember which shadows and starters a daemon is killing itself, so that their deaths are no crashes."""

import re

from probe.logs.times import seconds_between

_REMEMBERED = 50_000
_DYING_SECONDS = 600  # after that, the pid or the slot may be another's
_PID = re.compile(r"\bpid (\d+)")


class Kills:
    def __init__(self) -> None:
        self._sent: dict[str, str] = {}  # the time, by pid or slot

    def sent(self, victim: str, time: str) -> None:
        if len(self._sent) >= _REMEMBERED:
            self._sent = dict(list(self._sent.items())[_REMEMBERED // 2 :])
        self._sent[victim] = time

    def forget(self, victim: str) -> None:
        self._sent.pop(victim, None)

    def explain(self, death: str, time: str, slot: str = "") -> bool:
        pid = _PID.search(death)
        sent = (self._sent[victim] for victim in (pid and pid[1], slot) if victim in self._sent and victim)
        return any((seconds_between(each, time) or 0) <= _DYING_SECONDS for each in sent)
