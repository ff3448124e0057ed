"""What the deployment page asks of the pool is enough."""

import pytest

from tests.deploy.site import DEPLOY
from tests.harness import Probe, Result, run_probe


@pytest.mark.parametrize("release", ["new_release", "old_release"])
def test_the_reserved_slot_runs_canaries_on_a_full_pool_and_nothing_else(make_pool, release, request):
    pool = make_pool(workers=0)
    worker = pool.add_worker(request.getfixturevalue(release), NUM_CPUS="2")
    shipped = (DEPLOY / "canary-slot.conf").read_text()
    settings = worker.folder / "canary-slot.conf"
    settings.write_text(shipped.replace("OWNER = htcondor-probe", f"OWNER = {pool.account.name}"))
    worker.settings["LOCAL_CONFIG_FILE"] = str(settings)
    pool.start()
    pool.submit(request_cpus="TARGET.TotalCpus")  # the whole-node job that the file warns of
    pool.submit(2, request_cpus="TARGET.TotalSlotCpus")
    pool.wait_until(lambda: pool.status("-constraint", 'Activity == "Busy"', "-af", "Cpus") == ["2"], "a job")
    users_jobs = ("JobStatus", "NumShadowStarts")
    pool.wait_until(lambda: pool.queue("JobStatus") == ["1", "2", "1"], "the schedd to agree")
    before = pool.queue(*users_jobs)

    result = Probe(pool).check("--canary", "control", "--canary", "large-file", "--each", "node", "-t", "180")

    assert set(result.symptoms) <= {"version-skew"}, result
    assert result.outcomes("passed") == {("control", worker.name), ("large-file", worker.name)}
    assert pool.queue(*users_jobs, constraint="HTCondorProbe =!= true") == before


def test_a_read_and_write_token_is_enough_from_another_machine(make_pool):
    pool = make_pool()
    keys, tokens = pool.folder / "keys", pool.folder / "tokens.d"
    with pool.account.files():
        keys.mkdir(mode=0o700)
        tokens.mkdir(mode=0o700)
    for host in pool.hosts:
        host.settings["SEC_DEFAULT_AUTHENTICATION_METHODS"] = "FS, IDTOKENS"
        host.settings["SEC_PASSWORD_DIRECTORY"] = str(keys)
    pool.start()
    client = pool.folder / "client.conf"
    client.write_text(
        f"COLLECTOR_HOST = {pool.address}\nNETWORK_INTERFACE = 127.0.0.1\nBIND_ALL_INTERFACES = false\n"
        f"SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS\nSEC_TOKEN_DIRECTORY = {tokens}\n"
    )

    def check(levels, *arguments):
        scopes = [word for level in levels for word in ("-authz", level)]
        token = pool.run("condor_token_create", "-identity", f"{pool.account.name}@pool.test", *scopes)
        with pool.account.files():
            (tokens / "probe").write_text(token)
            (tokens / "probe").chmod(0o600)
        options = [*Probe(pool).options, "--format", "json", "--schedd", pool.access_point.name, "--remote"]
        return Result(
            run_probe("check", *options, "-t", "180", *arguments, env={"CONDOR_CONFIG": str(client)})
        )

    assert check(["READ"], "--no-canaries").status == "OK"
    refused = check(["READ"], "--canary", "control")
    assert refused.status == "CRITICAL"
    assert refused.symptoms[0] in ("authentication-failed", "submit-refused"), refused
    allowed = check(["READ", "WRITE"], "--canary", "control")
    assert allowed.status == "OK", allowed
    assert allowed.outcomes("passed") == {("control", "wn1.pool.test")}
