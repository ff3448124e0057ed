"""`nodes`, `history` and `silence`, on a stored memory and with no pool."""

import json
import os
import random
from contextlib import closing

import pytest

from probe.cli.main import main
from probe.config.request import Request
from probe.demo.benchmark_memory import a_year_of_runs
from probe.formats.history_page import render
from probe.model import Report
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import DAY, PoolRecord, PoolState
from probe.state.memory.views import history
from probe.state.model import State
from probe.state.store import Store
from tests.formats.browser import ask
from tests.formats.reports import HOSTILE
from tests.state.memory.pools import START
from tests.state.memory.test_database import from_sample, look


@pytest.fixture
def probe(tmp_path, capsys, mocker):
    """In the sample, wn1 is failing, wn2 was mended, wn3 is diminished, and wn4 is gone and silenced."""
    from_sample(tmp_path)
    mocker.patch("time.time", return_value=START + 660)

    def run(*words, code=0):
        assert main([*words, f"--state-dir={tmp_path}", "--config=/dev/null"]) == code, capsys.readouterr()
        printed = capsys.readouterr().out
        return json.loads(printed) if "--format=json" in words else printed

    return run


def test_nodes_says_what_is_missing_unproved_and_failing(probe):
    assert probe("nodes").splitlines() == [
        "Pool cm.example.org, as seen 60 s ago",
        "4 nodes: 1 gone, 2 with findings, 2 proved in the last day",
        "",
        "NODE             STATE      LAST SEEN    LAST PROVED  LAST WORKED  VERSION",
        "wn4.example.org  gone       11 min ago   never        never        25.0.3",
        "    INFO node-vanished since 2027-01-15 08:04:00 UTC",
        "    silenced until 2027-01-16 08:00:00 UTC: new disk",
        "wn1.example.org  present    60 s ago     11 min ago   never        25.0.3",
        "    CRITICAL exec-failed since 2027-01-15 08:10:00 UTC",
        "wn3.example.org  present    60 s ago     never        never        25.0.3",
        "    WARNING capability-lost since 2027-01-15 08:05:00 UTC",
        "    it has 4 of 8 cores",
        "wn2.example.org  present    60 s ago     60 s ago     never        25.0.3",
    ]
    gone = probe("nodes", "--format=json")["nodes"][0]
    assert (gone["present"], gone["last_seen"], gone["last_proved"]) == (False, START, None)


def test_history_says_from_when_to_when(probe):
    assert probe("history", "--node=WN2").splitlines()[1:] == [
        "Availability: the pool 100%, its cores 54.54% of the watched time",
        "Time: watched for 11 min (0.02% of the period), and not watched for 30 days",
        "Lost: 0.67 core-hours and 0 users' jobs",
        "Costliest causes: exec-failed (0.67 core-hours)",
        "Costliest nodes: wn2.example.org (0.67 core-hours)",
        "3 runs: 2 CRITICAL, 1 WARNING",
        "",
        "2027-01-15 08:00:00 UTC to 2027-01-15 08:05:00 UTC (5 min)",
        "    CRITICAL exec-failed on wn2.example.org",
        "    control fails on wn2.example.org",
    ]
    recent = probe("history", "--since=2m", "--format=json")
    assert [(e["node"][:3], e["until"]) for e in recent["episodes"]] == [
        (n, None) for n in ("wn4", "wn3", "wn1")
    ]
    assert "did you mean" in probe("history", "--node=wn22.example.org", code=3)


def test_a_silence_begins_ends_and_can_be_lifted(probe, mocker):
    made = probe(
        "silence", "wn1", "slot1@WN2.example.org.", "--for=1d12h", "--reason", HOSTILE, "--format=json"
    )
    assert [(s["node"][:3], s["until"] - START) for s in made["silences"]] == [
        ("wn1", 660 + 1.5 * DAY),
        ("wn2", 660 + 1.5 * DAY),
        ("wn4", DAY),
    ]
    assert "\x1b" not in probe("silence") + probe("nodes")
    assert probe("silence", "--lift", "wn[12]").splitlines()[1].startswith("Silenced: wn4.example.org until")
    mocker.patch("time.time", return_value=START + DAY)
    assert probe("silence") == "No node is silenced.\n"


def test_status_shows_a_silence_made_since_the_run(probe, tmp_path):
    request = Request()
    with closing(Store(str(tmp_path), request.account, request.identity())) as store:
        store.save(State(identity=request.identity(), report=Report(status="OK", summary="", started=START)))
    assert [s["reason"] for s in probe("status", "--format=json")["silences"]] == ["new disk"]


def test_status_trusts_no_verdict_from_the_future(probe, tmp_path):
    request, report = Request(), Report(status="OK", summary="", started=START + 1800)
    with closing(Store(str(tmp_path), request.account, request.identity())) as store:
        store.save(State(identity=request.identity(), report=report))
    assert "ahead of this clock" in probe("status", code=3)


def test_a_forgotten_node_leaves_the_list_but_not_the_history(probe):
    assert probe("silence", "--forget", "wn4") == "Forgot wn4.example.org.\nNo node is silenced.\n"
    assert "wn4" not in probe("nodes")
    assert probe("history", "--node=wn4", "--format=json")["episodes"][0]["until"] == START + 660


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["wn1"], "needs an end"),
        (["--for=2d"], "at least one HOST"),
        (["wn1", "--for=0"], "not a duration"),
        (["wn1", "--for=ever"], "not a duration"),
        (["wn1", "--for=400d"], "366 days"),
        (["wn1", "--for=1h", "--lift"], "not allowed with"),
        (["wn1", "--for=1h", "--reason", "x" * 201], "at most 200"),
        (["wn1", "wn9.example.org", "--for=1h"], "no known node"),
        (["wn1", "--lift"], "no silenced node"),
    ],
)
def test_a_mistaken_silence_is_refused_whole(probe, words, message):
    assert message in probe("silence", *words, code=3)
    assert len(probe("silence", "--format=json")["silences"]) == 1


