"""Logs as they are kept and sent: directories, links, compression and archives."""

import gzip
import io
import lzma
import os
import shutil
import socket
import sys
import tarfile
import zipfile

import pytest
from xopen import xopen

from probe.logs import archives, files
from tests.cli.test_diagnose import EARLY_EXIT, symptoms
from tests.rules.samples import LOGS

FAULT = LOGS / "execute-dir-25.14"
HEALTHY = (LOGS / "healthy-25.14/StartLog").read_bytes()


def tar_of(members, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, data
                archive.addfile(entry)
            else:
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def zstd_of(data):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as stream:
        stream.write(data)
    return packed.getvalue()


PACKINGS = {
    "tar": tar_of,
    "tar.gz": lambda members: tar_of(members, "w:gz"),
    "tar.bz2": lambda members: tar_of(members, "w:bz2"),
    "tar.xz": lambda members: tar_of(members, "w:xz"),
    "tar.zst": lambda members: zstd_of(tar_of(members)),
    "zip": zip_of,
    "zip.gz": lambda members: gzip.compress(zip_of(members)),
    "tar in zip": lambda members: zip_of({"wn3.tgz": tar_of(members, "w:gz")}),
    "zip in tar": lambda members: tar_of({"wn3.zip": zip_of(members)}),
    "backwards": lambda members: tar_of(dict(reversed(members.items()))),
}


def essentials(report):
    def quoted(evidence):
        return [(os.path.basename(each["source"]), each["line"], each["text"]) for each in evidence]

    return report["status"], [
        (
            each["summary"],
            each["count"],
            each["nodes"],
            quoted(each["evidence"]),
            quoted(each["consequences"]),
        )
        for each in report["findings"]
    ]


@pytest.mark.parametrize("packing", PACKINGS)
def test_an_archive_gives_what_its_directory_gives(diagnose, saved, monkeypatch, tmp_path, packing):
    data = PACKINGS[packing]({f"log/{path.name}": path.read_bytes() for path in sorted(FAULT.iterdir())})
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    expected = essentials(diagnose(FAULT))
    assert expected[0] == "CRITICAL"
    assert essentials(diagnose(saved(data))) == essentials(diagnose("-")) == expected
    assert os.listdir(tmp_path) == ["saved"]


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_healthy_archive_is_ok_only_while_it_is_whole(diagnose, saved, packing):
    members = {
        "StartLog": HEALTHY,
        "StartLog.old": HEALTHY[:900],
        ".master_address": b"<x>",
        "._StartLog": b"\1" * 99,
    }
    data = PACKINGS[packing](members)
    assert diagnose(saved(data))["status"] == "OK"
    report = diagnose(saved(data[: len(data.rstrip(b"\0")) * 3 // 4]))
    assert report["status"] == "UNKNOWN"
    told = packing != "tar.zst" or sys.version_info >= (3, 10)  # the older zstd library does not say
    assert ["cut short" in each["reason"] for each in report["unread"]][:1] == [True] * told


def test_files_after_a_damaged_header_or_an_end_mark_are_not_taken_for_absent(diagnose, saved):
    data = tar_of({"StartLog": HEALTHY, "StartLog.old": EARLY_EXIT})
    second = data.index(b"StartLog.old")
    for broken in (data[:second], data[:second] + b"X" + data[second + 1 :], tar_of({"a": HEALTHY}) + data):
        assert diagnose(saved(broken))["status"] == "UNKNOWN"


def test_a_member_that_cannot_be_read_is_listed_and_costs_no_other(diagnose, saved):
    members = {
        "a.7z": bytes(range(32)) * 9,
        "gone": "/var/log/other",
        "here": "StartLog",
        "StartLog": EARLY_EXIT,
    }
    report = diagnose(saved(tar_of(members)))
    assert symptoms(report) == ["starter-crashed"]
    assert [os.path.basename(each["what"]) for each in report["unread"]] == ["a.7z", "gone"]
    assert "unpack it" in diagnose(saved(zip_of({"StartLog": HEALTHY}, zipfile.ZIP_BZIP2)))["summary"]


@pytest.mark.parametrize("pack", [PACKINGS["tar.gz"], zip_of])
def test_an_archive_past_a_limit_is_refused_by_name(diagnose, saved, monkeypatch, pack):
    def refusal(members):
        report = diagnose(saved(pack(members)))
        assert report["status"] == "UNKNOWN"
        return report["summary"]

    assert diagnose(saved(pack({"a": pack({"b": pack({"StartLog": HEALTHY})})})))["status"] == "OK"
    assert "nested over 3 deep" in refusal({"a": pack({"b": pack({"c": pack({"StartLog": HEALTHY})})})})
    assert "over 500 times its size" in refusal({str(n): (b"x" * 99_999 + b"\n") * 50 for n in range(4)})
    monkeypatch.setattr(archives, "MAX_MEMBERS", 5)
    assert "over 5 members" in refusal({name: pack(dict.fromkeys("xy", HEALTHY)) for name in "ab"})
    monkeypatch.setattr(files, "MAX_DECOMPRESSED", 1 << 20)
    assert "over 1 MiB" in refusal(dict.fromkeys("ab", HEALTHY * 100))


def test_a_log_rotated_with_zstd_is_read(diagnose, saved, tmp_path):
    saved(HEALTHY, "StartLog")
    saved(zstd_of(EARLY_EXIT), "StartLog.1.zst")
    assert symptoms(diagnose(tmp_path)) == ["starter-crashed"]


def test_linked_directories_are_read_once_each(diagnose, tmp_path):
    for name in ("logs", "elsewhere/.kept"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "elsewhere/.kept/StartLog").write_bytes(EARLY_EXIT)
    for name, target in {"wn3": "../elsewhere", "again": "../elsewhere", "loop": ".", "up": ".."}.items():
        (tmp_path / "logs" / name).symlink_to(target)
    report = diagnose(tmp_path / "logs")
    assert ([each["count"] for each in report["findings"]], report["unread"]) == ([1], [])


@pytest.fixture
def log_directory(tmp_path, monkeypatch):
    """A healthy pool's logs, with all that HTCondor keeps beside them."""
    directory = shutil.copytree(LOGS / "healthy-25.14", tmp_path / "condor")
    monkeypatch.chdir(directory)
    for name in (".master_address", ".collector_address.super", ".startd_claim_id.slot1", "shared_port_ad"):
        (directory / name).write_text("<198.51.100.7:9618>\n")
    for name in ("InstanceLock", "ShadowLock", "XferStatsLog", "StarterLog.slot1_9"):
        (directory / name).touch()
    (directory / "KernelTuning.log").write_text("Not changing GLOBAL_MAX_FDS\n")
    for name in ("procd_pipe", "procd_pipe.watchdog"):
        os.mkfifo(name)
    (directory / "daemon_sock").mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("daemon_sock/schedd_77_ab12")
    return directory


def test_a_real_log_directory_is_ok(diagnose, log_directory):
    report = diagnose(log_directory)
    assert (report["status"], report["unread"]) == ("OK", [])
    assert report["notes"] == []
    assert "KernelTuning.log" in report["details"][0]
    assert "KernelTuning.log" in diagnose(log_directory / "KernelTuning.log", log_directory)["notes"][0]
    assert any("schedd_77_ab12" in line for line in report["details"])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: path.write_bytes(b"\x04\x22\x4d\x18" + bytes(range(32)) * 9), "it is binary"),
        (lambda path: path.write_bytes(b"\x7fELF" + bytes(12) + b"\4\0"), "a core dump"),
        (lambda path: path.write_bytes(lzma.compress(HEALTHY)[:-30]), "cut short"),
        (lambda path: path.write_text("U2FsdGVkX19vbGQgbG9n\n"), "named like a log"),
        (lambda path: path.symlink_to("absent"), "a link to nothing"),
        (os.mkfifo, "a pipe"),
    ],
)
def test_what_was_not_read_in_a_directory_is_listed_and_rules_out_ok(diagnose, log_directory, make, reason):
    make(log_directory / "SchedLog.1")
    report = diagnose(log_directory)
    (unread,) = report["unread"]
    assert (report["status"], unread["what"]) == ("UNKNOWN", str(log_directory / "SchedLog.1"))
    assert reason in unread["reason"]
    assert "SchedLog.1" not in unread["reason"]
