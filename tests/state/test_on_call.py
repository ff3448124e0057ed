"""What the person on call gets, and the manager: mail, `status` and `history` over a series of runs."""

from functools import partial

import pytest
from msgspec.structs import replace

from probe.audit.lost_jobs import lost_jobs_commands
from probe.cli.main import main
from probe.config.request import Request
from probe.formats import View, render
from probe.model import Evidence, Excuse, News, Quarantine, Report, UsersJobs
from probe.state import news
from probe.state.last_run import Recorder
from probe.state.memory.availability import availability
from probe.state.memory.episode_records import Episode, PastRun
from probe.state.memory.records import DAY
from tests.formats.reports import STARTED, healthy, mixed
from tests.state.memory.pools import CATALOGUE, FOUR
from tests.state.shift import BY_HAND, Shift, fault, schedds_down


@pytest.fixture
def shift(tmp_path, mocker, capsys):
    return Shift(tmp_path, mocker, capsys)


def test_a_fault_is_one_mail_that_says_what_to_do_and_one_that_says_how_long_it_lasted(shift):
    crash = fault("starter-crashed", "wn2", jobs_lost={"wn2": 7}, users=["alice"], commands=["condor_who"])
    mail = shift.run(crash)
    parts = [
        "New: starter-crashed on wn2",
        "7 jobs of alice lost; 8 of 32 cores",
        "Remedy",
        "condor_who",
        "line 0",
    ]
    assert [mail.index(part) for part in parts] == sorted(mail.index(part) for part in parts)
    assert "line 1" not in mail
    assert [shift.run(replace(crash, severity=each)) for each in ("WARNING", "CRITICAL")] == ["", ""]
    assert "Ended: starter-crashed on wn2, after 15 min; it cost 7 jobs" in shift.run()
    assert shift.run() == ""


@pytest.mark.parametrize("ended_on", [[], ["closed1"]])
@pytest.mark.parametrize("remedy", ["", "word " * 900])
def test_the_mail_for_any_one_fault_fits_24_lines(remedy, ended_on):
    for symptom in CATALOGUE:
        cause = fault(symptom.id, *(f"wn{n}" for n in range(500)), likely="why " * 60, commands=["ls"] * 9)
        cause.jobs_lost = {"wn1": 3}
        report = replace(
            mixed(),
            findings=[replace(cause, remedy=remedy or cause.remedy), *[fault("black-hole-node", "wn1")] * 9],
            notes=["note"] * 9,
            quarantines=[Quarantine(node=f"closed{n}", until=STARTED + n) for n in range(9)],
            news=[News(kind="status"), *[News(kind="ended", symptom="other", places=ended_on)] * 9],
        )
        mail = render("text", report, View(mail=True))
        assert len(mail.splitlines()) <= 24 and "Evidence" in mail, mail


def test_a_recovery_says_how_to_open_a_node_that_a_person_closed():
    closed = [Quarantine(node=node, until=STARTED, automatic=node == "wn2") for node in ("wn1", "wn2", "wn3")]
    ended = [News(kind="ended", symptom="odd", places=["wn1", "wn2"])]
    mail = render("text", replace(healthy(), quarantines=closed, news=ended), View(mail=True))
    assert "To open: htcondor-probe quarantine --lift wn1\n" in mail


def manager_away(severity="WARNING"):
    grace = 960 if severity == "WARNING" else 0
    return fault("daemon-unreachable", severity=severity, daemon="collector", grace=grace)


@pytest.mark.parametrize("standing", [[], [fault("starter-crashed", "wn2")]])
def test_a_managers_reboot_shows_in_the_status_but_is_not_mailed(shift, standing):
    shift.run(*standing)
    assert [shift.run(*standing, manager_away()) for _ in range(3)] == ["", "", ""]
    assert "daemon-unreachable" in shift.command("status")
    assert shift.run(*standing) == ""


def test_a_manager_that_stays_down_is_one_mail_and_its_return_another(shift):
    assert shift.run(manager_away()) == ""
    assert "New: daemon-unreachable on collector," in shift.run(manager_away("CRITICAL"))
    assert shift.run(manager_away()) == ""  # it is back, and has yet to hear from the nodes
    assert "Ended: daemon-unreachable on collector, after 15 min" in shift.run()


def test_a_collector_that_keeps_restarting_is_mailed_when_its_grace_is_over(shift):
    assert [bool(shift.run(manager_away())) for _ in range(6)] == [False] * 4 + [True, False]


