"""A job that runs in place on a shared file system, with no transfer."""

from probe.canaries.mechanisms.base import Mechanism, SiteFacts
from probe.canaries.mechanisms.sandbox import PAYLOAD, Sandbox
from probe.config import CanarySettings
from probe.pool.survey import Machine
from probe.state.batch import Trial

_OUT_OF_SIGHT = ("user-log-or-iwd-unusable", "exec-failed")
_OF_TRANSFERS = (
    "when_to_transfer_output",
    "transfer_input_files",
    "transfer_output_files",
    "transfer_output_remaps",
)


class SharedFileSystem(Mechanism):
    feature = "shared-fs"
    setting = "shared_dir"
    in_queue = 'ShouldTransferFiles == "NO" && JobUniverse == 5'
    not_when_spooled = "a spooled job cannot run in the probe's directory"
    likes_shared_files = True

    def unusable_on(self, machine: Machine, site: SiteFacts) -> str:
        if {key.lower() for key in site.config.submit} & {"container_image", "docker_image"}:
            return "canaries run in a container here"
        return sharing_obstacle(machine, site)

    def amend(self, sandbox: Sandbox, commands: dict[str, str]) -> dict[str, str]:
        return {
            **{name: value for name, value in commands.items() if name not in _OF_TRANSFERS},
            "should_transfer_files": "NO",
            "transfer_executable": "false",
            "executable": "/bin/sh",  # as a shared directory may be mounted noexec
            "arguments": PAYLOAD,
        }

    def why_not_applicable(self, trial: Trial, settings: CanarySettings) -> str:
        # Even on the probe's own machine, a private /tmp or a slot user can hide the directory.
        result = trial.result
        if settings.shared_dir or result.symptom not in _OUT_OF_SIGHT or "end" in trial.marks:
            return ""
        return f"the job cannot use the probe's directory; set canaries.shared_dir ({result.reason})"


def sharing_obstacle(machine: Machine, site: SiteFacts) -> str:
    """Why jobs on the node cannot see the probe's files, or nothing."""
    for knob, theirs in (
        ("FILESYSTEM_DOMAIN", machine.ad.file_system_domain),
        ("UID_DOMAIN", machine.ad.uid_domain),
    ):
        if theirs.lower() != site.local[knob].lower():
            return f"the node does not share the probe's files: its {knob} is {theirs or 'not set'}"
    if site.config.canaries.shared_dir:
        return ""
    # By default, daemons that run as root give each job a /tmp and a /var/tmp of its own.
    hidden = site.folder.is_relative_to("/tmp") or site.folder.is_relative_to("/var/tmp")
    masters = (ad for ad in site.survey.of_type("DaemonMaster") if ad.machine == machine.name)
    if not machine.is_this_host or (hidden and any(ad.real_uid == 0 for ad in masters)):
        return "no directory is known to be shared with the node; set canaries.shared_dir"
    return ""
