"""The memory's record of a quarantine, against what the collector shows."""

import re

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from probe.bindings.ads.quarantine import QuarantineAd
from probe.quarantine.records import reconciled, setting
from probe.state.memory.episodes import forget
from probe.state.memory.quarantines import QuarantineRecord, all_since, in_force
from probe.state.memory.records import PoolState

NOW = 1_800_000_000
OWN = QuarantineRecord(until=NOW + 900, since=NOW - 100, changed=NOW - 100, id="auto-1", own_id="auto-1")


def ad(until, changed, identifier="", heard=0, ahead=0, **fields):
    """Times are relative to now."""
    return QuarantineAd(
        machine="wn1",
        last_heard_from=NOW + heard,
        my_current_time=NOW + heard + ahead,
        quarantined_until=until and NOW + until + ahead,
        quarantine_changed=changed and NOW + changed + ahead,
        quarantined_since=NOW + changed + ahead,
        quarantine_id=identifier,
        **fields,
    )


def after(shown, record=OWN):
    return reconciled({"wn1": record} if record else {}, [shown], 0, NOW)["wn1"]


def test_an_ad_from_before_the_change_does_not_undo_it():
    assert after(ad(0, 0, heard=-150)) == OWN
    lifted = after(ad(0, -10))
    assert (lifted.closed(NOW), lifted.opened(NOW)) == (False, NOW - 10)
    assert after(ad(900, -100, "auto-1", heard=-50), lifted) == lifted


def test_a_planned_quarantine_that_never_reached_the_worker_is_dropped():
    assert not after(ad(0, 0)).closed(NOW)


def test_a_persons_quarantine_takes_the_place_of_the_checks():
    record = after(ad(500, -10, "1f", quarantined_by="ann@ap"))
    assert (record.own, record.automatic) == (False, False)
    spans = [(each.by, each.until - NOW) for each in all_since({"wn1": record}, 0)]
    assert spans == [("", -10), ("ann@ap", 500)]


def test_a_quarantine_whose_record_is_lost_is_listed_but_is_not_its_own():
    record = after(ad(900, -100, "auto-1"), None)
    assert (in_force({"wn1": record}, NOW)[0].automatic, record.own) == (True, False)


def test_times_are_translated_for_a_worker_whose_clock_is_wrong():
    assert after(ad(900, -100, "auto-1", ahead=7200)).until == NOW + 900
    assert setting(OWN, 5, 7200).split()[2] == str(NOW + 8100)


@given(st.text(st.characters(codec="utf-8"), max_size=200))
def test_any_reason_stays_text_and_comes_back(reason):
    value = setting(QuarantineRecord(until=NOW, id="1f", by="a b", reason=reason), NOW, 0)
    assert re.fullmatch(r"[-A-Za-z0-9 %(),./:=@_]+", value)
    by, *words = value.split()[6:]
    record = after(ad(9, -1, "1f", quarantined_by=by, quarantine_reason=" ".join(words)), None)
    assert (record.by, record.reason) == ("a b", " ".join(reason.split()))


def test_forgetting_a_node_leaves_the_check_its_own_quarantine():
    records = {"own": OWN, "over": replace(OWN, until=NOW - 1), "retired": replace(OWN, id="1f")}
    assert forget(PoolState(quarantines=records), records, NOW)[0].quarantines == {"own": OWN}
