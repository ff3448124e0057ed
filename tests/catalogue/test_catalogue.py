import re
import shlex

import msgspec
import pytest

from probe.catalogue import Signature, Symptom, load_catalogue, manual
from probe.catalogue.catalogue import ECHO, HARMLESS, ROUTINE
from probe.catalogue.phrases import Phrase, PhraseIndex, repeats_a_repeat
from probe.errors import ProbeError
from probe.logs import read_text
from probe.model import Evidence
from probe.rules import diagnose
from tests.harness import PROJECT
from tests.rules.samples import CATALOGUE, symptoms_in

PHRASES = list(dict.fromkeys([*CATALOGUE.reason_index.phrases, *CATALOGUE.index.phrases]))
SIGNATURES = [(symptom.id, signature) for symptom in CATALOGUE for signature in symptom.signatures]


def site(pattern, **fields):
    return Symptom(id="cvmfs-down", signatures=[Signature(pattern=pattern, **fields)])


def test_every_pattern_has_an_example_that_the_index_finds():
    def has_example(phrase):
        examples = phrase.meaning.signature.examples
        return any(
            phrase.regex.search(e)
            and phrase in [*CATALOGUE.reason_index.candidates(e), *CATALOGUE.index.candidates(e)]
            for e in examples
        )

    assert [phrase.pattern for phrase in PHRASES if not has_example(phrase)] == []


@pytest.mark.parametrize("stamp", ["03/03/22 10:00:00 ", ""])
def test_every_example_is_diagnosed_as_its_symptom(stamp):
    def first(example, signature):
        line = f"HoldReason = {example}" if signature.reasons_only else stamp + example
        if "plugin-result" in signature.only_in:
            return [
                f.symptom
                for f in diagnose([Evidence(text=example, source="", kind="plugin-result")], CATALOGUE)
            ]
        if "event" in signature.only_in:
            line = example if "=" in example else f"009 (081.000.000) 03/03 10:00:00 {example}"
        elif signature.only_in and not stamp:  # only a line with a time stamp is of its log's kind
            line = f"03/03/22 10:00:00 {line}"
        return [
            f.symptom for f in diagnose(read_text(line, next(iter(signature.only_in), "log")), CATALOGUE)
        ][:1]

    wrong = {
        example: first(example, signature)
        for symptom, signature in SIGNATURES
        for example in signature.examples
        if first(example, signature) != [symptom]
    }
    assert wrong == {}


@pytest.mark.parametrize("owner", [ECHO, HARMLESS, ROUTINE])
def test_echoes_and_harmless_reasons_raise_nothing(owner):
    examples = {e for p in PHRASES if p.meaning.symptom == owner for e in p.meaning.signature.examples}
    form = "03/03/22 10:00:00 {}" if owner != HARMLESS else 'HoldReason = "{}"'
    assert examples
    assert [example for example in examples if symptoms_in(form.format(example))] == []


def test_noise_is_no_unexplained_error_and_each_pattern_of_it_has_an_example():
    (noise,) = CATALOGUE.common.noise
    assert [example for example in noise.examples if symptoms_in(f"03/03/22 10:00:00 {example}")] == []
    assert [
        each for each in noise.patterns if not re.search(each, "\n".join(noise.examples), re.I | re.M)
    ] == []


def test_no_pattern_is_tried_on_every_line_or_repeats_a_repeat():
    assert [phrase.pattern for phrase in CATALOGUE.index.phrases if not phrase.words] == []
    assert [phrase.pattern for phrase in PHRASES if repeats_a_repeat(phrase.pattern)] == []


def test_every_symptom_is_complete():
    assert all(symptom_id in CATALOGUE for symptom_id in CATALOGUE.common.precedence)
    for symptom in CATALOGUE:
        assert all((symptom.title, symptom.explanation, symptom.causes, symptom.remedy, symptom.commands))
        assert all(other in CATALOGUE for other in symptom.follows + symptom.refined_by)


