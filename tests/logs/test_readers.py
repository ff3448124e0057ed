import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probe.errors import ProbeError
from probe.logs import decoding, read_log_text, read_text
from probe.logs.layout import MAX_MESSAGE
from probe.logs.reader import Reader
from probe.logs.sample import Sample
from probe.rules import diagnose
from tests.logs.pastes import PASTES, word_wrap
from tests.rules import samples
from tests.rules.samples import CATALOGUE, FAILURES, LOGS, findings_in, symptoms_in

HEALTHY = [path.read_text() for path in sorted(LOGS.glob("healthy-*/*"))]
WORDLESS = [path.read_text() for path in LOGS.glob("healthy-*/*.testing")]  # known by their stamps alone
ALL_TEXTS = [text for text, _, _ in FAILURES.values()]
LINES = sorted({line for text in ALL_TEXTS + HEALTHY[:4] for line in text.splitlines()})
REASON = "Failed to execute '/scratch/fit.sh'"


def read_chunks(chunks):
    sample = Sample()
    Reader("log", CATALOGUE, sample).read(decoding.line_blocks(chunks, "log"))
    return sample.evidence()


@pytest.mark.parametrize("paste", PASTES)
def test_failures_survive_the_way_they_were_pasted(paste):
    for text, symptom, named in FAILURES.values():
        first = findings_in(PASTES[paste](text))[0]
        assert first.symptom == symptom
        assert named in first.summary


@pytest.mark.parametrize("paste", PASTES)
def test_healthy_logs_stay_quiet_however_they_are_pasted(paste):
    for text in HEALTHY:
        pasted = PASTES[paste](text)
        assert symptoms_in(pasted) == []
        # Quiet proves nothing unless the text was understood, and a failure in it would have been seen.
        reader = Reader("log", CATALOGUE, Sample())
        reader.read(decoding.line_blocks([pasted.encode()], "log"))
        assert reader.saw_htcondor or (paste == "odd stamps" and text in WORDLESS)
        assert symptoms_in(PASTES[paste](f"{text}\n{samples.OLD_OUTPUT_HOLD}")) == ["output-transfer-failed"]


@pytest.mark.parametrize("read", [read_text, read_log_text])
@pytest.mark.parametrize(
    "words",
    [
        "--events=2000 errno=22 MODE=3D",
        "https://data.example.net/get?a=1&amp;b=2 said &lt;h1&gt;",
        "cannot open \u2018in.dat\u2019 \u2013 l\u2019\u00e9t\u00e9\u2026",
        r"C:\temp\n1 \"quoted\" a\/b",
    ],
)
def test_a_real_logs_words_are_quoted_as_they_are(read, words):
    before = "03/03/22 10:00:00 Environment: OMP_NUM_THREADS=20\n"
    assert [each.text for each in read(f"{before}03/03/22 10:00:01 {REASON} {words}\n", "log")] == [
        f"{REASON} {words}"
    ]
    (held,) = read(before + samples.event(12, 81, "Job was held.", f"{REASON} {words}"), "log")
    assert held.text == f"Job was held. {REASON} {words}"


def test_an_ad_whose_line_ends_like_quoted_printable_keeps_its_code():
    assert [each.code for each in read_text("ClusterId=81\nRequestCpus=20\nHoldReasonCode=22\n", "ad")] == [
        22
    ]


@pytest.mark.parametrize("read", [read_text, read_log_text])
def test_a_carriage_return_in_a_line_does_not_shift_the_numbers(read):
    log = f"03/03/22 10:00:00 10%\r50%\r100%\n03/03/22 10:00:01 {REASON}\r\n"
    assert [(each.line, each.text) for each in read(log, "log", first_line=11)] == [(12, REASON)]


def test_the_probes_own_reading_of_a_log_finds_what_a_paste_of_it_gives():
    def found(read, path):
        findings = diagnose(read(path.read_text(), path.name), CATALOGUE)
        return [(f.summary, f.count, f.nodes, [(e.line, e.text) for e in f.evidence]) for f in findings]

    for path in LOGS.glob("*/*"):
        assert found(read_log_text, path) == found(read_text, path), path


def test_text_that_the_probe_read_itself_is_never_repaired():
    log = "Subject: x\n03/03/22 10:00:01 Failed to execute &apos;/scratch/fit.sh&apos;\n"
    assert [each.text for each in read_text(log, "mail")] == [REASON]
    assert REASON not in [each.text for each in read_log_text(log, "log")]


