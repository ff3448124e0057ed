"""A job in the site's container image."""

import os
import platform
import re
from pathlib import Path
from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.expressions import quote
from probe.canaries.mechanisms.base import Check, Mechanism, Problem, SiteFacts, without_starter
from probe.canaries.mechanisms.sandbox import Sandbox
from probe.config import Config
from probe.deadline import Deadline
from probe.pool.survey import Machine

_FAILED = "container-failed"
# A worker may itself be a container, so a runtime's marks count only if the starter has another root.
_REPORT = r"""
root_of() {
    while read -r _ _ device directory point _; do
        if [ "$point" = / ]; then echo "$device $directory"; fi
    done < "/proc/$1/mountinfo"
}
place=outside
if [ -d /.singularity.d ] || [ -e /.dockerenv ] || [ -e /run/.containerenv ]; then
    place=inside
    pid=$PPID
    while [ -r "/proc/$pid/stat" ] && read -r stat < "/proc/$pid/stat"; do
        case $stat in *"(condor_starter)"*)
            if [ "$(root_of "$pid")" = "$(root_of $$)" ]; then place=outside; fi
            break
        esac
        pid=$(echo "${stat##*) }" | cut -d' ' -f2)
    done
fi
say container $place
"""


class Container(Mechanism):
    feature = "container"
    setting = "container_image"
    slow = True
    symptom = _FAILED
    stalls = ("input-done", "run")
    checks = {"container": Check(_FAILED, _FAILED, "the job ran outside its container")}
    renames = ("exec-failed", "missing-library", "black-hole-node")

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        if not site.config.canaries.container_image:
            return "canaries.container_image is not set"
        machines = site.survey.machines.values()
        if machines and not any(
            _has_runtime(machine) or self.fault_in_ads(machine, site) for machine in machines
        ):
            return "no node has a container runtime"
        return without_starter(queue)

    def where(self, config: Config) -> str:
        """What condor_submit requires for such an image. Like it, we take that to suit this host's CPU."""
        image = config.canaries.container_image
        own = [canary for canary in config.canary if canary.mechanism == self.feature]
        told = [canary.where for canary in own]
        for table in (config.submit, *(canary.submit for canary in own)):
            told += [str(value) for name, value in table.items() if name.lower() == "requirements"]
        names_arch = re.search(r"\bArch\b", " ".join(told), re.IGNORECASE)
        arch = "" if names_arch else f" && TARGET.Arch == {quote(platform.machine())}"
        kind = "DockerURL" if _is_docker(image) else "SIF" if image.endswith(".sif") else "SandboxImage"
        return f"TARGET.Has{kind} is true{arch}" if image else ""

    def fault_in_ads(self, machine: Machine, site: SiteFacts) -> Optional[Problem]:
        image = site.config.canaries.container_image
        for ad in machine.startds if image else ():
            if ad.singularity_offline_reason and not ad.has_singularity:
                return _FAILED, f"Apptainer fails the startd's own test: {ad.singularity_offline_reason}"
            if _is_docker(image) and ad.docker_offline_reason and not ad.has_docker:
                return _FAILED, f"the startd has taken Docker offline: {ad.docker_offline_reason}"
        return None

    def unusable_on(self, machine: Machine, site: SiteFacts) -> str:
        return "" if _has_runtime(machine) else "the node has no container runtime"

    def prepare(self, sandbox: Sandbox) -> None:
        image = sandbox.settings.container_image
        shared = tuple(sandbox.local.get("CONTAINER_SHARED_FS", "").replace(",", " ").split())
        sandbox.defaults["request_memory"] = "512M"  # the runtime's own use counts
        if "://" in image:
            sandbox.defaults["request_disk"] = "2G"  # it is fetched, and perhaps converted, in scratch
        elif image.startswith(shared) or not os.path.exists(image):
            sandbox.commands["transfer_container"] = "false"
        else:
            image = os.path.abspath(image)
            sandbox.size += _size(Path(image), sandbox.deadline)
        sandbox.commands.update(universe="container", container_image=image)
        sandbox.steps.append(_REPORT)
        sandbox.expect("container", "the container", "inside")

    def amend(self, sandbox: Sandbox, commands: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in commands.items() if name != "docker_image"}


def _is_docker(image: str) -> bool:
    return image.startswith("docker:")


def _has_runtime(machine: Machine) -> bool:
    return bool({"singularity", "docker"} & set(machine.capabilities))


def _size(image: Path, deadline: Deadline) -> int:
    """Once it is transferred, when each link has become a copy."""
    size = 0
    for path in image.rglob("*") if image.is_dir() else [image]:
        deadline.check()
        size += path.stat().st_size if os.path.isfile(path) else 0
    return size