def test_a_grace_holds_back_no_other_fault_and_no_critical(shift):
    mail = shift.run(manager_away(), schedds_down("ap2"))
    assert "New: daemon-unreachable on schedd ap2," in mail and "on collector," not in mail
    assert "on collector," in shift.run(replace(manager_away(), severity="CRITICAL"), schedds_down("ap2"))


def test_each_schedd_that_dies_has_its_own_mail_and_episode(shift):
    shift.run(schedds_down("ap2"))
    assert "New: daemon-unreachable on schedd ap3," in shift.run(schedds_down("ap2", "ap3"))
    assert "Ended: daemon-unreachable on schedd ap2, after 10 min" in shift.run(schedds_down("ap3"))
    assert shift.episodes() == [("schedd ap2", 10), ("schedd ap3", None)]
    assert shift.report.failing_since == shift.report.findings[0].since == shift.now - 300


def test_a_node_that_falls_silent_and_then_leaves_the_pool_is_one_fault(shift):
    assert shift.run(fault("daemon-unreachable", "wn4", severity="WARNING", daemon="startd"))
    shift.nodes = FOUR[:3]
    assert shift.run(fault("daemon-unreachable", "wn4", severity="WARNING", daemon="startd")) == ""
    assert (shift.run(after=900), shift.report.findings[0].symptom) == ("", "node-vanished")
    shift.nodes = FOUR
    assert "Ended: node-vanished on wn4, after 25 min" in shift.run()


def test_another_fault_of_the_same_node_and_a_worse_one_are_news(shift):
    skew = fault("clock-skew", "wn1", severity="WARNING")
    shift.run(skew)
    assert "New: black-hole-node on wn1" in shift.run(
        skew, fault("black-hole-node", "wn1", severity="WARNING")
    )
    assert "Worse: black-hole-node on wn1" in shift.run(skew, fault("black-hole-node", "wn1"))


def test_a_failed_canary_and_the_jobs_that_die_beside_it_are_one_fault(shift):
    canary = fault("canary-failed", "wn1", canaries=["cvmfs"])
    jobs = fault("black-hole-node", "wn1", jobs_lost={"wn1": 9})
    assert [bool(shift.run(*found)) for found in ([canary], [canary, jobs], [jobs])] == [True, False, False]
    assert "on wn1, after 15 min; it cost 9 jobs" in shift.run()
    assert "Cost      9 jobs lost" in shift.run(canary, jobs)
    assert shift.run(canary) == ""
    assert "New: starter-crashed" in shift.run(fault("starter-crashed", "wn1", canaries=["control"]))


def test_a_silence_is_not_told_as_a_recovery(shift):
    shift.run(fault("black-hole-node", "wn1"))
    shift.command("silence", "wn1", "--for=1h")
    mail = shift.run(fault("black-hole-node", "wn1"))
    assert "Silenced, and not ended: black-hole-node on wn1" in mail and "Ended" not in mail


def test_a_run_by_hand_neither_replaces_the_scheduled_verdict_nor_leaves_an_episode_open(shift):
    shift.run(schedds_down("ap2"))
    shift.run(after=10, **BY_HAND)
    assert shift.json("status")["status"] == "WARNING"
    shift.run(fault("submit-refused"), after=10, **BY_HAND)
    assert shift.json("status")["status"] == "WARNING"
    assert [minutes is None for _, minutes in shift.episodes()] == [True, False]
    assert shift.run(schedds_down("ap2")) == ""


def test_a_fault_that_a_run_by_hand_found_overtakes_ok_and_dates_the_episode(shift):
    shift.run(fault("black-hole-node", "wn1"), after=60, **BY_HAND)
    assert [shift.json("status", *name)["status"] for name in ([], ["--name=pool"])] == ["CRITICAL", "OK"]
    assert "New: black-hole-node" in shift.run(fault("black-hole-node", "wn1"), after=240)
    shift.run()
    assert shift.episodes() == [("wn1", 9)]


def test_a_run_by_hand_with_the_scheduled_checks_flags_leaves_it_its_mail(shift):
    shift.run(fault("black-hole-node", "wn1"), quiet=False)
    assert "New: black-hole-node" in shift.run(fault("black-hole-node", "wn1"))


