import re

import msgspec
import pytest

from probe.canaries.planning.library import all_canaries
from probe.canaries.running.description import site_commands
from probe.config import AuditSettings, CanarySettings, Config, StateSettings, load_config
from probe.config.schema import QuarantineSettings
from probe.errors import ProbeError
from tests.harness import PROJECT

SAMPLE = PROJECT / "tests/release/3a20496/config.toml"
EXAMPLE = PROJECT / "deploy" / "config.example.toml"


def load(tmp_path, content):
    path = tmp_path / "probe.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(str(path))


def test_a_version_1_file_opens_whole():
    config = load_config(str(SAMPLE))
    assert (config.pool, config.schedds, config.warning) == ("cm.example.org", ["ap1.example.org"], "300")
    assert site_commands(config.submit, "submit")["MY.ProjectName"] == '"monitoring"'
    assert (config.canaries.shared_dir, config.audit.stale_ad) == ("/nfs/scratch", 660)
    assert all_canaries(config)[-1].name == "cvmfs"
    assert config.catalogue()["cvmfs-down"].severity == "CRITICAL"
    assert config.catalogue().severity("version-skew") == "INFO"


def test_the_example_shows_every_key_and_the_true_defaults(tmp_path):
    assert load_config(str(EXAMPLE)) == Config()
    text = re.sub(r"(?m)^#(?=\S)", "", EXAMPLE.read_text())
    for section in (Config, CanarySettings, AuditSettings, QuarantineSettings, StateSettings):
        for key in section.__struct_fields__:
            assert re.search(rf"(?m)^\[*{key}\b", text), key
    config = load(tmp_path, text)
    assert (config.audit, config.state) == (AuditSettings(stale_ad=660), StateSettings())
    assert (config.quarantine.automatic, config.quarantine.max_fraction) == (
        False,
        QuarantineSettings().max_fraction,
    )
    numbers = {k: v for k, v in msgspec.structs.asdict(CanarySettings()).items() if isinstance(v, int)}
    assert numbers == {key: getattr(config.canaries, key) for key in numbers}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    text = '# équipe\r\nprofile = "full"\r\n[[canary]]\r\nname = "a"\r\nscript = """\r\ntrue\r\necho é"""\r\n'
    config = load(tmp_path, text.encode(encoding))
    assert (config.profile, config.canary[0].script) == ("full", "true\necho é")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timout = 5", "unknown key 'timout'; did you mean 'timeout'?"),
        ("claim-grace = 5", "did you mean 'claim_grace'?"),
        ("[canaries]\nlarge_file = 5", "'canaries.large_file'; did you mean 'large_file_mb'?"),
        ("lease = 30", "it belongs under [canaries]"),
        ('[audit]\nprofile = "full"', "it belongs above the first table"),
        ('[[canary]]\nname = "a"\ninputs = [{ paht = "x" }]', "did you mean 'path'?"),
        ('[[symptom]]\nid = "a"\nremdy = "x"', "did you mean 'remedy'?"),
        ('timeout = "5"', "timeout: expected float, got str"),
        ("timeout = nan", "timeout: expected float"),
        ('profile = "ful"', "profile: 'ful' is not allowed; did you mean 'full'?"),
        ('[canaries]\nfeatures = ["prox"]', "did you mean 'proxy'?"),
        ('[severity]\npool-busy = "warn"', "did you mean 'WARNING'?"),
        ('[[canary]]\nname = "a"\noutputs = [{ path = "../x" }]', "not a plain relative file name"),
        ('[[canary]]\nname = "a"\noutputs = [{ path = "x", size = "huge" }]', "'huge' is not allowed"),
        ("version = 2\nnovelty = 1", "format version 2 needs a newer htcondor-probe"),
        ("pool = cm", "not valid TOML"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("#" * 2**21, "at most 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ProbeError, match=re.escape(message)):
        load(tmp_path, text)
