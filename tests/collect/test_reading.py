"""Reading logs, ads, hosts and paths."""

import os
import socket
from types import SimpleNamespace

import pytest

from probe.bindings.records import HELD, RUNNING, Job
from probe.canaries.running.gatherer import Gatherer
from probe.catalogue import load_catalogue
from probe.collect import programs
from probe.collect.daemon_logs import Log, shadow_exit
from probe.collect.evidence import MAX_TEXT, from_ad, from_excerpt, shortened
from probe.collect.inspection import Questions, inspect_here, read_answers
from probe.collect.reaching import endpoint, tcp_connect
from probe.deadline import Deadline
from probe.state.batch import Batch
from probe.system.account import Account

CATALOGUE = load_catalogue()
ME = Account.current()


def test_an_excerpt_is_read_as_written_and_keeps_its_line_numbers():
    failure = (
        "03/03/22 10:00:01 Create_Process(/s/fit.sh,--events=2000, ...) failed: (errno=22: Invalid argument)"
    )
    excerpt = {10: "03/03/22 10:00:00 Environment: a\rb\rc\rTHREADS=20", 25: failure}
    (found,) = from_excerpt(excerpt, "StarterLog", CATALOGUE)
    assert found.line == 25 and "errno=22" in found.text


def test_a_password_is_hidden_before_the_text_is_cut():
    reason = "x " * (MAX_TEXT // 2 - 12) + "https://mira:hunter2hunter2hunter2@example.org/file"
    held = Job(job_status=HELD, hold_reason=reason, hold_reason_code=13)
    assert "hunter2" in reason[:MAX_TEXT]
    assert "hunter2" not in shortened(reason) + from_ad(held)[0].text


def test_an_old_reason_is_not_tied_to_the_node_that_the_job_runs_on_now():
    job = Job(
        job_status=RUNNING,
        remote_host="slot1@healthy",
        last_remote_host="slot1@crashed",
        last_shadow_exception="Error from slot1@crashed: it broke",
        num_shadow_starts=2,
        num_shadow_exceptions=1,
    )
    assert [item.node for item in from_ad(job)] == ["crashed"]


def test_two_workers_logs_at_one_path_are_kept_apart(tmp_path):
    path = tmp_path / "StartLog"
    session = SimpleNamespace(catalogue=CATALOGUE, request=SimpleNamespace(account=ME))
    gatherer = Gatherer(session, Batch(id="", created=0, expires=0, log_offsets={str(path): 2}), None)
    for node in ("wn1", "wn2"):
        path.write_text(node)
        assert gatherer._log(str(path), node).lines == [node]


def test_inspecting_this_host_takes_odd_paths_as_text(tmp_path):
    odd = tmp_path / "a b'$(touch x);\n-c"
    odd.mkdir()
    (odd / "log").write_text("account 2\ninspected")
    with socket.create_server(("127.0.0.1", 0)) as server:
        directories = {"EXECUTE": str(odd), "LOG": str(tmp_path / "absent")}
        questions = Questions(directories, {"StartLog": str(odd / "log")}, "root", server.getsockname())
        found = inspect_here(questions, ME, Deadline.after(60))
    disk = os.statvfs(odd)
    assert list(found.directories) == ["EXECUTE"]
    assert found.directories["EXECUTE"].size == disk.f_blocks * disk.f_frsize
    assert found.logs["StartLog"].lines == ["account 2", "inspected"]
    assert found.has_account and found.reaches_peer


def test_the_owner_and_mode_of_a_path(tmp_path):
    tmp_path.chmod(0o750)
    paths = {"EXECUTE": str(tmp_path), "LOG": str(tmp_path / "absent")}
    found = inspect_here(Questions({}, {}, files=paths), ME, Deadline.after(60)).files
    assert found["EXECUTE"].startswith(f"{tmp_path} belongs to {ME.name}:") and "mode 750" in found["EXECUTE"]
    assert found["LOG"].endswith("does not exist")


def test_the_last_exit_of_a_jobs_own_shadow():
    lines = [
        "Started shadow for job 7.0 on slot1@wn1 <192.0.2.7:9618> for probe, (shadow pid = 28)",
        "Shadow pid 28 for job 7.0 exited with status 127",
        "Started shadow for job 8.0 on slot1@wn1 <192.0.2.7:9618> for probe, (shadow pid = 29)",
        "Shadow pid 29 died with signal 11 (Segmentation fault)",
        "Started shadow for job 7.0 on slot1@wn1 <192.0.2.7:9618> for probe, (shadow pid = 30)",
    ]
    exits = [shadow_exit(Log(lines, 1), job) for job in ("7.0", "8.0", "9.0")]
    assert exits == [(127, {2: lines[1]}), (-11, {4: lines[3]}), None]


def test_a_job_that_sees_none_of_the_hosts_directories_says_nothing_of_its_accounts():
    questions = Questions({"LOG": "/var/log/condor"}, {}, "probe")
    assert read_answers("account 2\n", questions).has_account is None
    assert read_answers("directory LOG 4096 9 9 0 0 rw\naccount 2\n", questions).has_account is False


@pytest.mark.parametrize(("command", "seconds"), [(["yes"], 120), (["sleep", "900"], 0.2)])
def test_a_program_is_stopped_at_its_limits(command, seconds):
    output = programs.run_as(ME, command, Deadline.after(seconds))
    assert output.status is None and len(output.text) <= programs.KEPT_BYTES


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("<192.0.2.7:9619?addrs=192.0.2.7-9619&sock=x>", ("192.0.2.7", 9619)),
        ("<[2001:db8::1]:9618>", ("2001:db8::1", 9618)),
        ("cm.example.org", ("cm.example.org", 9618)),
        ("<192.0.2.7:9618?CCBID=192.0.2.1:9618#4>", None),
        ("cm1, cm2", None),
        ("cm:99999", None),
    ],
)
def test_the_endpoint_of_an_address(address, expected):
    assert endpoint(address) == expected


def test_a_connection_tells_a_listener_from_none():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"<127.0.0.1:{own.getsockname()[1]}>"
        assert tcp_connect(address, Deadline.after(60)) == "refused"
        own.listen()
        assert tcp_connect(address, Deadline.after(60)) == "open"
        assert tcp_connect(address, Deadline.after(0.1)) == ""