def test_status_gives_the_worst_scheduled_check_and_misses_one_that_has_stopped(shift):
    shift.run(schedds_down("ce"), name="element")
    shift.run()
    assert [shift.json("status", *name)["status"] for name in ([], ["--name=pool"])] == ["WARNING", "OK"]
    shift.run(after=7200)
    assert shift.json("status")["summary"].startswith("stale")
    shift.run(after=2 * DAY)
    assert shift.json("status")["status"] == "OK"


def test_an_outage_dates_from_its_first_evidence_and_counts_its_jobs(shift):
    unrelated = fault("clock-skew", "wn1", severity="WARNING")
    for _ in range(6):
        shift.run(unrelated)
    hole = fault("black-hole-node", "wn2", first_seen=shift.now + 300 - 16 * 60, jobs_lost={"wn2": 440})
    shift.run(hole)
    assert shift.report.failing_since == hole.first_seen
    shift.run(replace(hole, nodes=["wn2", "wn3"]), after=60)
    shift.run(after=60)
    assert shift.episodes()[1:] == [("wn2", 18), ("wn3", 1)]
    assert "black-hole-node on wn2; 440 jobs lost" in shift.command("history")
    figure = shift.json("history")["availability"]
    assert (figure["pool"], figure["jobs_lost"]) == (1, 440)
    assert figure["nodes"][0] == {"name": "wn2", "core_hours_lost": 2.4, "jobs_lost": 440}


def test_the_figure_counts_each_core_once_and_keeps_unwatched_and_silenced_time_apart(shift):
    wn1 = [fault("black-hole-node", "wn1"), fault("starter-crashed", "wn1")]
    shift.run(*wn1)
    shift.run(*wn1, fault("daemon-unreachable", daemon="negotiator"))
    shift.command("silence", "wn2", "--for=1h")
    shift.run(fault("black-hole-node", "wn2"))
    shift.run()
    shift.run(after=DAY)
    figure = shift.json("history", "--since=2d")["availability"]
    assert (figure["watched"], figure["unwatched"], figure["pool"]) == (1500, 2 * DAY - 1500, 0.8)
    assert figure["cores"] == pytest.approx(1 - (8 + 32) / (5 * 32 - 8))
    assert figure["core_hours_lost"] == pytest.approx((8 + 32) / 12, abs=0.001)
    assert figure["core_hours_silenced"] == pytest.approx(8 / 12, abs=0.001)
    assert figure["causes"][0]["name"] == "daemon-unreachable"


@pytest.fixture
def losing(tmp_path, mocker, capsys):
    """16 of 21 nodes are gone, and another has been silenced since the last run."""
    shift = Shift(tmp_path, mocker, capsys, [f"wn{number}" for number in range(21)])
    shift.nodes = shift.nodes[:5]
    shift.run()
    shift.run(after=1000)
    shift.command("silence", "wn1", "--for=2d")
    return shift


def assert_nothing_is_lost(shift):
    assert shift.report.status == "CRITICAL" and "128 of 168 cores" in shift.report.summary
    assert [silence.node for silence in shift.report.silences] == ["wn1"]


@pytest.mark.parametrize("kept", [None, 0, 1, 100, 5000, 8192, -10])
def test_an_emptied_or_cut_memory_loses_no_fault_and_no_silence(losing, kept):
    path = losing.folder / "memory.sqlite"
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    for notes_expected in (True, False):
        assert losing.run() == ""
        assert_nothing_is_lost(losing)
        assert bool(losing.report.notes) == notes_expected


@pytest.mark.parametrize("jump", [40 * DAY, 4000 * DAY, -40 * DAY, -3600])
def test_one_run_with_a_wrong_clock_loses_no_fault_and_no_silence(losing, jump):
    before = losing.episodes()
    for after in (jump, 300 - jump, 300):
        assert losing.run(after=after) == ""
        assert_nothing_is_lost(losing)
    assert losing.episodes() == before


def test_a_long_pause_is_believed_in_the_end(losing):
    for after in (40 * DAY, 300, 300):
        losing.run(after=after)
    assert (losing.report.status, losing.report.silences) == ("OK", [])


def test_a_run_that_was_killed_overtakes_ok_once_its_time_is_up(shift):
    shift.now += 300
    recorder(shift).begin()
    assert shift.json("status")["status"] == "OK"
    shift.now += Request.timeout
    assert "killed" in shift.json("status")["summary"]


