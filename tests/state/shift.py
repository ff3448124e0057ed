"""A scheduled check on a made-up pool: the real memory, state, mail and commands, with a clock to set."""

import json
from contextlib import closing

from probe.check.pool_state import Memory
from probe.check.verdict import decide
from probe.cli.main import main
from probe.config.request import Request
from probe.deadline import Deadline
from probe.formats import View, render
from probe.model import Evidence, Node, Pool, Report
from probe.state import history
from probe.state.memory import losses
from probe.state.store import Store, check_id
from tests.state.memory.pools import CATALOGUE, FOUR, START, survey

BY_HAND = {"name": "", "quiet": False}


def fault(symptom, *nodes, severity="CRITICAL", **fields):
    evidence = [Evidence(text=f"line {n}", source="StarterLog") for n in range(9)]
    return CATALOGUE.finding(
        symptom, f"{symptom} happens", severity=severity, nodes=list(nodes), evidence=evidence, **fields
    )


def schedds_down(*names):
    return fault("daemon-unreachable", severity="WARNING", daemon="schedd", schedds=list(names))


class Shift:
    def __init__(self, folder, mocker, capsys, nodes=FOUR, **flags):
        self.folder, self.nodes, self.now = folder, nodes, START
        self._capsys = capsys
        mocker.patch("time.time", side_effect=lambda: self.now)
        self.run(**flags)

    def run(self, *findings, after=300, **flags):
        """The mail, which is empty if there is no news. The report is kept as `report`."""
        self.now += after
        request = Request(**{"name": "pool", "quiet": True, "no_canaries": True, **flags})
        with closing(Store(str(self.folder), request.account, request.identity())) as store:
            state = store.load()
            last = state.report
            memory = Memory(store, request, Deadline.after(60), last)
            memory.name_pool("cm.example.org")
            memory.observe(survey(self.nodes, self.now), self.now)
            report = Report(
                status="UNKNOWN",
                summary="",
                started=self.now,
                check=check_id(request.identity()),
                findings=[*findings, *losses.vanished(memory.known, CATALOGUE, 900, memory.silenced)],
                nodes=[Node(name=name, cores=8, memory=16000) for name in self.nodes],
                pool=Pool(name="cm.example.org", cores=8 * len(self.nodes)),
                notes=memory.notes,
            )
            unsilenced, report.silences = report.findings, memory.silences
            self.report = report = decide(report, CATALOGUE, wanted_canaries=False, audited=True)
            memory.note_run(report, unsilenced, [], saw_all=True)
            history.add_run(state, report, 1, memory.known.episodes, memory.ended, quiet=request.quiet)
            store.save(state)
        return render("text", report, View(mail=True)) if history.is_news(report, last) else ""

    def command(self, *words):
        main([*words, f"--state-dir={self.folder}"])
        return self._capsys.readouterr().out

    def json(self, *words):
        return json.loads(self.command(*words, "--format=json"))

    def episodes(self):
        """Each one's place, and its minutes if it has ended."""
        return [
            (e["node"] or e["daemon"], e["until"] and (e["until"] - e["since"]) / 60)
            for e in self.json("history")["episodes"]
        ]
