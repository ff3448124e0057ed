"""A compute element in front of the private pool: a real job router, with tokens from a local issuer."""

from typing import Optional

from probe.demo.ce_issuer import Issuer
from probe.demo.pool import PrivatePool, free_port


def route(requirements: str = "true", *statements: str) -> str:
    return "\n".join(["UNIVERSE VANILLA", f"REQUIREMENTS {requirements}", *statements])


def element_settings(
    directory: str, audience: str, batch: str, batch_pool: str, spool: str
) -> dict[str, str]:
    """What makes a master an element. `directory` holds what `Issuer.server_files` gives."""
    return {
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
    """A further host of the pool, which starts with the others."""

    def __init__(self, pool: PrivatePool) -> None:
        self.pool = pool
        self.address = f"localhost:{free_port()}"  # a certificate cannot vouch for a bare address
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
        """What makes a client an outsider: no configuration, a token, and a certificate to trust."""
        return {
            "CONDOR_CONFIG": "/dev/null",
            "BEARER_TOKEN_FILE": str(self.token_file),
            "_CONDOR_AUTH_SSL_CLIENT_CAFILE": str(self.host.folder / "host.pem"),
            # On the element's own machine, FS would let the client in whatever its token.
            "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "SCITOKENS",
            "_CONDOR_SEC_SCITOKENS_CACHE": str(self.host.folder / "client-cache"),
        }

    def issue(
        self, lifetime: int = 86400, audience: Optional[str] = None, scope: Optional[str] = None
    ) -> None:
        """Replace the client's token."""
        token = self.issuer.token(lifetime, audience, scope)
        with self.pool.account.files():
            self.token_file.touch(0o600)
            self.token_file.write_text(token)

    def set_route(self, requirements: str = "true", *statements: str) -> None:
        """It holds from the next start or reconfig on."""
        self.host.settings["JOB_ROUTER_ROUTE_batch"] = route(requirements, *statements)

    def advertised(self) -> list[str]:
        return self.pool.status("-pool", self.host.settings["COLLECTOR_HOST"], "-any", "-af", "MyType")

    def queue(self, *attributes: str) -> list[str]:
        """One line per job in the element's queue."""
        where = ["-pool", self.host.settings["COLLECTOR_HOST"], "-name", self.name]
        return self.pool.run(
            "condor_q", *where, "-allusers", "-af", *(attributes or ["ClusterId"])
        ).splitlines()
