import textwrap

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe.cli.main import main
from probe.formats import FORMATS
from probe.logs import read_text
from probe.logs.layout import MAX_MESSAGE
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
        f"fit --db-password 'two {SECRET}' -v",
        f"curl -H 'X-Auth-Token: {SECRET}' -H 'Authorization: Basic {SECRET}'",
        f"A=1 GITHUB_TOKEN={SECRET} DB_PASS=a&{SECRET} MYSQL_PWD='a {SECRET}'",
        f"PGPASSWORD={SECRET};WANDB_KEY={SECRET} PASSWORD_PROD={SECRET}",
        f"clone with ghp_{SECRET}",
        f"( URL file = https://{SECRET}@data.example.net/in.dat )",
        f"s3://mira:p@ss/{SECRET}@data.example.net/in.dat",
        f"redis://:{SECRET}@cache:6379",
        f"https://git.example.net/raw?ref=main&private_token={SECRET[:9]}",
        f"https://data.example.net/in.dat?code={SECRET}&x=1",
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
        "Create_Process(/data/fit,, ...) failed: (errno=13: 'Permission denied')",
        "SCHEDD_ARGS = -f; docker create timed out; Invalid arguments",
        "they just use a bearer token",
        "fit --token-file /etc/tokens/a --password-stdin -p 4 --passes=3 --max-tokens=40",
        "PWD=/scratch BEARER_TOKEN_FILE=/run/bt SEC_TOKEN_DIRECTORY=/etc/tokens bypass=1 monkey=2",
        "condor_token_request -identity probe@example.net -authz READ -token probe",
        "docker://alpine@sha256:77af https://data.example.net:8443/a@b?file=in.dat",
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


def test_scrubbing_leaves_the_catalogues_advice_whole():
    for symptom in samples.CATALOGUE:
        advice = [symptom.title, symptom.explanation, symptom.remedy, *symptom.causes, *symptom.commands]
        assert scrubbed(advice) == advice


@pytest.mark.parametrize(
    "template", ["03/03/22 10:00:00 {}", samples.event(12, 81, "Job was held.", "{}"), 'HoldReason = "{}"']
)
def test_a_secret_goes_before_a_long_message_is_cut(template):
    for length in range(MAX_MESSAGE - 110, MAX_MESSAGE, 9):
        reason = f"Failed to execute '/bin/fit' {'x' * length} https://mira:{SECRET}@data.example.net/"
        (evidence,) = read_text(template.format(reason), "log")
        assert SECRET[:3] not in evidence.text


@pytest.mark.parametrize("name", FORMATS)
def test_a_jobs_secrets_reach_no_format_and_no_saved_run(name, tmp_path, capsys):
    reason = f"Failed to execute 'fit' with arguments -x {SECRET}: (errno=2: 'No such file')"
    (tmp_path / "job.log").write_text(samples.event(12, 81, "Job was held.", reason, "Code 6 Subcode 2"))
    main(["diagnose", str(tmp_path / "job.log"), "--format", name, "--save", str(tmp_path / "run.json")])
    output = capsys.readouterr().out + (tmp_path / "run.json").read_text()
    assert "with arguments [hidden]" in output
    assert SECRET[:6] not in output


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (
            "reading from file /data/Ward 7/scan results.csv: (errno 2) No",
            "reading from file /path-1: (errno 2) No",
        ),
        ("file /data/Notes for Ola (old)/a, b and c.txt: (errno 2)", "file /path-1: (errno 2)"),
        ("working directory /data/Ola's thesis: No such file", "working directory /path-1: No such file"),
        ("seek in /data/my run.out for stream stdout", "seek in /path-1 for stream stdout"),
        ("open C:\\Users\\Ola Berg\\in put.dat failed: 2", "open /path-1 failed: 2"),
        ("move /data/a to /data/b failed: busy", "move /path-1 to /path-2 failed: busy"),
        ("DN '/C=NO/O=Lab, Inc./CN=Ola O'Berg 12' is unmapped", "DN 'subject-1' is unmapped"),
        ("subject = CN=Ola Berg,OU=People,DC=example,DC=org; denied", "subject = subject-1; denied"),
        ("issuer (C = NO, O = Polar Lab, CN = Grid CA)", "issuer (subject-1)"),
        ("peer /CN=Ola Berg", "peer subject-1"),
        ("tern.example.net is down; tern was rebooted", "host-1 is down; host-1 was rebooted"),
        ("cannot connect to gpu-07; see gpu-07.log", "cannot connect to host-1; see host-1.log"),
        ("collector skua:9618 and job auk#81.0#17", "collector host-1:9618 and job host-2#81.0#17"),
        ("STARTER at puffin failed on slot1_2", "STARTER at host-1 failed on slot1_2"),
    ],
)
def test_redaction_masks_the_whole_of_a_name_and_no_more(text, masked):
    assert redact_report(Report(status="OK", summary=text)).summary == masked


