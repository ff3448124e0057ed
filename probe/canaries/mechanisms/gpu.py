"""A job that asks for one GPU."""

from collections.abc import Mapping

from probe.bindings.daemons import Queue
from probe.canaries.mechanisms.base import Check, Mechanism, SiteFacts, without_starter
from probe.canaries.mechanisms.sandbox import Sandbox
from probe.config import CanarySettings, Config
from probe.pool.survey import Machine
from probe.state.batch import Trial

_FAILED = "gpu-unusable"
_REPORT = r"""
# ask PATTERN TOOL ARGUMENT: the tool's exit status is no guide, as another device may be the bad one
ask() {
    if [ "$answer" = yes ] || ! command -v "$2" > /dev/null; then return; fi
    tool=$2
    listing=$(timeout 60 "$2" "$3" 2>&1 | tr '\n' ' ')
    case $listing in
        *"$1"*) answer=yes ;;
        *) answer="$gpu does not answer $2: $(printf %s "${listing:-no output}" | cut -c1-300)" ;;
    esac
}
gpu=${_CONDOR_AssignedGPUs%%,*} tool=none answer=
case $gpu in
    '' | 10000) answer="no GPU was assigned to the job" ;;
    *)
        case $gpu in GPU-* | MIG-*) listed=$gpu ;; *) listed='GPU ' ;; esac
        # An image that is common to all nodes may hold another vendor's tool.
        if [ -e /dev/nvidiactl ] || [ ! -e /dev/kfd ]; then ask "$listed" nvidia-smi -L; fi
        if [ ! -e /dev/nvidiactl ]; then ask 'GPU[' rocm-smi --showuniqueid; fi
        case ${CUDA_VISIBLE_DEVICES-unset} in
            '' | -1 | 10000) answer="$gpu is assigned, but CUDA_VISIBLE_DEVICES hides it" ;;
        esac
esac
say gpu-tool "$tool"
say gpu "${answer:-yes}"
"""


class Gpu(Mechanism):
    feature = "gpu"
    used_if_available = True
    busy = "no GPU is free"  # they are often all taken for days, which is no reason to wait or to warn
    symptom = _FAILED
    stalls = ("run",)
    checks = {"gpu": Check(_FAILED, _FAILED, "{seen}")}

    def where(self, config: Config) -> str:
        return 'GPUs >= 1 && Cpus >= 1 && Memory >= 256 && member(State, {"Unclaimed", "Backfill"})'

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        machines = site.survey.machines.values()
        if not machines and (site.by_name or self.feature in site.config.canaries.features):
            return without_starter(queue)  # pilots, or the nodes behind a compute element, may have them
        return "" if any(machine.gpus for machine in machines) else "no node has a GPU"

    def unusable_on(self, machine: Machine, site: SiteFacts) -> str:
        return "" if machine.gpus else "the node has no GPU"

    def prepare(self, sandbox: Sandbox) -> None:
        sandbox.defaults.update(request_gpus="1", request_memory="256M")
        sandbox.steps.append(_REPORT)
        sandbox.expect("gpu", "the GPU", "yes")

    def why_not_applicable(self, trial: Trial, settings: CanarySettings) -> str:
        """A GPU is often free because it is kept for some group."""
        refused = trial.result.symptom == "no-match"
        return f"no free GPU is open to the probe: {trial.result.reason}" if refused else ""

    def remark(self, said: Mapping[str, str]) -> str:
        if said.get("gpu-tool") != "none":
            return ""
        return "only the assignment was proved, as the job found no nvidia-smi or rocm-smi"
