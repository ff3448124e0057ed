"""HTCondor's simulated GPUs, and a stand-in for the vendor's tool."""

LISTS_THE_DEVICES = 'for uuid in $NVIDIA_VISIBLE_DEVICES; do echo "GPU 0: Simulated (UUID: $uuid)"; done'
NO_DRIVER = 'echo "Failed to initialize NVML: Driver/library version mismatch"; exit 18'


def add(worker, count=2, tool=None):
    """`tool` is the body of the nvidia-smi that its jobs find."""
    discovery = f"exec {worker.release.program('condor_gpu_discovery')} -simulate:2,{count} -properties"
    worker.settings["MACHINE_RESOURCE_INVENTORY_GPUs"] = str(worker.add_script("discovery.sh", discovery))
    if tool:
        worker.add_script("nvidia-smi", tool)
        worker.settings["STARTER_JOB_ENVIRONMENT"] = f'"PATH={worker.folder}:/usr/bin:/bin"'
    return worker
