"""An element as sites run it, with root daemons and a shared port, probed from a host outside the pool."""

import shutil
import signal

import pytest

from probe.demo.ce_host import element_settings
from probe.demo.ce_issuer import Issuer
from tests.site.host import RELEASE_DIR, SPOOL
from tests.site.machine import Machine
from tests.site.probe import PROBE_USER, SiteProbe
from tests.site.site import COMMON, DEFAULT_TIMERS, TIMERS, Site

pytestmark = pytest.mark.live
HOME, PORT, OUTSIDE_UID = "/var/lib/condor-ce", 9619, 62000
OWN_CONFIG = {"CONDOR_CONFIG": f"{HOME}/config"}


class SiteElement:
    """A second master on the access point. It lacks HTCondor-CE's mark, and lets anyone read over SSL."""

    def __init__(self, site):
        self.site, self.host = site, site.access_point
        self.address = f"{self.host.name}:{PORT}"
        self.issuer = Issuer(self.address)
        self.host.settings["QUEUE_SUPER_USER_MAY_IMPERSONATE"] = ".*"
        files = self.issuer.server_files([self.host.name], "alice")
        for name, content in files.items():
            self.host.path(self.host.write(f"{HOME}/{name}", "", 0o600, "condor")).write_bytes(content)
        self.certificate = files["host.pem"].decode()
        directories = {name: f"{HOME}/{name.lower()}" for name in ("LOG", "SPOOL", "LOCK", "RUN", "EXECUTE")}
        for directory in directories.values():
            self.host.make_directory(directory, owner="condor")
        settings = {
            **COMMON,
            **directories,
            **element_settings(HOME, self.address, self.host.name, site.manager.name, SPOOL),
            "RELEASE_DIR": RELEASE_DIR,
            "LIBEXEC": f"{RELEASE_DIR}/libexec/condor",
            "LOCAL_DIR": HOME,
            **TIMERS[DEFAULT_TIMERS],
            "SCHEDD_ATTRS": "",
            "COLLECTOR_HOST": self.address,
            "USE_SHARED_PORT": "true",
            "SHARED_PORT_PORT": PORT,
            "SEC_DEFAULT_AUTHENTICATION": "REQUIRED",
            "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS, SCITOKENS, SSL",
            # The router finds the batch schedd through the pool's collector.
            "SEC_CLIENT_AUTHENTICATION_METHODS": "FS, IDTOKENS",
            "SEC_TOKEN_SYSTEM_DIRECTORY": "/etc/condor/tokens.d",
            "ALLOW_READ": "*",
            "ALLOW_WRITE": "alice@*, condor@*",
            **{f"ALLOW_{level}": "condor@*, root@*" for level in ("DAEMON", "ADMINISTRATOR")},
        }
        lines = (f"{knob} @=end\n{value}\n@end\n" for knob, value in settings.items())
        self.host.write(OWN_CONFIG["CONDOR_CONFIG"], "".join(lines))

    def start(self):
        self.host.shell(f"setsid condor_master -f > {HOME}/master.out 2>&1 < /dev/null &", env=OWN_CONFIG)
        self.site.wait_until(lambda: {"Scheduler", "Job_Router"} <= set(self.advertised()), "the element")

    def advertised(self):
        return self.run("condor_status", "-any", "-af", "MyType", check=False)

    def run(self, *command, **options):
        return self.host.run(*command, env=OWN_CONFIG, **options).splitlines()

    def jobs(self):
        """On both schedds."""
        return self.run("condor_q", "-allusers", "-af", "Owner") + self.site.queue("Owner")


@pytest.fixture(scope="module")
def element():
    with Site() as site:
        element = SiteElement(site)
        site.start()
        element.start()
        yield element


@pytest.fixture(scope="module")
def outside(element):
    host = Machine(element.site.network, "outside", element.site.exposed)
    shutil.rmtree(host.path("/etc/condor"), ignore_errors=True)
    host.add_account(PROBE_USER, OUTSIDE_UID)
    host.write("/etc/ssl/certs/ca-certificates.crt", element.certificate)
    return host


@pytest.fixture
def probe(element, outside, request):
    probe = SiteProbe(element.site, outside).use_state(request.node.name)
    probe.options += ["-H", element.address, "--schedd", element.host.name]
    give_token(outside, element.issuer.token())
    return probe


def give_token(host, token):
    host.write(f"/tmp/bt_u{OUTSIDE_UID}", token, 0o600, PROBE_USER)


def test_a_healthy_element_is_ok_and_names_the_worker(element, probe):
    worker = element.site.workers[0]
    result = probe.check()
    assert (result.status, result.report["findings"]) == ("OK", []), result
    assert worker.name in result.report["summary"]
    assert {(c["node"], c["version"]) for c in result.canaries if c["outcome"] == "passed"} == {
        (worker.name, worker.release.version)
    }
    element.site.wait_until(lambda: not element.jobs(), "both queues to be empty")


def test_an_expired_token_is_named_though_anyone_may_read(element, outside, probe):
    give_token(outside, element.issuer.token(lifetime=-3600))
    result = probe.check("--canary=control")
    assert result.symptoms == ["authentication-failed"], result
    assert "expired" in result.report["summary"]


def test_a_stopped_router_is_named_and_a_killed_run_s_canary_is_swept(element, probe):
    element.run("condor_off", "-daemon", "job_router")
    element.site.wait_until(lambda: "Job_Router" not in element.advertised(), "the router to leave")
    killed = probe.start("--canary=control")
    element.site.wait_until(lambda: element.jobs() == ["alice"], "a canary of the mapped account")
    Machine.signal_command(killed, signal.SIGKILL)
    killed.communicate()

    result = probe.check("--canary=control")
    assert result.symptoms == ["daemon-unreachable"], result
    assert "job router is down" in result.report["summary"]
    element.site.wait_until(lambda: not element.jobs(), "both queues to be empty")
    element.run("condor_on", "-daemon", "job_router")
    element.site.wait_until(lambda: "Job_Router" in element.advertised(), "the router to return")
