import time

import msgspec
import pytest

from probe.errors import ProbeError
from probe.logs import read_text
from probe.logs.period import period_of
from probe.logs.times import epoch_of
from probe.model import Report
from tests.cli.test_diagnose import symptoms
from tests.rules import samples

NOW = epoch_of("2022-03-14 15:00:00")
TWO_DAYS = (samples.EARLY_EXIT + samples.APPEND_SEEK.replace("03/03/22", "03/05/22")).encode()


@pytest.mark.parametrize(
    ("when", "stamp"),
    [
        ("2h", "2022-03-14 13:00:00"),
        ("1h30m", "2022-03-14 13:30:00"),
        ("90 minutes ago", "2022-03-14 13:30:00"),
        ("2022-03-01", "2022-03-01 00:00:00"),
        ("2022-03-01 9:30", "2022-03-01 09:30:00"),
        ("2022-03-01T09:30:05Z", "2022-03-01T09:30:05Z"),
        ("03/01/22 09:30:05", "2022-03-01 09:30:05"),
        ("09:30", "2022-03-14 09:30:00"),
        ("22:00", "2022-03-13 22:00:00"),
        ("today", "2022-03-14 00:00:00"),
        ("Yesterday 18:00", "2022-03-13 18:00:00"),
        ("2022-03-01 09:30 PST", "2022-03-01T17:30:00Z"),
    ],
)
def test_a_time_is_an_age_a_date_or_both_date_and_time(when, stamp):
    assert period_of(when, None, NOW).since == epoch_of(stamp)


@pytest.mark.parametrize("when", ["", "soon", "2", "5ms", "2022-02-30", "2022-03-01 25:00", "2h x"])
def test_anything_else_is_refused_with_examples(when):
    with pytest.raises(ProbeError, match=r"--until .* is not a time: .*2h"):
        period_of(None, when, NOW)


def test_a_period_that_can_hold_nothing_is_refused():
    with pytest.raises(ProbeError, match="later than --until"):
        period_of("1h", "2h", NOW)
    for since in ("2031-01-01", "2022-03-15", "today 16:00"):
        with pytest.raises(ProbeError, match="in the future"):
            period_of(since, None, NOW)


@pytest.mark.parametrize(
    ("since", "until", "end"),
    [("22:00", "23:00", "13 23:00:00"), ("22:00", "02:00", "14 02:00:00"), ("14:00", "16:00", "14 16:00:00")],
)
def test_a_clock_that_ends_a_period_follows_its_start(since, until, end):
    assert period_of(since, until, NOW).until == epoch_of(f"2022-03-{end}")


def starter_log(failed, *other_stamps):
    """The other stamps come last, beyond what is read at first."""
    lines = [f"{failed} (pid:77) couldn't create dir /scratch/dir_77: Permission denied"]
    lines += [
        f"{stamp} (pid:78) Done setting resource limits"
        for stamp in [failed] * 30_000 * bool(other_stamps) + [*other_stamps]
    ]
    return "\n".join(
        [f"{failed} (pid:77) ** condor_starter (CONDOR_STARTER) STARTING UP", *lines, ""]
    ).encode()


@pytest.mark.parametrize(
    ("stamps", "shown", "doubted"),
    [
        (["04/11/2021 10:00:00", "14/11/2021 10:00:00"], True, False),
        (["04/11/21 10:00:00", "30/11/21 10:00:00"], True, False),
        (["04-11-2021 10:00:00", "14-11-2021 10:00:00"], True, False),
        (["04/11/2021 10:00:00", "04/14/2021 10:00:00"], False, False),
        (["11/04/2021 10:00:00", "14/04/2021 10:00:00"], False, False),
        (["04/11/2021 10:00:00"], True, True),
        (["21/11/04 10:00:00"], True, True),
        (["04/11/21 10:00:00"], False, True),  # HTCondor's own form has the month first
        (["11/12/2021 10:00:00"], True, False),
        (["2021-10-31 21:00:00 PDT"], True, False),
        (["Sun Oct 31 21:00:00 EDT 2021"], True, False),
        (["2021-11-01 08:00:00 JST"], False, False),
        (["2021-11-01 02:00:00 +03"], False, False),
        (["2021-11-01 03:00:00 IST"], True, True),  # India, Ireland or Israel
        (["2021-10-31T23:00:00-0200"], True, False),
        (["2021-11-01T00:30:00+0100"], False, False),
        (["2021-10-19T10:00:00.123456789Z"], False, False),
    ],
)
def test_a_stamp_is_read_by_its_zone_and_by_the_rest_of_its_file(diagnose, saved, stamps, shown, doubted):
    report = diagnose(saved(starter_log(*stamps)), "--since=2021-11-01T00:00Z")
    assert symptoms(report) == ["execute-dir-unusable"] * shown
    assert ["ambiguous" in note for note in report["notes"]] == [True] * doubted


def test_a_word_after_the_stamp_is_no_zone():
    (line,) = read_text("03/03/22 10:00:00 POST Script of node fit failed with status 1", "x.dagman.out")
    assert (line.time, line.text[:4]) == ("03/03/22 10:00:00", "POST")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"starter-crashed", "stream-setup-failed"}),
        (["--since=2022-03-04"], {"stream-setup-failed"}),
        (["--until=2022-03-03"], {"starter-crashed"}),
        (["--since=2022-03-04", "--until=2022-03-05 09:59"], set()),
        (["--since=2h"], set()),
    ],
)
def test_only_failures_in_the_period_count(diagnose, saved, options, expected):
    report = diagnose(saved(TWO_DAYS), *options)
    assert set(symptoms(report)) == expected
    assert expected or (report["status"] == "OK" and " since 20" in report["summary"])


def test_old_failures_crowd_no_new_one_out_of_the_sample(diagnose, saved):
    old = "".join(samples.OLD_OUTPUT_HOLD.replace("081", str(job)) for job in range(100, 400))
    new = samples.OLD_OUTPUT_HOLD.replace("2022-03-03", "2022-03-05")
    (finding,) = diagnose(saved((old + new + old).encode()), "--since=2022-03-04")["findings"]
    assert (finding["count"], finding["jobs"]) == (1, ["81.0"])


def test_a_held_jobs_ad_is_dated_by_its_hold_and_undated_evidence_stays(diagnose, saved):
    ad = "ClusterId = 81\nJobStatus = 5\nHoldReasonCode = 6\n"
    assert symptoms(diagnose(saved(f"{ad}EnteredCurrentStatus = {NOW:.0f}\n".encode()), "--since=2h")) == []
    report = diagnose(saved(ad.encode()), "--since=2h")
    assert symptoms(report) == ["exec-failed"]
    assert "no date" in report["notes"][0]


def test_a_saved_run_is_dated_by_its_start(diagnose, saved):
    findings = [samples.CATALOGUE.finding("stuck-claim", "wn4")]
    for started, expected in ((NOW, []), (time.time(), ["stuck-claim"])):
        run = Report(status="WARNING", summary="", findings=findings, started=started)
        assert symptoms(diagnose(saved(msgspec.json.encode(run)), "--since=2d")) == expected
