import htcondor2
import pytest

from probe.catalogue.codes import JobEvent, code_named, codes_of, is_retried, kind_of, name_of
from tests.rules.samples import CATALOGUE

SPELT_OTHERWISE = {"SUBMITTED": "SUBMIT", "EXECUTING": "EXECUTE"}


@pytest.mark.parametrize("event", JobEvent)
def test_events_have_the_bindings_numbers(event):
    theirs = htcondor2.JobEventType(event.value).name.removeprefix("JOB_")
    assert theirs == SPELT_OTHERWISE.get(event.name, event.name)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("UserRequest", "harmless"),
        ("VacateBase", "harmless"),
        ("ActivationRefusedWorklifeExpired", "harmless"),
        ("StartdRehoming", "harmless"),
        ("JobShouldRequeue", "neutral"),
        ("ActivationRefusedClaimNotFound", "refusal"),
        ("FailedToCheckpoint", "failure"),
        ("startdexception", "failure"),
    ],
)
def test_a_counters_key_tells_its_kind(name, kind):
    assert kind_of(code_named(name)) == kind


def test_a_protocols_counter_is_not_a_code_and_a_new_code_is_a_failure():
    assert (code_named("TransferInputError"), code_named("TransferInputErrorCedar")) == (13, None)
    assert (kind_of(1999), name_of(1999)) == ("failure", "")


def test_no_symptom_claims_a_harmless_code():
    claimed = {code for symptom in CATALOGUE for code in symptom.codes + symptom.vague_codes}
    assert not claimed & (codes_of("harmless") | codes_of("neutral"))


def test_a_missing_plugin_is_retried_and_a_missing_file_is_not():
    assert (is_retried(13, -1001), is_retried(13, 2), is_retried(1007)) == (True, False, True)
