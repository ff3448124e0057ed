import json

import pytest

from tests.cli.test_diagnose import symptoms
from tests.logs.test_archives import essentials
from tests.rules import samples
from tests.rules.samples import LOGS

NANO = "2022-03-04T05:06:07.123456789Z"


def docker(line):
    return json.dumps({"log": f"{line}\n", "stream": "stdout", "time": NANO}).replace("<", "\\u003c")


def journal_entry(line):
    fields = {
        "__CURSOR": "s=1",
        "__REALTIME_TIMESTAMP": "1646370367000000",
        "SYSLOG_IDENTIFIER": "condor_master",
    }
    return json.dumps({**fields, "MESSAGE": list(line.encode()) if "\t" in line else line})


WRAPPERS = {
    "Docker's file": docker,
    "a node's file": f"{NANO} stdout F {{}}".format,
    "logs --timestamps": f"{NANO} {{}}".format,
    "kubectl --prefix": "[pod/execute-7d4b/htcondor] {}".format,
    "kubectl --prefix --timestamps": f"[pod/execute-7d4b/htcondor] {NANO} {{}}".format,
    "docker compose": "execute-1  | {}".format,
    "journalctl": "Mar 04 05:06:07 wn9 condor_master[77]: {}".format,
    "journalctl of a container": "Mar  4 05:06:07 wn9 3f2a9c1d77e0[412]: {}".format,
    "journalctl -o short-iso": "2022-03-04T05:06:07+0100 wn9 htcondor[77]: {}".format,
    "journalctl -o short-full": "Fri 2022-03-04 05:06:07 CET wn9 htcondor[77]: {}".format,
    "journalctl -o json": journal_entry,
}
FILES = [
    *LOGS.glob("healthy-25.14/*Log*"),
    *LOGS.glob("execute-dir-25.14/*"),
    LOGS / "healthy-25.14/vacate.events",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_log_gives_what_the_plain_one_gives(diagnose, saved, wrapper):
    for path in FILES:
        plain = diagnose(saved(path.read_bytes()))
        wrapped = "".join(WRAPPERS[wrapper](line) + "\n" for line in path.read_text().splitlines())
        assert essentials(diagnose(saved(wrapped.encode()))) == essentials(plain), path
        assert plain["status"] != "UNKNOWN"


def test_a_line_that_the_runtime_cut_in_two_is_one_again(diagnose, saved):
    first, second, third = samples.EARLY_EXIT.splitlines()
    pieces = [f"F {first}", f"P {second[:30]}", f"F {second[30:]}", f"F {third}"]
    report = diagnose(saved("".join(f"{NANO} stderr {piece}\n" for piece in pieces).encode()))
    evidence = report["findings"][0]["evidence"][0]
    assert (evidence["line"], evidence["text"]) == (2, "Starter pid 4410 exited with status 1")


def test_the_journals_time_serves_for_a_daemon_that_logs_to_it(diagnose, saved):
    report = diagnose(saved(journal_entry("Starter pid 4410 exited with status 1").encode()))
    assert symptoms(report) == ["starter-crashed"]
    assert report["findings"][0]["evidence"][0]["time"].startswith("1646370367")