def test_what_others_found_is_shown_where_it_belongs():
    proof = Evidence(text="draining began", source="StartLog")
    report = replace(
        mixed(),
        excuses=[
            Excuse(symptom="odd", node="wn1", kind="drain", reason="it drained", time=STARTED, proof=proof)
        ],
        quarantines=[Quarantine(node="wn2", until=STARTED, by="ann", reason="bad disk")],
        users_jobs=UsersJobs(jobs=40, nodes=2, latest=STARTED),
    )
    for name in ("text", "nagios", "checkmk", "html", "junit"):
        shown = render(name, report)
        for phrase in ("wn2 until 2027-01-15 08:00:00 UTC, by ann: bad disk", "40 jobs finished", "OpenSSL"):
            assert phrase in shown
    assert ["draining began" in render("text", report, View(verbose=v)) for v in (False, True)] == [
        False,
        True,
    ]
    assert 'by="ann",check="default",node="wn2",reason="bad disk"' in render("prometheus", report)


def recorder(shift):
    return Recorder(Request(name="pool", quiet=True, no_canaries=True, state_dir=str(shift.folder)))


@pytest.mark.parametrize("content", [None, b"", b'{"version": 1, "repo'])
def test_a_lost_report_does_not_leave_the_verdict_to_a_check_that_is_ok(shift, content):
    shift.run(fault("black-hole-node", "wn1"))
    recorder(shift).end(shift.report, is_news=False)
    (path,) = shift.folder.glob("checks/*.json")
    path.unlink() if content is None else path.write_bytes(content)
    shift.run(after=10, name="other")
    shown = shift.json("status")
    assert shown["status"] == "CRITICAL" and "damaged or gone" in shown["notes"][0]


def test_a_record_of_the_last_run_that_is_no_text_is_replaced(shift):
    recorder(shift).end(shift.report, is_news=False)
    (path,) = shift.folder.glob("checks/*.last")
    path.write_bytes(path.read_bytes().replace(b"pool", b"\xff\xfeol"))
    assert shift.json("status")["status"] == "OK"
    recorder(shift).begin()
    assert b"\xff" not in path.read_bytes()


def test_a_verdict_that_cannot_be_stored_is_mailed_once_however_its_summary_is_worded(shift):
    def is_mailed(summary, **options):
        shift.now += 300
        report = Report(status="UNKNOWN", summary=summary, started=shift.now)
        return recorder(shift).end(report, is_news=True, **options)

    assert [is_mailed(f"no canary finished in {seconds} s") for seconds in (170, 171)] == [True, False]
    assert [is_mailed(text, error=text) for text in ("a typo", "a typo", "another")] == [True, False, True]


def test_the_mail_lists_a_second_finding_whose_summary_is_part_of_the_headline():
    first = fault("starter-crashed", "wn1")
    second = replace(fault("stuck-claim", "wn1"), summary=first.summary[:8])
    report = Report(status="CRITICAL", summary=first.summary, findings=[first, second])
    assert "Also CRITICAL stuck-claim" in render("text", report, View(mail=True))


def test_the_run_before_a_period_watches_its_start(shift):
    for _ in range(6):
        shift.run()
    shown = shift.json("history", "--since=12m")
    assert (shown["availability"]["unwatched"], shown["runs"]) == (0, {"OK": 3})


def test_checks_that_start_together_watch_the_time_until_their_next_runs(shift):
    for _ in range(6):
        for name, after in (("pool", 898), ("second", 1), ("third", 1)):
            shift.run(name=name, after=after)
    assert shift.json("history")["availability"]["watched"] == 6 * 900


def test_a_command_names_the_state_directory_that_the_environment_chose(tmp_path, mocker, capsys):
    mocker.patch.dict("os.environ", XDG_STATE_HOME=str(tmp_path))
    shift = Shift(tmp_path / "htcondor-probe", mocker, capsys)
    shift.run(fault("black-hole-node", "wn1", commands=["htcondor-probe silence wn1 --for 4h"]))
    main(["status", "--format=json"])
    assert f"--state-dir {shift.folder} wn1" in capsys.readouterr().out


def test_a_fault_that_two_checks_saw_ends_with_one_mail_from_each(shift):
    for name in ("pool", "second"):
        shift.run(schedds_down("ap2"), name=name, after=150)
    shift.run(name="third", after=0)
    assert shift.episodes() == [("schedd ap2", None)]
    for name in ("pool", "second"):
        assert "Ended: daemon-unreachable on schedd ap2" in shift.run(name=name, after=150)
    assert (shift.run(), shift.episodes()) == ("", [("schedd ap2", 5)])


