"""What users' jobs prove, and against which node."""

import pytest
from msgspec import structs

from probe.audit.black_holes import suspects
from probe.audit.outcomes import as_ended
from probe.catalogue import load_catalogue
from probe.catalogue.codes import codes_of
from probe.catalogue.symptom import Signature, Symptom
from probe.model import CanaryResult
from tests.audit.snapshots import NOW, alarms, daemon, findings, job, slot, snapshot

LOOP, HOLE = "shadow-exception-loop", "black-hole-node"
LOST = {"vacate_reason_code": 1008, "vacate_reason": "Reconnect is not supported"}
UNEXPLAINED = {"vacate_reason_code": 1002, "vacate_reason": "Shadow Exception"}
NO_LIBRARY = {
    "vacate_reason_code": 1007,
    "vacate_reason": "error while loading shared libraries: libssl.so.3",
}


def failed_on(node, times=1, **attributes):
    counts = {"num_shadow_starts": times, "num_vacates_by_reason": {"ReconnectFailed": times}}
    return job(**{**LOST, **counts, "last_remote_host": f"slot1_1@{node}", **attributes})


def epochs_of(queued, *nodes, **attributes):
    ended = {**LOST, "epoch_write_date": NOW, "job_status": 2, **attributes}
    return [
        structs.replace(queued, **ended, remote_host=f"slot1_1@{node}", num_shadow_starts=number)
        for number, node in enumerate(nodes, 1)
    ]


def held(reason, code=13, subcode=0, node="wn2", **attributes):
    why = {"hold_reason": reason, "hold_reason_code": code, "hold_reason_sub_code": subcode}
    return job(job_status=5, last_remote_host=f"slot1@{node}", **why, **attributes)


def exited(node, code, **attributes):
    done = {"job_status": 4, "entered_current_status": NOW - 5, "exit_code": code}
    return as_ended(job(last_remote_host=f"slot1@{node}", **done, **attributes))


def test_restarted_jobs_that_give_no_reason_accuse_nobody():
    jobs = [job(owner=f"u{n}", num_shadow_starts=1, last_remote_host="slot1@wn2") for n in range(5)]
    assert findings(snapshot(troubled=jobs)) == []


@pytest.mark.parametrize("code", sorted(codes_of("harmless") - {0}))
def test_a_harmless_vacate_is_no_failure(code):
    jobs = [failed_on("wn2", 4, owner=f"u{n}", vacate_reason_code=code, vacate_reason="") for n in range(5)]
    assert alarms(snapshot(troubled=jobs)) == []


@pytest.mark.parametrize("exceptions", [3, 4])
def test_the_node_that_a_job_runs_on_now_is_never_blamed(exceptions):
    history = {"num_shadow_starts": 5, "num_shadow_exceptions": exceptions, "last_remote_host": "slot1@wn2"}
    words = "Can no longer talk to condor_starter <10.0.0.2:9618>"
    jobs = [
        job(job_status=2, remote_host="slot1@wn1", last_shadow_exception=words, **history) for _ in range(5)
    ]
    found = alarms(snapshot(troubled=jobs))
    # Only if every attempt ended in an exception is the last one's host also the exception's.
    assert found == {3: [(LOOP, "WARNING")], 4: [(LOOP, "WARNING", "wn2")]}[exceptions]


def test_epoch_history_ties_each_reason_to_its_host():
    looping = failed_on("wn1", 4)
    seen = snapshot(troubled=[looping], epochs=epochs_of(looping, "wn2", "wn2", "wn2", "wn1"))
    assert alarms(seen) == [(LOOP, "WARNING", "wn2")]


def test_jobs_that_failed_once_and_have_left_the_queue_still_show_a_black_hole():
    epochs = [ad for _ in range(5) for ad in epochs_of(job(), "wn2")]
    assert suspects(snapshot(epochs=epochs)) == ["wn2"]
    assert suspects(snapshot(epochs=epochs[1:])) == []


@pytest.mark.parametrize(
    ("workers", "attributes"),
    [
        ([slot("wn2")], {"job_current_start_executing_date": NOW - 99}),  # a cable was pulled
        ([], {"job_current_start_executing_date": NOW - 99}),  # a pilot ended
        ([slot("wn2", daemon_start_time=NOW - 50)], {}),  # it was rebooted since
        ([slot("wn2", daemon_start_time=NOW - 7250, my_current_time=NOW - 7200)], {}),  # by its own clock
        ([slot("wn2", draining=True)], {}),
    ],
)
def test_one_event_that_ends_many_jobs_is_no_black_hole(workers, attributes):
    jobs = [failed_on("wn2", owner=f"u{n}", **attributes) for n in range(8)]
    assert suspects(snapshot(troubled=jobs, slots=[slot("wn1"), *workers])) == []