@pytest.mark.parametrize(
    "ad",
    [
        f'ClusterId = 81\nHoldReason = "{REASON}"\nHoldReasonCode = 6\nProcId = 2\n',
        f'[ ClusterId = 81; ProcId = 2; HoldReason = "{REASON}"; HoldReasonCode = 6 ]',
        json.dumps(
            [{"ClusterId": 80}, {"HoldReason": REASON, "HoldReasonCode": 6, "ClusterId": 81, "ProcId": 2}]
        ),
        json.dumps({"ClusterId": 81, "ProcId": 2, "HoldReason": REASON, "HoldReasonCode": 6}, indent=2),
        repr({"ClusterId": 81, "ProcId": 2, "HoldReason": REASON, "HoldReasonCode": 6}),
        '<c>\n<a n="ClusterId"><i>81</i></a>\n<a n="ProcId"><i>2</i></a>\n'
        f'<a n="HoldReason"><s>{REASON}</s></a>\n<a n="HoldReasonCode"><i>6</i></a>\n</c>',
        f" ID OWNER HELD_SINCE CODE/SUB HOLD_REASON\n 81.2 mira 3/3 10:00   6/2   {REASON}\n",
    ],
)
def test_every_spelling_of_a_held_job_reads_alike(ad):
    assert [(each.job, each.code, each.text) for each in read_text(ad, "ad")] == [("81.2", 6, REASON)]


def test_evidence_says_where_it_was_found():
    evidence = read_text(samples.APPEND_SEEK, "StarterLog", first_line=101)[0]
    assert (evidence.line, evidence.kind, evidence.time) == (104, "StarterLog", "03/03/22 10:00:01")
    assert (evidence.job, evidence.version) == ("81.0", "8.8.5")


def test_an_event_is_read_without_its_start_or_its_end():
    header, reason, codes, _ = samples.OLD_OUTPUT_HOLD.splitlines()
    for cut in (f"{header}\n{reason[:90]}", f"{reason}\n{codes}"):
        assert symptoms_in(cut) == ["output-transfer-failed"]


def test_a_log_full_of_failures_keeps_a_sample_and_a_true_count():
    log = "".join(samples.APPEND_SEEK.replace("81.0", f"{job}.0") for job in range(1, 5001))
    evidence = read_text(log + samples.APPEND_SEEK + samples.EARLY_EXIT, "StarterLog")
    assert len(evidence) < 300
    assert [(f.symptom, f.count) for f in diagnose(evidence, CATALOGUE)] == [
        ("stream-setup-failed", 5000),
        ("starter-crashed", 1),
    ]


def test_a_log_without_time_stamps_is_counted_truly():
    (finding,) = findings_in(PASTES["no stamps"](samples.EARLY_EXIT * 500))
    assert finding.count == 500


def test_a_long_message_is_cut_and_an_endless_line_refused():
    (evidence,) = read_text(f"03/03/22 10:00:00 {REASON} {'x' * 100_000}", "log")
    assert len(evidence.text) == MAX_MESSAGE
    with pytest.raises(ProbeError, match="a line of over 8 MiB"):
        read_chunks(iter(lambda: bytes(decoding.BLOCK_SIZE), None))


@settings(max_examples=150)
@given(st.lists(st.one_of(st.sampled_from(LINES), st.text(max_size=30)), max_size=25), st.binary(max_size=8))
def test_any_jumble_is_read_and_quoted_by_a_line_it_has(lines, stray):
    data = (stray + b"\n").join(line.encode() for line in lines)
    evidence = read_chunks([data])
    assert all(1 <= each.line <= data.count(b"\n") + data.count(b"\r") + 1 for each in evidence)
    assert all(f.evidence and f.summary and "\n" not in f.summary for f in diagnose(evidence, CATALOGUE))


@given(st.sampled_from(ALL_TEXTS), st.integers(1, 300), st.sampled_from(["\n", "\r\n"]))
def test_block_boundaries_change_nothing(text, size, newline):
    def essentials(evidence):
        return [(each.line, each.text) for each in evidence]

    data = word_wrap(60)(text).replace("\n", newline).encode()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert essentials(read_chunks(chunks)) == essentials(read_chunks([data]))


@given(st.sampled_from(sorted(FAILURES)), st.integers(40, 130), st.sampled_from(["", "> ", ">> ", "\t"]))
def test_the_symptom_holds_at_any_width_and_depth_of_quoting(name, width, quote):
    text, symptom, _ = FAILURES[name]
    assert (
        symptoms_in("".join(quote + line for line in word_wrap(width)(text).splitlines(True)))[0] == symptom
    )
