import pytest

from probe.errors import ProbeError
from probe.system.tomlfile import read_toml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "value",
    ["plain", "\u00e9", "\u201cx\u201d \u2013 \u00fc", "\u00b0\u00b5\u00b1", "(?P<a>[^|]{0,3})$%^&*~\u00e9"],
)
def test_a_config_files_values_survive_its_encoding(saved, encoding, value):
    assert read_toml(str(saved(f"key = '{value}'\r\n".encode(encoding)))) == {"key": value}


def test_a_config_file_that_is_no_text_is_refused(saved):
    with pytest.raises(ProbeError, match="not text in UTF-8"):
        read_toml(str(saved(b"key = '\x81\x8d'\n")))
