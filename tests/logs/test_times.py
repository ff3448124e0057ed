import calendar
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe.logs.times import DAY, epoch_of, seconds_between

AFTERNOON = calendar.timegm((2022, 3, 14, 15, 9, 26))


@pytest.fixture(autouse=True, scope="module")
def one_hour_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EAST-1")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "stamp",
    [
        "03/14/22 16:09:26",
        "03/14/22\u00a016:09:26",
        "2022-03-14 08:09:26 PDT",
        "3/14/2022 4:09:26 PM",
        "14/03/2022 16:09:26",
        "14.03.2022 16:09:26",
        "22-03-14_16:09:26",
        "2022-03-14 16:09:26",
        "2022-03-14-16:09:26",
        "2022/03/14:16:09:26",
        "2022-03-14T15:09:26Z",
        "2022-03-14T10:09:26-05:00",
        "2022-03-14T20:39:26+0530",
        "20220314T160926",
        "Mon Mar 14 16:09:26 2022",
        "Mon 2022-03-14 15:09:26 UTC",
        "14 March 2022 16:09:26",
        str(AFTERNOON),
    ],
)
def test_every_format_gives_the_same_instant(stamp):
    assert epoch_of(stamp) == AFTERNOON


def test_a_fraction_is_kept():
    assert epoch_of("03/14/22 16:09:26.250") == epoch_of(f"{AFTERNOON}.25") == AFTERNOON + 0.25


@pytest.mark.parametrize("stamp", ["", "16:09:26", "soon", "31/31/22 16:09:26"])
def test_a_stamp_without_a_date_has_no_instant(stamp):
    assert epoch_of(stamp) is None


def test_a_date_without_a_year_is_in_the_last_twelve_months(mocker):
    mocker.patch("time.time", return_value=AFTERNOON)
    assert epoch_of("03/14 16:09:26") == AFTERNOON
    assert epoch_of("Dec 31 23:00:00") == epoch_of("12/31/21 23:00:00")


@pytest.mark.parametrize(
    ("one", "other", "gap"),
    [
        ("01/05/22 23:59:50", "06/20/22 00:00:05", 165 * DAY + 15),
        ("03/03/21 10:00:00", "03/03/22 10:00:00", 365 * DAY),
        ("12/31/21 23:59:50", "2022-01-01 00:00:05", 15),
        ("12/31 23:59:50", "01/01/22 00:00:05", 15),
        ("12/31 23:59:50", "01/01 00:00:05", 15),
        ("03/03 10:00:00", "03/05 10:00:00", 2 * DAY),
        ("23:59:50", "03/03/22 00:00:05", 15),
        ("2022-03-14T15:09:20Z", "03/14/22 16:09:26", 6),
        ("2022-03-14T16:09:20-05:00", "03/14/22 16:09:26", 6),
        ("2022-03-14T16:09:26-05:00", "2022-03-14T16:09:26Z", 5 * 3600),
        (str(AFTERNOON), "03/14/22 16:09:20", 6),
        ("", "03/14/22 16:09:20", None),
    ],
)
def test_the_gap_keeps_the_year_and_the_day(one, other, gap):
    assert seconds_between(one, other) == seconds_between(other, one) == gap


@given(st.from_regex(r"\d{1,4}[/.-]\d\d?([/.-]\d{1,4})? \d\d:\d\d:\d\d(Z|[+-]\d{4})?", fullmatch=True))
def test_no_digits_make_a_stamp_raise(stamp):
    epoch_of(stamp)
    assert seconds_between(stamp, stamp) == 0
