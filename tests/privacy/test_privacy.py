import textwrap

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe.model import CanaryResult, Evidence, Report
from probe.privacy import redact_report, scrub, scrub_report, scrubbed
from tests.rules import samples

SECRET = "9f3c1e7ab2d84056c7e1f09a3b5d2c48e6a7f1903b2c4d5e"
CLAIM = f'<198.51.100.7:9618?sock=startd_1>#1700000000#4#[Encryption="YES";CryptoMethods="AES";]{SECRET}'
SIGNATURE = "Zm9vYmFyU2lnbmF0dXJlMTIzNDU2Nzg5MGFiY2RlZg"
TOKEN = f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtaXJhQGV4YW1wbGUubmV0In0.{SIGNATURE}"


def report_of(*texts):
    return Report(status="CRITICAL", summary="", findings=samples.findings_in(*texts))


@pytest.mark.parametrize(
    "text",
    [
        CLAIM,
        f'ClaimId = "{CLAIM}"',
        f"<198.51.100.7:9618>#1700000000#4#{SECRET}",
        f"Authorization: Bearer {SECRET}",
        f"https://data.example.net/in.dat?authz={SECRET}&x=1",
        f"https://bucket.example.net/a?X-Amz-Signature={SECRET}",
        f"https://mira:{SECRET}@data.example.net/",
        f'TransferKey = "1#{SECRET}"',
        f"AWS_SECRET_ACCESS_KEY={SECRET}",
        f"session key: {SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_goes_and_the_words_around_it_stay(text):
    clean = scrub(f"before {text} failed after")
    assert SECRET[:8] not in clean
    assert clean.startswith("before ")
    assert clean.endswith(" failed after")


@given(st.integers(24, 120), st.integers(0, 30), st.sampled_from(["\n", "\r\n> ", "\\\n", " "]))
def test_a_secret_goes_wherever_the_line_is_broken(width, lead, line_break):
    for text, secret in ((CLAIM, SECRET), (TOKEN, SIGNATURE)):
        pieces = textwrap.wrap(f"{'.' * lead}:{text}", width, break_on_hyphens=False)
        clean = scrub(line_break.join(pieces))
        assert not any(secret[start : start + 6] in clean for start in range(len(secret) - 5))


@pytest.mark.parametrize(
    "text",
    [
        f"in.dat has sha256 {SECRET}",
        "<198.51.100.7:9618>#1700000000#4#... for 443",
        "ap.example.net#81.0#1700000000",
        "they just use a bearer token",
    ],
)
def test_what_is_no_secret_stays(text):
    assert scrub(text) == text


def test_every_string_of_a_report_is_scrubbed():
    canary = CanaryResult(name="basic", reason=TOKEN, evidence=[Evidence(text=CLAIM, source=CLAIM)])
    report = Report(status="OK", summary=CLAIM, canaries=[canary], settings={CLAIM: {"A": TOKEN}})
    printed = msgspec.json.encode(scrub_report(report)).decode()
    assert SECRET not in printed
    assert SIGNATURE not in printed


def test_any_struct_is_scrubbed_and_keeps_its_types():
    class Stored(msgspec.Struct):
        pairs: tuple
        names: set
        by_job: dict

    stored = Stored((1, Evidence(text=TOKEN, source="ad")), {TOKEN}, {81: [TOKEN, None]})
    hidden = Stored((1, Evidence(text="[hidden]", source="ad")), {"[hidden]"}, {81: ["[hidden]", None]})
    assert scrubbed(stored) == hidden


def test_redaction_masks_names_and_keeps_the_diagnosis():
    denied = "03/03/22 11:00:00 PERMISSION DENIED to ola@example.net from host 2001:db8::7 for command 1 (X)"
    home = "Hold reason: Cannot access initial working directory /home/mira/thesis: mira lacks permission"
    report = report_of(samples.NO_GLOBUS, samples.OLD_OUTPUT_HOLD.replace("081", "090"), denied, home)
    redacted = redact_report(report)
    printed = msgspec.json.encode(redacted).decode()
    for private in ("mira", "ola@", "wn3", "example.net", "198.51", "db8", "thesis", "fit.root", "/scratch"):
        assert private not in printed
    assert [f.symptom for f in redacted.findings] == [f.symptom for f in report.findings]
    first = redacted.findings[0]
    assert "libglobus_callout.so.0" in first.summary
    assert any(command.startswith(f"condor_fetchlog {first.nodes[0]} STARTD") for command in first.commands)
