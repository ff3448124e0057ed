"""Real Apptainer from conda-forge, and a small image for it. Run as a module, it only installs."""

import fcntl
import os
import shutil
import subprocess
import sys

from probe.demo.debian import cache_folder

NEEDS_MICROMAMBA = (
    "The container tests install Apptainer from conda-forge, which needs micromamba on the PATH. "
    "Install micromamba, or make the environment yourself: conda create -p {0} -c conda-forge apptainer"
)


def installed():
    """The environment's directory. It is in the cache, where the pool's unprivileged user can run it."""
    prefix = cache_folder() / "apptainer"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(prefix.glob("conda-meta/apptainer-*.json")):
            if not shutil.which("micromamba"):
                sys.exit(NEEDS_MICROMAMBA.format(prefix))
            shutil.rmtree(prefix, ignore_errors=True)
            command = ["micromamba", "create", "-q", "-y", "--always-copy", "-p", prefix]
            command += ["--override-channels", "-c", "conda-forge", "apptainer"]
            subprocess.run(command, check=True, umask=0o022)
    return prefix


def runtime(worker, before=""):
    """Give the worker Apptainer. `before` is sh that runs ahead of each call."""
    # Mounting a SIF would need /dev/fuse.
    body = f'export PATH={installed()}/bin:$PATH APPTAINER_UNSQUASH=1\n{before}\nexec apptainer "$@"'
    worker.settings["SINGULARITY"] = str(worker.add_script("apptainer.sh", body))
    worker.settings["SINGULARITY_TARGET_DIR"] = "/srv"  # an execute directory under /tmp cannot be bound


def image(directory):
    """An unpacked image of static busybox."""
    for name in ("bin", "dev", "etc", "proc", "srv", "tmp", "var/tmp", ".singularity.d"):
        (directory / name).mkdir(parents=True)
    for name in ("etc/passwd", "etc/group"):
        (directory / name).touch()
    (directory / ".singularity.d/test").write_text("#!/bin/sh\n")
    (directory / ".singularity.d/test").chmod(0o755)
    busybox = shutil.copy(shutil.which("busybox"), directory / "bin")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (directory / "bin" / name).symlink_to("busybox")
    return directory


def sif(directory, path):
    """The directory as one file."""
    programs = installed() / "bin"
    environment = {
        "PATH": f"{programs}:{os.defpath}",
        "APPTAINER_CACHEDIR": str(path.parent / "apptainer-cache"),
    }
    subprocess.run([programs / "apptainer", "-q", "build", path, directory], check=True, env=environment)
    return path


def accept_sif(worker):
    """Debian omits the image with which the startd tests SIF files, so its slots never have HasSIF."""
    libexec = worker.folder / "libexec"
    libexec.mkdir()
    for path in worker.release.libexec.iterdir():
        (libexec / path.name).symlink_to(path)
    sif(worker.release.libexec / "singularity_test_sandbox", libexec / "exit_37.sif")
    worker.settings["LIBEXEC"] = str(libexec)


if __name__ == "__main__":
    print("Apptainer:", installed())
