"""A Kerberos ticket or OAuth tokens, which the credd stores and the starter hands to the job."""

from collections.abc import Mapping

from probe.bindings.daemons import Queue
from probe.canaries.mechanisms.base import Check, Mechanism, SiteFacts
from probe.canaries.mechanisms.sandbox import Sandbox

UNAVAILABLE = "credential-unavailable"
_SERVICES = ("use_oauth_services", "use_oauth_service")
# Only names and verdicts are reported, never a credential.
_REPORT = r"""
arrival=yes answer=yes
if [ $kerberos = yes ] && ! { [ -s "${KRB5CCNAME#FILE:}" ] && [ -r "${KRB5CCNAME#FILE:}" ]; }; then
    arrival="no Kerberos ticket reached the job"
fi
services=$(sed -n 's/^OAuthServicesNeeded = "\(.*\)"/\1/p' "$_CONDOR_JOB_AD" | tr ',*' ' _')
if [ $kerberos = no ] && [ -z "$services" ]; then answer="the job's request for tokens was dropped"; fi
for service in $services; do
    if token=$(cat "$_CONDOR_CREDS/$service.use") && [ -n "$token" ]; then
        claims=$(printf %s "$token" | sed -n 's/.*eyJ[^."]*\.\(eyJ[^."]*\)\..*/\1==/p' | tr _- /+)
        claims=$(printf %s "$claims" | base64 -d 2> /dev/null)
        expiry=$(printf %s "$claims" | sed -n 's/.*"exp": *\([0-9]\{1,12\}\).*/\1/p')
        if [ -n "$expiry" ] && [ $((expiry + 300)) -lt "$(date +%s)" ]; then
            answer="the $service token reached the job after it had expired"
        fi
    else
        arrival="the $service token did not reach the job"
    fi
done
say arrival "$arrival"
say credential "$answer"
"""


class Credential(Mechanism):
    feature = "credential"
    used_if_available = True
    symptom = UNAVAILABLE
    checks = {
        # A starter that is sent no credential runs no job, so one that a job lacks was lost on the worker.
        "arrival": Check(UNAVAILABLE, UNAVAILABLE, "{seen}", on_worker=True),
        "credential": Check(UNAVAILABLE, UNAVAILABLE, "{seen}"),
    }

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        own = (canary.submit for canary in site.config.canary if canary.mechanism == self.feature)
        if any(needs_credentials(table, site.local) for table in (site.config.submit, *own)):
            return "a compute element takes no credentials from a credd" if queue.element else ""
        return "HTCondor's configuration gives jobs no credentials"

    def prepare(self, sandbox: Sandbox) -> None:
        if providers := _local_providers(sandbox.local):
            sandbox.defaults["use_oauth_services"] = ",".join(providers)
        kerberos = "yes" if sandbox.local.get("SEC_CREDENTIAL_PRODUCER") else "no"
        sandbox.steps += [f"kerberos={kerberos}", _REPORT]
        sandbox.manifest.reports.update(dict.fromkeys(self.checks, ("the credential", "yes")))


def needs_credentials(commands: Mapping[str, object], local: Mapping[str, str]) -> bool:
    """Whether condor_submit would go to the credd for such a job."""
    asks = any(name.lower() in _SERVICES and value for name, value in commands.items())
    return asks or bool(local.get("SEC_CREDENTIAL_PRODUCER") or _local_providers(local))


def _local_providers(local: Mapping[str, str]) -> list[str]:
    """The services whose tokens condor_submit asks for unbidden."""
    if local.get("SUBMIT_ADD_LOCAL_CREDMON_PROVIDERS", "").lower() in ("false", "0"):
        return []
    issuers = local.get("LOCAL_CREDMON_PROVIDER_NAMES") or local.get("LOCAL_CREDMON_PROVIDER_NAME", "")
    clients = local.get("CLIENT_CREDMON_PROVIDER_NAMES", "")
    names = local.get("SUBMIT_ADD_LOCAL_CREDMON_PROVIDER_NAMES") or f"{issuers} {clients}"
    return names.replace(",", " ").split()