@pytest.mark.parametrize(
    "message",
    [
        "Failed to execute '/data/fit' with arguments {}: (errno=2: 'No such file or directory')",
        "Failed to execute '/data/fit' with arguments {}: Exec format error Code 6 Subcode 8",
        "Failed to execute 'fit' with arguments {}: invalid interpreter (/bin/x) specified (errno=2: 'No')",
        "Failed to execute '/data/fit' with\n> arguments {}:\n> (errno=2: 'No such file or directory')",
        "Failed to execute '/data/fit' with arguments {}",
        "About to exec /data/fit {}",
        "About to exec Pre script: /data/fit {}",
        "Using wrapper /opt/wrap to exec /data/fit {}",
        "Attempting to run: /usr/bin/docker {}",
        "Non zero return code 255 from singularity test of /usr/bin/singularity {}",
        "Create_Process(/data/my fit,{}, ...) failed: (errno=13: 'Permission denied')",
        "The full arguments you specified were: {}",
        "Arguments = {}",
        "JavaVMArgs = {}",
        '"Args": {}',
        '<a n="Args"><s>{}</s></a>',
    ],
)
@pytest.mark.parametrize(
    "arguments",
    [
        "plum",
        "-H X-Key:' 'plum",
        '"-c \\"fetch plum\\""',
        "a: (errno=1) plum",
        "a, ...) plum",
        "[hidden] plum",
    ],
)
def test_arguments_are_hidden_however_they_are_quoted_and_the_rest_stays(message, arguments):
    if not message.endswith("arguments {}") or "errno" not in arguments:
        assert scrub(message.format(arguments)) == message.format("[hidden]")
    summary = f"{message.format('[hidden]')} (3 jobs); 1 more finding"
    assert scrub(summary) == summary


def test_the_error_survives_arguments_of_any_length():
    reason = f"Failed to execute '/bin/fit' with arguments {'plum ' * 9000}: (errno=7: 'Too long')"
    (evidence,) = read_text(samples.event(12, 81, "Job was held.", reason), "log")
    assert evidence.text.endswith("'/bin/fit' with arguments [hidden]: (errno=7: 'Too long')")


def test_hiding_arguments_leaves_every_signature_its_examples():
    def best(text):
        return next((sign for sign, _ in samples.CATALOGUE.matches(text)), None)

    for symptom in samples.CATALOGUE:
        for example in (example for each in symptom.signatures for example in each.examples):
            assert best(scrub(example)) == best(example), example


@pytest.mark.parametrize("width", [60, 72, 100])
def test_arguments_that_sound_like_errors_stay_hidden_in_a_wrapped_line(width):
    line = (
        "03/03/22 10:00:00 (81.0) (44): Job 81.0 going into Hold state (code 6,2): Error from slot1@wn1: "
        "Failed to execute '/opt/fit' with arguments -c plum --mode failed to connect plum ERROR: plum "
        "--note Permission denied plum: (errno=2: 'No such file or directory')"
    )
    report = scrub_report(report_of(textwrap.fill(line, width)))
    assert [each.symptom for each in report.findings] == ["exec-failed"]
    assert "plum" not in msgspec.json.encode(report).decode()