def test_a_check_with_no_verdict_takes_nothing_from_the_time_that_another_watched():
    def watched(*rounds):
        runs = [
            PastRun(time=300 * turn + order, check=str(order), status=status)
            for turn, statuses in enumerate(rounds)
            for order, status in enumerate(statuses.split())
        ]
        return availability([], runs, (0, 300 * len(rounds)), {}).watched

    assert watched("OK UNKNOWN", "OK UNKNOWN", "OK UNKNOWN") == 900
    assert watched("OK OK", "UNKNOWN UNKNOWN", "OK OK") == 601
    assert watched("OK", "UNKNOWN", "UNKNOWN", "OK") == 600


def test_the_mail_says_when_an_automatic_quarantine_has_ended():
    report = healthy()
    told = news.as_mailed(
        replace(report, quarantines=[Quarantine(node="wn1", until=STARTED, automatic=True)])
    )
    for before in ("OK", "CRITICAL"):
        report.news, after = news.compare(replace(told, status=before), report, {})
        assert "No longer in automatic quarantine: wn1\n" in render("text", report, View(mail=True))
    assert news.compare(after, report, {})[0] == []


def test_faults_that_were_not_seen_do_not_crowd_a_recovery_out_of_the_mail(shift):
    unseen = [fault(each.id, "wn1", canaries=["control"]) for each in list(CATALOGUE)[:6]]
    shift.run(*unseen, fault("clock-skew", "wn2", severity="WARNING"))
    assert "Ended: clock-skew on wn2" in shift.run()


@pytest.mark.parametrize("others", range(5))
@pytest.mark.parametrize("jobs_lost", [{}, {"wn1": 3}])
def test_the_mail_has_the_command_that_lists_the_lost_jobs(others, jobs_lost):
    listing = lost_jobs_commands("ap", ["wn1"], STARTED)
    commands = [*(f"step {number}" for number in range(others)), *listing, "last step"]
    finding = fault("black-hole-node", "wn1", commands=commands, listings=listing[:1], jobs_lost=jobs_lost)
    mail = render("text", replace(mixed(), findings=[finding]), View(mail=True))
    assert (mail.count(listing[0]), sum(command in mail for command in commands)) == (1, 3)
    assert commands[0] in mail


def test_a_fault_with_two_symptoms_begins_once_and_ends_once(shift):
    hole = fault("black-hole-node", "wn2", jobs_lost={"wn2": 62}, first_seen=shift.now + 60)
    run = partial(shift.run, no_canaries=False)
    mail = run(fault("canary-failed", "wn2", canaries=["cvmfs"]), hole, fault("clock-skew", "wn2"))
    assert [line.split()[1] for line in mail.splitlines() if line.startswith("New:")] == [
        "canary-failed",
        "clock-skew",
    ]
    assert [line for line in run().splitlines() if line.startswith("Ended:")] == [
        "Ended: canary-failed on wn2, after 9 min; it cost 62 jobs",
        "Ended: clock-skew on wn2, after 5 min",
    ]


def test_a_recovery_gives_the_episodes_final_cost(shift):
    shift.run(fault("black-hole-node", "wn2", jobs_lost={"wn2": 62}))
    times = {"since": 0, "last": 0, "jobs_lost": 80}
    final = Episode(symptom="black-hole-node", node="wn2", severity="WARNING", summary="", check="", **times)
    (ended, _), _ = news.compare(news.as_mailed(shift.report), healthy(), {}, [final])
    assert (ended.kind, ended.jobs_lost) == ("ended", 80)


def test_a_negotiator_is_not_placed_on_the_schedds_that_miss_it(shift):
    stalled = fault("matching-stalled", daemon="negotiator", schedds=["ap1", "ap2"])
    assert "New: matching-stalled on negotiator, since" in shift.run(stalled)
    assert shift.episodes() == [("negotiator", None)]


def test_history_keeps_the_summary_of_a_faults_worst_time(shift):
    down = fault("daemon-unreachable", daemon="collector")
    shift.run(replace(down, summary="it has no power"))
    shift.run(replace(down, summary="it has restarted", severity="WARNING"))
    assert [each["summary"] for each in shift.json("history")["episodes"]] == ["it has no power"]
