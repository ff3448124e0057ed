"""A compute element in front of the private pool: a real job router, with tokens from a local issuer."""

from typing import Any

from probe.demo.ce_issuer import Issuer
from probe.demo.pool import PrivatePool, free_port

_UNROUTED = "JobStatus == 1 && RoutedToJobId is undefined && RoutedJob isnt true"
_STARTED_AGAIN = "RoutedToJobId isnt undefined && (NumJobStarts > 1 || NumJobStarts == 1 && JobStatus == 1)"
# The parts of HTCondor-CE's packaged configuration that affect a canary.
STOCK_POLICY = {
    "JOB_ROUTER_NAME": "htcondor-ce",
    "JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "member(TARGET.JobUniverse, {1, 5})",
    "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE": "10000",
    "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE": "2000",
    "SYSTEM_PERIODIC_HOLD": f"{_UNROUTED} && time() - EnteredCurrentStatus > 1800",
    "SYSTEM_PERIODIC_HOLD_REASON": '"no route has taken the job in 30 minutes"',
    "SYSTEM_PERIODIC_REMOVE": f"{_STARTED_AGAIN} || JobStatus == 5 && time() - EnteredCurrentStatus > 86400",
    "SYSTEM_PERIODIC_REMOVE_REASON": '"SYSTEM_PERIODIC_REMOVE: a job gets one start, and one day on hold"',
    "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES": "before",
    "JOB_ROUTER_TRANSFORM_before": "\n".join(
        [
            "SET RoutedJob true",
            "DELETE PeriodicRemove",
            "DELETE TotalSubmitProcs",
            r"RENAME /^AuthToken.*$/ orig_\0",
        ]
    ),
    "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES": "after",
    "JOB_ROUTER_TRANSFORM_after": "\n".join(
        [
            "EVALSET RequestCpus xcount ?: max({RequestCpus, 1})",
            "EVALSET RequestMemory maxMemory ?: 2000",
            "EVALSET BatchRuntime 60 * (maxWallTime ?: 4320)",
            "SET CondorCE 1",
            'SET CERequirements "CondorCE"',
        ]
    ),
}


def route(requirements: str = "true", *statements: str) -> str:
    return "\n".join(["UNIVERSE VANILLA", f"REQUIREMENTS {requirements}", *statements])


def element_settings(
    directory: str, audience: str, batch: str, batch_pool: str, spool: str
) -> dict[str, str]:
    """The settings that make a host a compute element. `directory` holds `Issuer.server_files`."""
    return {
        **STOCK_POLICY,
        "DAEMON_LIST": "MASTER COLLECTOR SCHEDD JOB_ROUTER",
        "HTCondorCEVersion": '"demo"',
        "SCHEDD_ATTRS": "HTCondorCEVersion",
        "SCHEDD_SEND_RESCHEDULE": "false",
        "JOB_ROUTER_SCHEDD2_NAME": batch,
        "JOB_ROUTER_SCHEDD2_POOL": batch_pool,
        "JOB_ROUTER_SCHEDD2_SPOOL": spool,
        "JOB_ROUTER_ROUTE_NAMES": "batch",
        "JOB_ROUTER_ROUTE_batch": route(),
        "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS, SCITOKENS",
        "AUTH_SSL_SERVER_CERTFILE": f"{directory}/host.pem",
        "AUTH_SSL_SERVER_KEYFILE": f"{directory}/host.key",
        "CERTIFICATE_MAPFILE": f"{directory}/mapfile",
        "SCITOKENS_SERVER_AUDIENCE": audience,
        "SEC_SCITOKENS_CACHE": directory,
    }


class Element:
    """A compute element on an extra host of the pool. It starts with the other hosts."""

    def __init__(self, pool: PrivatePool) -> None:
        self.pool = pool
        self.address = f"localhost:{free_port()}"  # the certificate is for a host name, not an IP address
        self.issuer = Issuer(self.address)
        batch = pool.access_point
        batch.settings.update(SCHEDD_NAME=f"batch@{batch.name}", QUEUE_SUPER_USER_MAY_IMPERSONATE=".*")
        self.host = pool.add_host("ce", {"COLLECTOR_HOST": self.address.replace("localhost", "127.0.0.1")})
        self.name = f"ce@{self.host.name}"
        folder = self.host.folder
        self.host.settings.update(
            element_settings(
                str(folder), self.address, f"batch@{batch.name}", pool.address, str(batch.folder / "spool")
            ),
            SCHEDD_NAME=self.name,
            # The probe waits for a router's restart by this back-off, so shorten it with the other timers.
            **({"MASTER_BACKOFF_CONSTANT": "1"} if "JOB_ROUTER_POLLING_PERIOD" in self.host.settings else {}),
        )
        self.token_file = folder / "bearer-token"
        files = self.issuer.server_files(["localhost", self.host.name], pool.account.name)
        with pool.account.files():
            for name, content in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).touch(0o600)
                (folder / name).write_bytes(content)
        self.issue()

    @property
    def environment(self) -> dict[str, str]:
        """The environment of a remote client: no HTCondor configuration, a token, and the CA to trust."""
        return {
            "CONDOR_CONFIG": "/dev/null",
            "BEARER_TOKEN_FILE": str(self.token_file),
            "_CONDOR_AUTH_SSL_CLIENT_CAFILE": str(self.host.folder / "host.pem"),
            # On the element's own machine, FS would let the client in whatever its token.
            "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "SCITOKENS",
            "_CONDOR_SEC_SCITOKENS_CACHE": str(self.host.folder / "client-cache"),
        }

    def issue(self, **claims: Any) -> None:
        """Replace the client's token. The arguments are those of `Issuer.token`."""
        token = self.issuer.token(**claims)
        with self.pool.account.files():
            self.token_file.touch(0o600)
            self.token_file.write_text(token)

    def set_route(self, requirements: str = "true", *statements: str) -> None:
        """Replace the route. It takes effect at the next start or reconfig."""
        self.host.settings["JOB_ROUTER_ROUTE_batch"] = route(requirements, *statements)

    def queue(self, *attributes: str) -> list[str]:
        """One line per job in the element's queue."""
        where = ["-pool", self.host.settings["COLLECTOR_HOST"], "-name", self.name]
        return self.pool.run(
            "condor_q", *where, "-allusers", "-af", *(attributes or ["ClusterId"])
        ).splitlines()
