"""Every operation of the bindings' process gets a sound answer from real daemons, with its defaults.

A new operation needs a call here, or a line in ELSEWHERE that names a `core` test which makes it.
"""

import ast

import pytest

from probe.bindings.ads.job_state import PoolFit
from probe.bindings.client import Bindings
from probe.bindings.daemons import Collector, Queue
from probe.bindings.matching import Fits
from probe.bindings.records import COMPLETED, HELD, IDLE, Daemon, Event, Job
from probe.deadline import Deadline
from tests.canaries.mechanisms import test_credential
from tests.harness import PROJECT

HELPERS = {"start", "prepare_for", "enforce_fs_check"}  # every other operation goes through these
# These need more than a private pool has.
ELSEWHERE = {"issue_credentials": test_credential.test_a_remote_schedds_own_credd_gets_them}


def operations():
    package = PROJECT / "probe/bindings"
    modules = {f"{path.stem}.": path for path in package.glob("operations/*.py")}
    return {
        prefix + node.name
        for prefix, path in {"": package / "condor.py", **modules}.items()
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
    }


@pytest.mark.core
@pytest.mark.parametrize("release", ["new_release", "old_release"])
def test_every_operation(make_pool, release, request, monkeypatch, mocker):
    pool = make_pool(release=request.getfixturevalue(release))
    pool.access_point.settings["JOB_EPOCH_HISTORY"] = "$(SPOOL)/epoch_history"
    pool.start()
    monkeypatch.setenv("CONDOR_CONFIG", str(pool.access_point.config))
    exchanges, deadline = mocker.spy(Bindings, "_exchange"), Deadline.after(170)
    with Bindings(pool.account) as bindings:
        collector = Collector(bindings, None)
        queue = Queue(collector, bindings.call("local_schedd", Daemon, deadline))
        startd = collector.slots(deadline)[0].my_address

        def submit(spool=False, **commands):
            job = {"executable": "/bin/sleep", "transfer_executable": "false", "initialdir": str(pool.folder)}
            job.update(should_transfer_files="YES", request_memory="32", request_disk="1024", **commands)
            return f"ClusterId == {queue.call('submit', int, deadline, commands=job, spool=spool)}"

        def act(operation, job, **arguments):
            queue.call(operation, type(None), deadline, constraint=job, **arguments)

        def wait_for(job, state):
            pool.wait_until(lambda: queue.jobs(f"{job} && {state}", deadline), state)

        assert bindings.local("parses", bool, deadline, expression="1 + 1")
        assert queue.settings("UID_DOMAIN", deadline) == {"UID_DOMAIN": "pool.test"}
        numbers = {"address": startd, "names": ["UPDATE_INTERVAL"]}
        assert bindings.call("timers.remote_numbers", dict, deadline, **numbers) == {"UPDATE_INTERVAL": "5"}

        once = "MY.LastVacateTime is undefined"
        job = submit(arguments="600", hold="true", log="events", requirements=once, job_max_vacate_time="1")
        wait_for(job, f"JobStatus == {HELD}")
        question = {"constraint": job, "pool": None, "searches": [("true", [])], "pinned": []}
        assert queue.call("matching.fits", Fits, deadline, **question).machines == 1
        assert queue.call("idle_job.count", int, deadline, constraint=job) == 1
        assert (
            queue.call("idle_job.fit", PoolFit, deadline, constraint=job, pool=None, vanilla_start="").slots
            == 1
        )
        question = {"constraint": job}
        assert queue.call(
            "idle_job.is_true_of_schedd", bool, deadline, attribute="TARGET.ProcId == 0", **question
        )
        signs = ["JobStatus == 5", "StreamIn"]
        assert queue.call("features.used", list, deadline, signs=signs, among="true") == [signs[:1], True]
        act("release", job)
        pool.wait_until(lambda: "Job executing" in (pool.folder / "events").read_text(), "the job to run")
        if release == "new_release":  # the probe asks only a schedd that knows the command
            claims = queue.call("claims", object, deadline)
            assert claims is None or len(claims) == 1  # None from the 24.0 bindings
        negotiator = collector.daemons("Negotiator", deadline)[0]
        question = {"address": negotiator.my_address, "version": negotiator.condor_version}
        assert bindings.call("idle_job.accounts", list, deadline, **question)
        act("vacate", job)
        wait_for(job, f"JobStatus == {IDLE}")
        act("ask_for_a_cycle", job)
        wait_for(job, f'JobStatus == {IDLE} && regexp("negotiation cycle", ReleaseReason)')
        queue.remove(job, "tested", deadline)
        pool.wait_until(lambda: not queue.jobs(job, deadline), "the job to leave")

        for since in ({}, {"since": "ClusterId < 0"}):
            question = {"constraint": job, "limit": 1, **since}
            assert queue.records("history", Job, deadline, **question)
            assert queue.records("epochs", Job, deadline, **question)
            assert bindings.call("startd_history", list[Job], deadline, address=startd, **question)
        events = bindings.local("events", list[Event], deadline, path=str(pool.folder / "events"))
        assert {0, 1, 4, 9} <= {event.number for event in events}

        job = submit(spool=True, arguments="0", output="spooled.out")
        wait_for(job, f"JobStatus == {COMPLETED}")
        act("retrieve", job)
        assert (pool.folder / "spooled.out").exists()

    called = {call.args[1] for call in exchanges.call_args_list} | {"claims"}
    assert operations() - HELPERS - set(ELSEWHERE) <= called
    assert all("core" in [mark.name for mark in test.pytestmark] for test in ELSEWHERE.values())