def test_a_pilot_that_left_is_shown_as_the_excuse():
    cut_off = failed_on("pilot", job_current_start_executing_date=NOW - 99)
    never_ran = failed_on("pilot", entered_current_status=NOW - 90)
    excuses = [each.excuse and each.excuse.kind for each in snapshot(troubled=[cut_off, never_ran]).failures]
    assert excuses == ["reset", None]


@pytest.mark.parametrize(
    ("reason", "nodes", "blamed"),
    [
        (UNEXPLAINED, ["wn1", "wn2"], []),
        (UNEXPLAINED, ["wn2"], ["wn2"]),
        (NO_LIBRARY, ["wn1", "wn2"], ["wn1", "wn2"]),
    ],
)
def test_loops_on_most_nodes_blame_them_only_for_a_reason_that_lies_there(reason, nodes, blamed):
    jobs = [failed_on(node, 4, **reason) for node in nodes]
    assert alarms(snapshot(troubled=jobs)) == [(LOOP, "WARNING", *blamed)]


def lost_between(began, ended, recorded_in, **attributes):
    queued = failed_on("wn2", job_current_start_date=began, entered_current_status=ended, **attributes)
    if recorded_in == "troubled":
        return queued
    return epochs_of(queued, "wn2", epoch_write_date=ended, **attributes)[0]


@pytest.mark.parametrize("recorded_in", ["epochs", "troubled"])
@pytest.mark.parametrize(
    ("last_began", "reason", "canary", "expected"),
    [
        (NOW - 90, {}, None, []),
        (NOW - 89, {}, None, [(HOLE, "WARNING", "wn2")]),  # it took another job after losing one
        (NOW - 90, NO_LIBRARY, None, [(HOLE, "WARNING", "wn2")]),
        (NOW - 90, {}, "starter-crashed", [(HOLE, "CRITICAL", "wn2")]),
    ],
)
def test_starting_jobs_lost_at_once_are_left_to_a_canary(recorded_in, last_began, reason, canary, expected):
    jobs = [lost_between(NOW - 100, NOW - 90, recorded_in, **reason) for _ in range(4)]
    jobs.append(lost_between(last_began, NOW - 80, recorded_in, **reason))
    results = [CanaryResult(name="control", node="wn2", outcome="failed", symptom=canary)] if canary else []
    seen = snapshot(**{recorded_in: jobs}, canaries=results)
    assert (alarms(seen), suspects(seen)) == (expected, ["wn2"])


def test_a_job_that_met_three_reboots_is_in_no_loop():
    unlucky = failed_on("wn2", 3, job_current_start_executing_date=NOW - 99)
    seen = {"troubled": [unlucky], "epochs": epochs_of(unlucky, "wn2", "wn2", "wn2")}
    assert alarms(snapshot(**seen, slots=[slot("wn2", daemon_start_time=NOW - 50)])) == []
    assert alarms(snapshot(**seen)) == [(LOOP, "WARNING", "wn2")]


def test_a_job_that_met_three_restarts_of_its_schedd_is_in_no_loop():
    unlucky = failed_on("wn2", 3)
    seen = {"troubled": [unlucky], "epochs": epochs_of(unlucky, "wn2", "wn2", "wn2")}
    assert alarms(snapshot(daemon("Scheduler", "ap", daemon_start_time=NOW - 50), **seen)) == []
    assert alarms(snapshot(daemon("Scheduler", "ap"), **seen)) == [(LOOP, "WARNING", "wn2")]


def test_a_loop_on_a_stream_that_cannot_be_opened_is_left_to_a_canary():
    reason = "Error from slot1@wn2: unable to establish standard output stream"
    assert alarms(snapshot(troubled=[failed_on("wn2", 3, vacate_reason_code=9, vacate_reason=reason)])) == []


def test_a_users_holds_and_releases_are_counted_once_and_are_no_loop():
    twice = {"TransferInputError": 4, "TransferInputErrorCedar": 4, "ActivationRefusedStillCleaning": 3}
    assert (
        findings(snapshot(troubled=[job(num_shadow_starts=7, num_holds=4, num_vacates_by_reason=twice)]))
        == []
    )