def test_no_cause_is_hidden_by_an_earlier_one():
    def found(symptom, cause):
        fit = CATALOGUE.cause(symptom, [Evidence(text=cause.example, source="log")])
        return fit and fit.circumstance

    hidden = [
        cause.example
        for cause in CATALOGUE.common.causes
        if not any(found(symptom, cause) is cause for symptom in cause.symptoms or ["unclassified"])
    ]
    assert hidden == []


def test_a_remedy_is_short_and_repeats_nothing_that_redact_would_mask():
    advice = [*CATALOGUE, *(signature for _, signature in SIGNATURES), *CATALOGUE.common.causes]
    assert [each.remedy for each in advice if len(each.remedy) > 190] == []
    repeated = {name for each in advice for name in re.findall(r"\{(\w+)\}", each.remedy)}
    assert repeated <= {"limit", "used", "most", "request", "kind", "knob", "level", "resource"}


def test_a_code_has_one_meaning():
    common = CATALOGUE.common
    codes = [code for symptom in CATALOGUE for code in symptom.codes + symptom.vague_codes]
    codes += common.harmless_codes + common.neutral_codes
    assert len(codes) == len(set(codes))


def test_the_symptom_page_is_current():
    assert (PROJECT / "docs/symptoms.md").read_text() == manual.markdown(CATALOGUE)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("colou?r bad", "color bad"),
        ("a|bad disk", "a"),
        ("disks? (?:is )?full", "disk full"),
        (r"nfs\.x", "NFS.x"),
    ],
)
def test_the_index_never_hides_a_match(pattern, text):
    assert list(PhraseIndex([Phrase(pattern, "hit", whole_words=False)]).search(f"un{text}ish"))


def test_a_site_symptom_wins_over_a_code_and_is_found_in_logs():
    table = {
        "id": "cvmfs-down",
        "signatures": [{"pattern": r"CVMFS (?P<repo>\S+) unavail", "summary": "{repo}!"}],
    }
    catalogue = load_catalogue([msgspec.convert(table, Symptom)])
    held = Evidence(text="CVMFS sw.example.net unavailable", source="job ad", kind="job-ad", code=26)
    logged = read_text(f"03/03/22 10:00:00 {held.text}", "StartLog", catalogue=catalogue)
    for evidence in ([held], logged):
        assert [(f.symptom, f.summary) for f in diagnose(evidence, catalogue)] == [
            ("cvmfs-down", "sw.example.net!")
        ]


def test_severity_comes_from_the_site_then_the_caller_then_the_symptom():
    strict = load_catalogue(severities={"pool-busy": "CRITICAL"})
    assert strict.finding("pool-busy", "", severity="INFO").severity == "CRITICAL"
    assert CATALOGUE.finding("pool-busy", "", severity="INFO").severity == "INFO"
    assert CATALOGUE.finding("pool-busy", "").severity == "WARNING"


@pytest.mark.parametrize(
    ("symptoms", "severities", "message"),
    [
        ([site("(")], {}, "bad regular expression"),
        ([site(r"(\w+ ?)+x")], {}, "itself repeats"),
        ([site(".*")], {}, "every message"),
        ([site("down", examples=("up",))], {}, "does not match its example"),
        ([Symptom(id="no-match")], {}, "already defined"),
        ([], {"pool-bussy": "INFO"}, "did you mean 'pool-busy'"),
    ],
)
def test_a_mistake_in_a_sites_catalogue_is_named(symptoms, severities, message):
    with pytest.raises(ProbeError, match=message):
        load_catalogue(symptoms, severities)


@pytest.mark.parametrize(
    ("node", "argument"),
    [("wn3; touch $(x) 'y'", "wn3; touch $(x) 'y'"), ("-pool", "HOST"), ("a\nb", "HOST")],
)
def test_values_in_commands_stay_one_argument(node, argument):
    command = CATALOGUE.commands("starter-crashed", node=node)[1]
    assert shlex.split(command, comments=True) == ["condor_fetchlog", argument, "STARTD"]