def test_pool_chooses_among_several(probe, tmp_path):
    look(tmp_path, ["far1"], "cm.other.org", host="cm.other.org")
    assert "--pool also shows cm.example.org" in probe("nodes")
    assert "wn1" in probe("nodes", "--pool=cm.example.org:9618")
    assert "knows: cm.example.org, cm.other.org" in probe("nodes", "--pool=nowhere", code=3)


def test_a_missing_or_damaged_memory_is_named_and_left_alone(probe, tmp_path):
    (tmp_path / "memory.sqlite").write_bytes(b"x" * 9000)
    assert "not a database" in probe("nodes", code=3)
    (tmp_path / "memory.sqlite").unlink()
    assert "give the --state-dir" in probe("silence", "wn1", "--for=1h", code=3)
    assert os.listdir(tmp_path) == []


def a_week_of_a_thousand_nodes():
    chance, names = random.Random(1), [f"wn{number}.example.org" for number in range(1, 1001)]

    def episodes(symptom, severity, nodes, since, until, summary, jobs=0):
        times = {"since": START + since * DAY, "until": until and START + until * DAY}
        times["last"] = times["until"] or START + 7 * DAY
        costs = {"cores": 0 if "docker" in summary else 64, "stops_pool": nodes == [None], "jobs_lost": jobs}
        fields = {"severity": severity, "summary": summary, "check": "pool", **times, **costs}
        return [
            Episode(symptom=symptom, node=node, daemon="" if node else "schedd ap", **fields)
            for node in nodes
        ]

    found = [
        *episodes("node-vanished", "WARNING", names[200:240], 1.2, 1.9, "40 of 1,000 nodes are gone"),
        *episodes(
            "starter-crashed", "CRITICAL", names[76:77], 2.5, 3.4, "control fails on wn77.example.org", 440
        ),
        *episodes("daemon-unreachable", "CRITICAL", [None], 4.0, 4.1, "schedd ap cannot be reached"),
        *episodes("execute-dir-unusable", "CRITICAL", names[511:512], 4.6, 4.9, "No space left on device"),
        *episodes("capability-lost", "WARNING", names[900:908], 5.5, None, "8 nodes have no docker"),
    ]
    runs = []
    for number in (*range(900), *range(950, 7 * 288)):
        now = START + number * 300
        current = [e for e in found if e.since <= now < (e.until or now + 1)]
        turn = [*names[number * 4 % 1000 :][:4], *chance.sample(names, 3)]
        runs.append(
            PastRun(
                time=now,
                check="pool",
                status=min((e.severity for e in current), default="OK"),
                turnaround=chance.uniform(6, 14) * (3 if 100 < number % 288 < 190 else 1),
                cores=64_000,
                passed=[name for name in turn if all(name != e.node for e in current)],
            )
        )
    known = PoolState(pool=PoolRecord(name="cm.example.org"))
    return history(known, found, runs, [], (START, START + 7 * DAY)), runs, names


def test_the_page_shows_a_thousand_nodes_on_one_screen_without_relying_on_colour(tmp_path):
    week, runs, names = a_week_of_a_thousand_nodes()
    week.episodes[-1].summary = week.episodes[40].summary = HOSTILE
    question = """{
        troubled: texts("#troubled th[scope=row]"),
        figures: texts(".tiles b"),
        height: page.querySelector("#overview").offsetHeight,
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        every: page.querySelectorAll("#every th[scope=row]").length,
        foreign: page.querySelectorAll("script, [src], [href]").length,
        patterned: ["WARNING", "gone", "UNKNOWN"].map(
            mark => getComputedStyle(page.querySelector(".is-" + mark)).fill.startsWith("url")),
        chart: page.querySelector("#turnaround .median").getBBox().width > 600,
    }"""
    shown = ask(tmp_path, render(week, runs, names), question)
    assert shown.pop("height") < 700
    assert shown == {
        "figures": ["98.53%", "98.1%", "198,451", "440"],
        "troubled": [
            "wn901.example.org and 7 more",
            "wn77.example.org",
            "wn201.example.org and 39 more",
            "wn512.example.org",
        ],
        "overflow": 0,
        "every": 1000,
        "foreign": 0,
        "patterned": [True] * 3,
        "chart": True,
    }


def test_the_page_is_made_from_the_memory(probe):
    page = probe("history", "--format=html")
    assert page.lstrip().startswith("<!DOCTYPE html>") and "4 of 4 nodes had a finding" in page
    assert "0 of 1 node had" in probe("history", "--format=html", "--node=wn2", "--since=1s")


def test_the_benchmark_runs(mocker):
    mocker.patch("probe.demo.benchmark_memory.DAYS", 2)
    works = [work.split(",")[0] for work, _ in a_year_of_runs(1, 0.01)]
    assert works == ["keeping one run of 50 nodes", "status", "nodes", "history", "history page"]


@pytest.mark.parametrize("command", ["nodes", "history", "silence"])
@pytest.mark.parametrize("columns", [80, 56])
def test_a_terminal_gets_every_word_within_its_width(probe, monkeypatch, command, columns):
    probe("silence", "wn1", "--for=2h", "--reason=" + "waiting for the vendor " * 8)
    piped = probe(command)
    monkeypatch.setenv("COLUMNS", str(columns))
    fitted = probe(command)
    assert max(map(len, fitted.splitlines())) <= columns
    assert fitted.split() == piped.split()
