"""Why the local schedd fails, or turns a canary down."""

from probe.catalogue import load_catalogue
from probe.collect.inspection import Directory, Inspection
from probe.investigation.access_points import why_failing, why_turned_down
from probe.logs import read_log_text

CATALOGUE = load_catalogue()
SPOOL = Directory("SPOOL", "/var/spool/condor", 10**11, 10**9, 10**6, 10**5)


def why(directory, *lines):
    recent = read_log_text("\n".join(f"03/04/26 10:00:00 {line}" for line in lines), "SchedLog")
    return why_failing("ap", Inspection({"SPOOL": directory}), recent, CATALOGUE)


def test_a_disk_that_is_full_and_one_that_only_nearly_is():
    assert why(SPOOL._replace(free=0)).kind == "spool-full"
    assert why(SPOOL._replace(free_inodes=0)).kind == "spool-inodes"
    assert why(SPOOL) is None


def test_the_log_tells_of_a_disk_that_has_since_been_freed():
    line = 'ERROR "write to /s/job_queue.log.tmp failed, errno = 28" at line 671 in file classad_log.h'
    assert why(SPOOL, line).symptom == "disk-full"


def test_a_users_trouble_in_the_log_is_not_the_schedds():
    assert why(SPOOL, "Shadow pid 12 for job 3.0 exited with status 4") is None


def test_a_refusal_is_quoted_without_the_bindings_noise():
    reply = "Unable to commit transaction, SCHEDD:2:Name a project (see the wiki). (ERROR: unrelated)"
    assert ": Name a project (see the wiki); see [submit]" in why_turned_down("ap", reply).summary
    assert why_turned_down("ap", "no reason") is None


def test_a_disabled_account_is_no_matter_of_submit_settings():
    summary = why_turned_down(
        "ap", "Failed to create new cluster.SCHEDD:13:User probe@ap is disabled"
    ).summary
    assert summary.endswith("account: User probe@ap is disabled")