def test_a_node_that_has_worked_since_is_no_suspect():
    jobs = [failed_on("wn2") for _ in range(5)]
    later, earlier = (exited("wn2", 0, job_current_start_date=NOW - ago) for ago in (10, 900))
    assert [suspects(snapshot(troubled=jobs, finished=[good])) for good in (later, earlier)] == [[], ["wn2"]]


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        ("Error from slot1@wn2: Cannot find/execute USER_JOB_WRAPPER file /etc/condor/wrapper", 6),
        ("Error from slot1@wn2: failed to execute PREPARE_JOB (/etc/condor/hook): No such file", 19),
    ],
)
def test_a_missing_wrapper_or_hook_is_the_pools_fault(reason, code):
    jobs = [held(reason, code, 2, owner=f"u{n}", node=f"wn{n % 2 + 1}") for n in range(40)]
    (found,) = findings(snapshot(troubled=jobs))
    assert (found.symptom, found.severity, found.fault, found.count) == ("exec-failed", "WARNING", "pool", 40)


def test_a_users_missing_program_is_the_users():
    reason = (
        "Error from slot1@wn2: Failed to execute '/home/mira/run': (errno=2: 'No such file or directory')"
    )
    (found,) = findings(snapshot(troubled=[held(reason, 6, 2, owner=f"u{n}") for n in range(40)]))
    assert (found.severity, found.fault) == ("INFO", "user")


def test_one_jobs_hold_does_not_decide_for_those_that_differ_in_a_number():
    catalogue = load_catalogue(
        [Symptom(id="squid-down", signatures=[Signature(pattern="squid answered 503")])]
    )
    jobs = [held(f"squid answered {status}", node="") for status in (404, *[503] * 40)]
    found = findings(snapshot(troubled=jobs, catalogue=catalogue))
    assert [(f.symptom, f.count) for f in found if f.severity != "INFO"] == [("squid-down", 40)]


def test_a_sites_own_symptom_is_the_pools_fault():
    signature = Signature(pattern="cvmfs.*not mounted")
    catalogue = load_catalogue([Symptom(id="cvmfs-down", severity="CRITICAL", signatures=[signature])])
    jobs = [held("cvmfs is not mounted", 21, owner=f"u{n}", node=f"wn{n % 2 + 1}") for n in range(4)]
    assert alarms(snapshot(troubled=jobs, catalogue=catalogue)) == [("cvmfs-down", "WARNING", "wn1", "wn2")]


@pytest.mark.parametrize(
    ("reason", "code", "subcode"),
    [
        ("Error from slot1@wn2: No space left on device", 3, -1004),
        ("Transfer output files failure: reading from file /x/Input/output error: (errno 2)", 12, 2),
        ("Error from slot1@wn2: unable to establish standard output stream", 9, 0),
        ("Transfer input files failure at access point ap: (errno 13) Permission denied", 13, 13),
    ],
)
def test_users_words_and_paths_raise_nothing(reason, code, subcode):
    assert alarms(snapshot(troubled=[held(reason, code, subcode, owner=f"u{n}") for n in range(9)])) == []


@pytest.mark.parametrize(("enforced", "blamed"), [(True, []), (False, ["wn2"])])
def test_a_job_that_fills_its_own_volume_is_at_fault(enforced, blamed):
    full = held("Transfer input files failure at execution point: (errno 28) No space left on device", 13, 28)
    seen = snapshot(troubled=[full], slots=[slot("wn2", is_enforcing_disk_usage=enforced)])
    assert [alarm[2] for alarm in alarms(seen)] == blamed


@pytest.mark.parametrize("padding", [*range(150, 300, 12), 1970])
def test_a_password_is_hidden_wherever_the_text_is_cut(padding):
    reason = "x" * padding + " https://mira:hunter2hunter2@data.example.org/a"
    jobs = [
        held(reason),
        *(failed_on("wn2", 3, vacate_reason=f"{NO_LIBRARY['vacate_reason']} {reason}") for _ in range(5)),
    ]
    found = findings(snapshot(troubled=jobs))
    assert len(found) == 3 and "mira:h" not in repr(found)


def test_commands_are_for_the_job_and_node_of_their_own_finding():
    def crashed(node, times, cluster):
        reason = f"Error from slot1@{node}: error while loading shared libraries: libssl.so.3"
        return failed_on(node, times, cluster_id=cluster, vacate_reason=reason, vacate_reason_code=1007)

    first, second = crashed("wn1", 1, 11), crashed("wn2", 3, 22)
    (loop,) = findings(snapshot(troubled=[first, second]))
    commands = " ".join(loop.commands)
    assert ["wn2" in commands, "22.0" in commands, "wn1" in commands, "11.0" in commands] == [1, 1, 0, 0]
