"""FS authentication is relaxed only towards this host, and only if its own HTCondor predates the check."""

import pytest

from probe.bindings.fs_check import binds_fs, old_daemons_here, on_same_host

OWN = "<192.0.2.5:9618?addrs=192.0.2.5-9618+[2001-db8--5]-9618&alias=ap.example.org&noUDP&sock=schedd_1_a>"


@pytest.mark.parametrize(
    "version", ["10.9.0", "23.0.28", "23.10.29", "24.0.21", "24.11.2", "25.0.11", "25.11.0"]
)
def test_releases_without_the_check(version):
    assert not binds_fs(version)


@pytest.mark.parametrize("version", ["24.0.22", "24.12.22", "25.0.12", "25.11.1", "26.0.0", ""])
def test_releases_with_the_check(version):
    assert binds_fs(version)


@pytest.mark.parametrize(
    ("peer", "here"),
    [
        (OWN, True),
        ("<[2001:db8::5]:9618?sock=collector>", True),
        ("192.0.2.5:9619", True),
        ("localhost:9618", True),
        ("192.0.2.6", False),
        ("192.0.2.5, 192.0.2.6", False),
        ("<192.0.2.6:9618?alias=192.0.2.5>", False),
        ("<192.0.2.5:9618?addrs=192.0.2.6-9618>", False),
        ("<192.0.2.5:9618?CCBID=192.0.2.1:9618%231>", False),
        ("", False),
    ],
)
def test_only_this_host_counts(peer, here):
    assert on_same_host(peer, [OWN]) == here
    assert not on_same_host(peer, [])


@pytest.mark.parametrize(("version", "found"), [("23.9.6", [OWN]), ("25.14.1", [])])
def test_the_release_is_read_from_an_address_file(tmp_path, version, found):
    (tmp_path / "schedd").write_text(f"{OWN}\n$CondorVersion: {version} 2024-08-08 $\n$CondorPlatform: x $\n")
    files = {"SCHEDD_ADDRESS_FILE": tmp_path / "schedd", "MASTER_ADDRESS_FILE": tmp_path / "absent"}
    assert old_daemons_here(files) == found
